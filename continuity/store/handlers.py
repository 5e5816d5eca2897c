"""Which rules each operation runs, and in what kind of transaction."""

import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from continuity.conf import config
from continuity.db.transactions import Database, Transaction
from continuity.errors import Unavailable
from continuity.protocol import operations, validation
from continuity.protocol.access import Level
from continuity.protocol.operations import HistoryPage, ListPage, OnSession, Page
from continuity.store import listing
from continuity.store.context import Context
from continuity.store.dispatch import perform
from continuity.store.leases import clocks, fences, leases, refusals
from continuity.store.maintenance import abandoned, erasure
from continuity.store.monitoring import stats
from continuity.store.sessions import initial_state, loading, records, snapshots
from continuity.types import Busy, HistoryEntry, LeaseGrant, Record, Snapshot, SnapshotInfo, Stats


@perform.register
def _acquire(asked: operations.Acquire, context: Context) -> dict[str, LeaseGrant | Busy]:
    database = context.database
    database.refuse_to_join()
    results = _try_to_acquire(database, asked)
    if not database.has_several_primaries or any(results.values()):
        return results
    if not (seconds := database.read(lambda txn: clocks.worth_waiting(txn, list(results)))):
        return results
    time.sleep(seconds)
    return _try_to_acquire(database, asked)


def _try_to_acquire(database: Database, asked: operations.Acquire) -> dict[str, LeaseGrant | Busy]:
    ttl_ms = asked.ttl_ms or validation.ttl_ms(config().lease_ttl)
    return leases.acquire(database, asked, ttl_ms, partial(initial_state.add_to_grants, asked))


@perform.register
def _renew(asked: operations.Renew, context: Context) -> dict[str, LeaseGrant | None]:
    def renew(transaction: Transaction, some: Sequence[str]) -> dict[str, LeaseGrant | None]:
        tokens = {identity: asked.tokens[identity] for identity in some}
        return leases.renew(transaction, tokens, asked.ttl_ms, asked.lock_wait_ms)

    renewed = context.database.write_divisible(renew, list(asked.tokens))
    if asked.removes_hidden:
        # Clean up one identity at most, and raise nothing: the holder is waiting for its leases.
        with suppress(Unavailable):
            next(abandoned.remove_hidden(context.database), None)
    return renewed


@perform.register
def _release(asked: operations.Release, context: Context) -> None:
    leases.release(context.database, asked.tokens)


@perform.register
def _revoke(asked: operations.Revoke, context: Context) -> bool:
    return context.database.write(
        lambda txn: leases.revoke(txn, asked.identity, asked.fencing_token, asked.holder)
    )


@perform.register
def _highest_fence(asked: operations.HighestFence, context: Context) -> int:
    return context.database.read(fences.highest)


@perform.register
def _check_token(asked: operations.CheckToken, context: Context) -> None:
    database, identity = context.database, asked.identity
    with refusals.noted(database) if asked.for_write else nullcontext():
        database.read(lambda txn: fences.check_unmoved(txn, identity, asked.fencing_token))


@perform.register
def _resolve(asked: operations.Resolve, context: Context) -> dict[str, Record | None]:
    return context.database.read(lambda txn: records.resolve(txn, asked.identities))


@perform.register
def _upsert_record(asked: operations.UpsertRecord, context: Context) -> Record:
    return refusals.write(
        context.database, lambda txn: records.upsert(txn, asked.record, asked.fencing_token)
    )


@perform.register
def _delete_record(asked: operations.DeleteRecord, context: Context) -> None:
    token, undoable = asked.fencing_token, asked.undoable
    refusals.write(
        context.database, lambda txn: records.delete(txn, asked.identity, token, undoable=undoable)
    )


@perform.register
def _erase(asked: operations.Erase, context: Context) -> bool:
    def erase(transaction: Transaction) -> bool:
        had_anything = erasure.erase(transaction, asked.identity)
        return erasure.erase_notes(transaction, asked.identity) or had_anything

    return context.database.write(erase)


@perform.register
def _read_stats(asked: operations.ReadStats, context: Context) -> Stats:
    prefixes = context.access.narrow(Level.MONITOR, asked.prefix)
    return context.database.read(lambda txn: stats.read(txn, prefixes), at_one_moment=True)


@perform.register
def _save(asked: operations.Save, context: Context) -> SnapshotInfo:
    new = replace(snapshots.prepare(asked), request_id=context.request_id)
    return refusals.write(
        context.database, lambda txn: snapshots.save(txn, new, asked.fencing_token)
    )


@perform.register
def _load(asked: operations.Load, context: Context) -> Snapshot | None:
    check_owner = _owner_check(asked, context)
    return loading.load(context.database, asked.session_id, asked.entry, check_owner)


@perform.register
def _load_current(asked: operations.LoadCurrent, context: Context) -> Snapshot | None:
    return loading.load_current(context.database, asked.identity)


@perform.register
def _delete_snapshot(asked: operations.DeleteSnapshot, context: Context) -> bool:
    check_owner = _owner_check(asked, context)
    return refusals.write(
        context.database,
        lambda txn: snapshots.delete_if_current(
            txn, asked.session_id, asked.revision, asked.fencing_token, check_owner
        ),
    )


@perform.register(ListPage)
def _list_page(asked: ListPage[Any], context: Context) -> Page[Any]:
    return listing.BY_KIND[asked.kind].page(context.database, asked, context.access)


@perform.register
def _history_page(asked: HistoryPage, context: Context) -> Page[HistoryEntry]:
    below, size = None if asked.after is None else int(asked.after), asked.size or listing.PAGE_SIZE
    check_owner = _owner_check(asked, context)
    found = context.database.read(
        lambda txn: loading.list_page(txn, asked.session_id, below, size + 1, check_owner)
    )
    return Page(found[:size], found[size - 1].entry if len(found) > size else None)


def _owner_check(asked: OnSession[Any], context: Context) -> loading.OwnerCheck:
    return partial(context.access.require_for_owner, asked.level)
