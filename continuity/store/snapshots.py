"""Saving by compare-and-set, loading, and deleting by revision."""

from collections.abc import Callable

from continuity.errors import BindingMismatch, StaleCheckpointVersion, TooLarge
from continuity.models import ContinuityRecord, SessionSnapshot
from continuity.store import codec, fences, ownership, records
from continuity.store.transactions import Transaction, expect_rows
from continuity.store.values import field_names, first_value
from continuity.types import Position, Snapshot, SnapshotInfo

OwnerCheck = Callable[[str], None]


def save(
    transaction: Transaction, at: Position, encoded: codec.Encoded, token: int
) -> SnapshotInfo:
    _check_fits(transaction, encoded)
    fences.admit(transaction, at.identity, token)
    if not _advance_record(transaction, at):
        _check_unbound_save(transaction, at)
    info = SnapshotInfo(
        **vars(at),
        fencing_token=token,
        revision=encoded.revision,
        size=encoded.size,
        saved_at=transaction.now,
    )
    _write(transaction, info, encoded.payload)
    return info


def load(transaction: Transaction, session_id: str, check_owner: OwnerCheck) -> Snapshot | None:
    # One statement, so that the payload and its revision are of the same save.
    rows = transaction.rows(SessionSnapshot).filter(pk=session_id)
    for payload, *columns in rows.values_list("payload", *field_names(SnapshotInfo)):
        info = SnapshotInfo(*columns)
        check_owner(info.identity)
        return Snapshot(**vars(info), data=codec.decode(payload, info))
    if owner := ownership.owner_of(transaction, session_id):
        check_owner(owner)
    return None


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
    # The session may have changed hands before the lock was taken.
    if (stored := _stored(transaction, identity, session_id)) is None:
        return False
    fences.check(transaction, fence, token)
    if revision != stored.revision:
        return False
    fences.advance(transaction, fence, token)
    unchanged = transaction.rows(SessionSnapshot).filter(pk=session_id, revision=revision)
    expect_rows(unchanged.delete()[0])
    ownership.give_up_if_unused(transaction, identity, session_id)
    return True


def _check_fits(transaction: Transaction, encoded: codec.Encoded) -> None:
    largest = transaction.dialect.largest_payload()
    if largest is not None and len(encoded.payload) > largest:
        limit = largest - len(codec.PLAIN)
        raise TooLarge(
            f"The database's max_allowed_packet leaves room for a snapshot of {limit} bytes, "
            f"and this has {encoded.size}.",
            limit=limit,
        )


def _advance_record(transaction: Transaction, at: Position) -> bool:
    """The compare-and-set. False if there is no record; it is only read to explain a refusal."""
    behind = transaction.rows(ContinuityRecord).filter(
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
        if (
            at.generation == stored.generation
            and at.checkpoint_version <= stored.checkpoint_version
        ):
            raise _stale_version(at, stored.checkpoint_version, stored)


def _write(transaction: Transaction, info: SnapshotInfo, payload: bytes) -> None:
    values = {**vars(info), "payload": payload}
    keys = {name: values.pop(name) for name in ("session_id", "identity")}
    rows = transaction.rows(SessionSnapshot)
    if not rows.filter(**keys).update(**values):
        rows.create(**keys, **values)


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
