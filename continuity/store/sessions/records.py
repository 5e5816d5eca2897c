"""Resolving, writing and deleting records."""

from collections.abc import Sequence
from dataclasses import replace
from uuid import uuid4

from django.db.models import QuerySet

from continuity.db.transactions import Transaction, expect_rows
from continuity.db.values import field_names, first_value
from continuity.errors import StaleGeneration
from continuity.models import ContinuityRecord, Fence, SessionOwner, SessionSnapshot
from continuity.models.liveness import stands
from continuity.models.snapshots import IS_SHOWN
from continuity.store.leases import fences
from continuity.store.monitoring import events
from continuity.store.sessions import late_copies, ownership
from continuity.store.storage import adapter_tables, hidden, retention
from continuity.store.waiting import notifications
from continuity.types import LeaseGrant, Record, SnapshotInfo


def resolve(transaction: Transaction, identities: Sequence[str]) -> dict[str, Record | None]:
    found: dict[str, Record] = {}
    records = transaction.compiled(ContinuityRecord).without_lock()
    for chunk in transaction.chunks(identities):
        rows = records.filter(identity__in=chunk).values_list(*field_names(Record))
        found |= {row[0]: Record(*row) for row in rows}
    return {identity: found.get(identity) for identity in identities}


def current(transaction: Transaction, identity: str) -> Record | None:
    return first_value(Record, transaction.latest(ContinuityRecord).filter(pk=identity))


def upsert(transaction: Transaction, given: Record, token: int) -> Record:
    fence = fences.admit(transaction, given.identity, token)
    hidden.settle(transaction, fence, given)
    stored = current(transaction, given.identity)
    snapshots = transaction.latest(SessionSnapshot).filter(identity=given.identity)
    if furthest := stored or _furthest(snapshots):
        check_generation(given.identity, given.generation, furthest.generation)
    reached = (given, stored, _furthest(snapshots.filter(generation=given.generation)))
    versions = [at.checkpoint_version for at in reached if at and at.generation == given.generation]
    record = replace(given, checkpoint_version=max(versions))
    ownership.claim(transaction, record.identity, record.session_id)
    if stored is None:
        transaction.rows(ContinuityRecord).create(**vars(record))
    else:
        _replace(transaction, stored, record)
    if kind := _kind_of_change(stored, record):
        previous = {f"previous_{name}": value for name, value in _binding(stored).items()}
        events.record(transaction, fence, kind, token, **_binding(record), **previous)
        notifications.state_changed(transaction, fence)
    return record


def start_all(transaction: Transaction, grants: Sequence[LeaseGrant]) -> list[Record]:
    """Creates the first records, under the locks of leases that have just been granted."""
    if not grants:
        return []
    identities = [each.identity for each in grants]
    saved = transaction.compiled(SessionSnapshot).filter(IS_SHOWN, identity__in=identities)
    # A record starts at the highest generation and version among its identity's snapshots.
    columns = "identity", "generation", "checkpoint_version"
    furthest = {identity: at for identity, *at in sorted(saved.values_list(*columns))}
    new = [
        Record(key, str(uuid4()), str(uuid4()), *furthest.get(key, (0, 0))) for key in identities
    ]
    owners = [{"session_id": each.session_id, "identity": each.identity} for each in new]
    transaction.compiled(SessionOwner).create_many(owners)
    transaction.compiled(ContinuityRecord).create_many(list(map(vars, new)))
    kind = events.Kind.RECORD_CREATED
    created = [
        events.new(
            transaction, each.identity, kind, each.fencing_token, each.holder, _binding(record)
        )
        for each, record in zip(grants, new, strict=True)
    ]
    events.add(transaction, created)
    events.trim(transaction, identities)
    return new


def delete(transaction: Transaction, identity: str, token: int, *, undoable: bool = False) -> bool:
    """Returns whether there was a record or a snapshot. If `undoable`, it only hides snapshots."""
    fence = fences.admit(transaction, identity, token)
    stored = current(transaction, identity)
    saved = transaction.latest(SessionSnapshot).filter(identity=identity)
    last_requests = dict(saved.values_list("pk", "last_request"))
    late_copies.note_deletion(transaction, fence, last_requests.values())
    session_ids = list(last_requests)
    adapter_tables.erase(transaction, identity)
    transaction.delete(ContinuityRecord, identity=identity)
    has_lease = stands(fence.expires_at) and fence.fence == token
    if undoable and (has_lease or not fence.ever_leased):
        if stored:
            ownership.give_up_if_unused(transaction, identity, stored.session_id)
        hidden.hide(transaction, fence, session_ids)
    else:
        hidden.remove(transaction, [fence])
        retention.erase(transaction, session_ids)
        transaction.delete(SessionOwner, identity=identity)
    if stored or session_ids:
        note_deletion(transaction, fence, token, stored, len(session_ids))
        notifications.state_changed(transaction, fence)
    return bool(stored or session_ids)


def note_deletion(
    transaction: Transaction, fence: Fence, token: int, record: Record | None, snapshots: int
) -> None:
    details = {"session_id": None, "generation": None, **_binding(record), "snapshots": snapshots}
    events.record(transaction, fence, events.Kind.RECORD_DELETED, token, **details)


def check_generation(identity: str, presented: int, reached: int) -> None:
    if presented < reached:
        raise StaleGeneration(
            f"Generation {presented} is stale: {identity!r} has reached {reached}.",
            identity=identity,
            presented=presented,
            current=reached,
        )


def _furthest(snapshots: QuerySet[SessionSnapshot]) -> SnapshotInfo | None:
    return first_value(SnapshotInfo, snapshots.order_by("-generation", "-checkpoint_version"))


def _replace(transaction: Transaction, stored: Record, record: Record) -> None:
    changes = {name: value for name, value in vars(record).items() if name != "identity"}
    expect_rows(transaction.rows(ContinuityRecord).filter(**vars(stored)).update(**changes))
    if record.session_id != stored.session_id:
        ownership.give_up_if_unused(transaction, stored.identity, stored.session_id)


def _kind_of_change(stored: Record | None, record: Record) -> events.Kind | None:
    if stored is None:
        return events.Kind.RECORD_CREATED
    if record.generation > stored.generation:
        return events.Kind.RECORD_RESET
    return events.Kind.RECORD_REBOUND if record.session_id != stored.session_id else None


def _binding(record: Record | None) -> dict[str, object]:
    return {"session_id": record.session_id, "generation": record.generation} if record else {}
