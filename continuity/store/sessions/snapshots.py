"""Saving by compare-and-set, and deleting by revision."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from continuity.concurrency import commit_hooks
from continuity.conf import config
from continuity.db.rows.plain import Rows
from continuity.db.transactions import Transaction
from continuity.db.values import first_value, narrowed
from continuity.errors import BindingMismatch, StaleCheckpointVersion
from continuity.models import ContinuityRecord, Fence, SessionSnapshot
from continuity.protocol import deltas, validation
from continuity.protocol.operations import Save
from continuity.signals import snapshot_saved
from continuity.store.leases import fences
from continuity.store.monitoring import events
from continuity.store.sessions import late_copies, ownership, records
from continuity.store.sessions.loading import OwnerCheck
from continuity.store.storage import hidden, history, replacing, retention
from continuity.store.storage.history import Head
from continuity.store.storage.replacing import NewVersion
from continuity.store.waiting import notifications
from continuity.types import HistoryEntry, Position, Record, SnapshotInfo, revision_of


def prepare(asked: Save) -> NewVersion:
    """Does all of a save that can be done before the lock is taken."""
    if asked.is_delta:
        new = _checked_delta(asked)
    elif asked.revision in (None, revision := revision_of(asked.data)):
        new = replacing.prepare(asked.at, revision, asked.data)
    else:
        raise validation.invalid("revision", "does not match the bytes that arrived")
    return new if asked.keep_history else replace(new, keep_history=False)


def save(transaction: Transaction, new: NewVersion, token: int) -> SnapshotInfo:
    fence = fences.admit(transaction, new.at.identity, token, notes_write=False)
    late_copies.check(fence.identity, new.request_id, fence.deleted_request)
    return narrowed(SnapshotInfo, _save_one(transaction, fence, new, token))


def save_all(
    transaction: Transaction, saves: Sequence[tuple[Fence, NewVersion]]
) -> list[HistoryEntry]:
    """Under the locked fences' own tokens. The reads do not grow with the number of saves."""
    regular = []
    if len(saves) > 1:
        bound = records.resolve(transaction, [fence.identity for fence, _ in saves])
        regular = [(f, new) for f, new in saves if _is_behind(bound[f.identity], new.at)]
    heads = history.heads(transaction, [new.at.session_id for _, new in regular])
    saved = {}
    for fence, new in regular:
        _behind(transaction, new.at).update_exactly(1, checkpoint_version=new.at.checkpoint_version)
        head = heads.get(new.at.session_id)
        saved[fence.identity] = replacing.write(transaction, new, fence.fence, head)
        _announce(transaction, saved[fence.identity])
    notifications.state_changed(transaction, *(fence for fence, _ in regular))
    return [saved.get(f.identity) or _save_one(transaction, f, new, f.fence) for f, new in saves]


def _save_one(transaction: Transaction, fence: Fence, new: NewVersion, token: int) -> HistoryEntry:
    saved = replacing.write(transaction, new, token, _advance_and_read(transaction, fence, new.at))
    notifications.state_changed(transaction, fence)
    _announce(transaction, saved)
    return saved


def _advance_and_read(transaction: Transaction, fence: Fence, at: Position) -> Head | None:
    """Advances the record, and returns the session's current version."""
    head = None
    if transaction.is_read_committed:
        head = history.head_and_record(transaction, at.session_id)
    if head and _follows(at, head):
        # This needs no answer, so it is sent with the save's other writes.
        _behind(transaction, at).update_exactly(1, checkpoint_version=at.checkpoint_version)
        return head
    is_current = transaction.is_read_committed
    if not _advance_record(transaction, at):
        hidden.remove_session(transaction, fence, at.session_id)
        _check_unbound_save(transaction, at)
        # The fence's lock has kept only the identity's own session from changing.
        is_current = bool(head and head.version.info.identity == at.identity)
        is_current &= fence.hidden_at is None
    return head if is_current else history.head(transaction, at.session_id)


def _follows(at: Position, head: Head) -> bool:
    info, reached = head.version.info, head.record_version
    is_bound = (info.identity, info.generation) == (at.identity, at.generation)
    return is_bound and reached is not None and reached < at.checkpoint_version


def _announce(transaction: Transaction, saved: HistoryEntry) -> None:
    if snapshot_saved.has_listeners(SnapshotInfo):
        connection, info = transaction.dialect.connection, narrowed(SnapshotInfo, saved)
        send = partial(snapshot_saved.send_robust, SnapshotInfo, info=info, using=connection.alias)
        connection.on_commit(lambda: commit_hooks.run(info.identity, send), robust=True)


def delete_if_current(
    transaction: Transaction,
    session_id: str,
    revision: str,
    token: int | None,
    check_owner: OwnerCheck,
) -> bool:
    if (identity := ownership.owner_of(transaction, session_id)) is None:
        return False
    check_owner(identity)
    fence = fences.lock(transaction, identity)
    # The session's owner may have changed before the lock was taken.
    if (stored := _stored(transaction, identity, session_id)) is None:
        return False
    fences.check(transaction, fence, token)
    if revision != stored.revision:
        return False
    fences.advance(transaction, fence, token)
    fences.note_write(transaction, fence)
    remove(transaction, fence, stored, token)
    return True


def remove(transaction: Transaction, fence: Fence, stored: SnapshotInfo, token: int | None) -> None:
    saved = transaction.latest(SessionSnapshot).filter(pk=stored.session_id)
    late_copies.note_deletion(transaction, fence, saved.values_list("last_request", flat=True))
    retention.erase(transaction, [stored.session_id])
    notifications.state_changed(transaction, fence)
    ownership.give_up_if_unused(transaction, stored.identity, stored.session_id)
    events.record(
        transaction,
        fence,
        events.Kind.SNAPSHOT_DELETED,
        token,
        session_id=stored.session_id,
        generation=stored.generation,
        checkpoint_version=stored.checkpoint_version,
    )


def _checked_delta(asked: Save) -> NewVersion:
    try:
        size = deltas.size_of(asked.data)
    except deltas.BadDelta as error:
        raise validation.invalid("body", f"is a change that {error}") from None
    validation.snapshot_size(size, config().max_snapshot_bytes)
    return NewVersion(asked.at, validation.revision(asked.revision), asked.data, is_delta=True)


def _behind(transaction: Transaction, at: Position) -> Rows:
    """The record, if a save at that position may advance it. Its update is the compare-and-set."""
    return transaction.compiled(ContinuityRecord).filter(
        pk=at.identity,
        session_id=at.session_id,
        generation=at.generation,
        checkpoint_version__lt=at.checkpoint_version,
    )


def _is_behind(record: Record | None, at: Position) -> bool:
    if record is None or (record.session_id, record.generation) != (at.session_id, at.generation):
        return False
    return record.checkpoint_version < at.checkpoint_version


def _advance_record(transaction: Transaction, at: Position) -> bool:
    """False if there is no record. Reads the record only if the compare-and-set fails."""
    if _behind(transaction, at).update(checkpoint_version=at.checkpoint_version):
        return True
    if (record := records.current(transaction, at.identity)) is None:
        return False
    if (record.session_id, record.generation) != (at.session_id, at.generation):
        raise BindingMismatch(
            f"{at.identity!r} is not bound to session {at.session_id!r} "
            f"in generation {at.generation}.",
            identity=at.identity,
            session_id=at.session_id,
        )
    stored = _stored(transaction, at.identity, at.session_id)
    raise _stale_version(at, record.checkpoint_version, stored)


def _check_unbound_save(transaction: Transaction, at: Position) -> None:
    ownership.claim(transaction, at.identity, at.session_id)
    if stored := _stored(transaction, at.identity, at.session_id):
        records.check_generation(at.identity, at.generation, stored.generation)
        is_same_generation = at.generation == stored.generation
        if is_same_generation and at.checkpoint_version <= stored.checkpoint_version:
            raise _stale_version(at, stored.checkpoint_version, stored)


def _stored(transaction: Transaction, identity: str, session_id: str) -> SnapshotInfo | None:
    rows = transaction.latest(SessionSnapshot).filter(pk=session_id, identity=identity)
    return first_value(SnapshotInfo, rows)


def _stale_version(
    at: Position, current: int, stored: SnapshotInfo | None
) -> StaleCheckpointVersion:
    return StaleCheckpointVersion(
        f"Version {at.checkpoint_version} is stale: {at.identity!r} has reached {current}.",
        identity=at.identity,
        presented=at.checkpoint_version,
        current=current,
        snapshot=stored,
    )
