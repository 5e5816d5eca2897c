"""Resolving, writing and deleting records."""

from collections.abc import Sequence
from dataclasses import replace

from django.db.models import QuerySet

from continuity.errors import StaleGeneration
from continuity.models import ContinuityRecord, SessionOwner, SessionSnapshot
from continuity.store import fences, ownership
from continuity.store.transactions import Transaction, expect_rows
from continuity.store.values import as_values, first_value
from continuity.types import Record, SnapshotInfo


def resolve(transaction: Transaction, identities: Sequence[str]) -> dict[str, Record | None]:
    rows = transaction.rows(ContinuityRecord)
    found = {
        record.identity: record
        for chunk in transaction.chunks(identities)
        for record in as_values(Record, rows.filter(identity__in=chunk))
    }
    return {identity: found.get(identity) for identity in identities}


def current(transaction: Transaction, identity: str) -> Record | None:
    return first_value(Record, transaction.latest(ContinuityRecord).filter(pk=identity))


def upsert(transaction: Transaction, given: Record, token: int) -> Record:
    fences.admit(transaction, given.identity, token)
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
    return record


def delete(transaction: Transaction, identity: str, token: int) -> None:
    fences.admit(transaction, identity, token)
    for model in (ContinuityRecord, SessionSnapshot, SessionOwner):
        transaction.rows(model).filter(identity=identity).delete()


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
