"""Saving by compare-and-set, and deleting by revision."""

from dataclasses import replace

from continuity.conf import config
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
from continuity.store.storage import hidden, replacing, retention
from continuity.store.storage.replacing import NewVersion
from continuity.store.waiting import notifications
from continuity.types import Position, SnapshotInfo, revision_of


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
    return save_admitted(transaction, fence, new, token)


def save_admitted(
    transaction: Transaction, fence: Fence, new: NewVersion, token: int
) -> SnapshotInfo:
    if not _advance_record(transaction, new.at):
        hidden.remove_session(transaction, fence, new.at.session_id)
        _check_unbound_save(transaction, new.at)
    info = narrowed(SnapshotInfo, replacing.write(transaction, new, token))
    notifications.state_changed(transaction, fence)
    if snapshot_saved.has_listeners(SnapshotInfo):
        connection = transaction.dialect.connection
        connection.on_commit(
            lambda: snapshot_saved.send_robust(SnapshotInfo, info=info, using=connection.alias),
            robust=True,
        )
    return info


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


def _advance_record(transaction: Transaction, at: Position) -> bool:
    """The compare-and-set. False if there is no record. Reads the record only if it fails."""
    behind = transaction.compiled(ContinuityRecord).filter(
        pk=at.identity,
        session_id=at.session_id,
        generation=at.generation,
        checkpoint_version__lt=at.checkpoint_version,
    )
    if behind.update(checkpoint_version=at.checkpoint_version):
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
