"""Acquiring, renewing, releasing and revoking."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from django.db.models import BigIntegerField, F, Q, Value

from continuity.db import statements
from continuity.db.instants import MILLISECOND, to_epoch_ms
from continuity.db.transactions import Database, Transaction
from continuity.models import Fence
from continuity.models.liveness import STANDING, live_at, stands
from continuity.protocol.operations import Acquire
from continuity.store.leases import clocks, fences, queue_reader
from continuity.store.monitoring import events
from continuity.store.storage import hidden
from continuity.store.waiting import notifications, queue
from continuity.types import Busy, LeaseGrant, Tokens

Results = dict[str, LeaseGrant | Busy]

NEXT_FENCE, ONE_MORE = F("fence") + 1, F("acquisitions") + 1


def acquire(
    database: Database,
    asked: Acquire,
    ttl_ms: int,
    add_state: Callable[[Transaction, Results], Results],
) -> Results:
    """`add_state` runs last in the transaction that grants, and may replace the grants.

    A fair acquire, or one with a `lock_wait_ms`, leaves out the identities that another transaction
    has locked, so that no waiter blocks a thread.
    """

    def write(rule: Callable[[Transaction], Results], lock_wait: float = math.inf) -> Results:
        return database.write(lambda txn: add_state(txn, rule(txn)), lock_wait=lock_wait)

    def try_the_lock_first(transaction: Transaction) -> Results:
        (identity,) = asked.identities
        if rows := fences.try_lock_if(transaction, identity, fences.HAS_NO_LEASE_OR_WAITER):
            return _grant_locked(transaction, rows, asked, ttl_ms)
        seen = queue_reader.read(transaction, asked.identities, asked.holder)
        return _refusals(seen, asked) or _lock_and_grant(transaction, seen, {}, asked, ttl_ms)

    if asked.lock_wait_ms is None and not asked.fair:
        return write(lambda txn: _wait_and_acquire(txn, asked, ttl_ms))
    if len(asked.identities) == 1 and database.tries_lock_first:
        return write(try_the_lock_first)
    seen = database.read(lambda txn: queue_reader.read(txn, asked.identities, asked.holder))
    if len(busy := _refusals(seen, asked)) == len(seen):
        return busy
    lock_wait = math.inf if asked.lock_wait_ms is None else asked.lock_wait_ms / 1000
    return write(lambda txn: _lock_and_grant(txn, seen, busy, asked, ttl_ms), lock_wait)


def _wait_and_acquire(transaction: Transaction, asked: Acquire, ttl_ms: int) -> Results:
    live = fences.not_worth_locking(transaction, asked.identities)
    busy = {identity: each for identity, each in live.items() if each.holder != asked.holder}
    rows = fences.lock_all(transaction, [key for key in asked.identities if key not in busy])
    results = _grant_locked(transaction, rows, asked, ttl_ms) | busy
    return {identity: results[identity] for identity in asked.identities}


def grant(
    transaction: Transaction,
    rows: Mapping[str, Fence],
    identities: Sequence[str],
    holder: str,
    ttl_ms: int,
) -> Results:
    results: Results = {}
    live = fences.live_leases(transaction, [rows[identity] for identity in identities])
    for identity in identities:
        busy = live.get(identity)
        if busy is not None and busy.holder != holder:
            results[identity] = busy
        else:
            results[identity] = LeaseGrant(identity, rows[identity].fence + 1, holder, ttl_ms)
    granted = [identity for identity, result in results.items() if result]
    lease = {"ever_leased": True, "holder": holder, "ttl_ms": ttl_ms, **clocks.stamp(transaction)}
    lease |= {"acquired_at": transaction.now, "expires_at": transaction.now + ttl_ms * MILLISECOND}
    unleased = [each for each in granted if rows[each].expires_at is None and len(granted) > 1]
    for chunk in transaction.chunks(unleased):
        free = transaction.compiled(Fence).filter(identity__in=chunk, expires_at=None)
        free.update_exactly(len(chunk), fence=NEXT_FENCE, acquisitions=ONE_MORE, **lease)
    if len(others := sorted({*granted} - {*unleased})) == 1:
        row = rows[others[0]]
        unchanged = transaction.compiled(Fence).filter(pk=row.identity, fence=row.fence)
        unchanged.update_exactly(1, fence=row.fence + 1, acquisitions=row.acquisitions + 1, **lease)
    elif others:
        ours = ~live_at(transaction.now) | Q(holder=holder)
        if node := transaction.dialect.node:
            ours |= ~Q(timed_by=node)
        rising = {"fence": NEXT_FENCE, "acquisitions": ONE_MORE}
        fences.update_all(transaction, others, ours, **rising, **lease)
    transaction.locked_fences.mark_written(granted)
    hidden.remove(transaction, [rows[each] for each in granted])
    events.record_acquisitions(transaction, [rows[each] for each in granted], holder, ttl_ms)
    return results


def renew(
    transaction: Transaction, tokens: Tokens, ttl_ms: int | None, lock_wait_ms: int | None
) -> dict[str, LeaseGrant | None]:
    skip_after = None if lock_wait_ms is None else lock_wait_ms / 1000
    rows = fences.lock_existing(transaction, tokens, skip_after)
    standing = _standing(rows, tokens)
    transaction.locked_fences.mark_unused(rows.keys() - standing.keys())
    ttl = F("ttl_ms") if ttl_ms is None else Value(ttl_ms)
    expires_at = ttl + Value(to_epoch_ms(transaction.now), BigIntegerField())
    term = {"ttl_ms": ttl, "expires_at": expires_at, **clocks.stamp(transaction)}
    fences.update_all(transaction, list(standing), STANDING, **term)
    transaction.locked_fences.mark_written(
        identity
        for identity, row in standing.items()
        # A second renewal within a millisecond changes nothing.
        if row.expires_at != transaction.now + (ttl_ms or row.ttl_ms) * MILLISECOND
    )
    renewed = {
        identity: LeaseGrant(identity, row.fence, row.holder, ttl_ms or row.ttl_ms, "renewed")
        for identity, row in standing.items()
    }
    # A lease that has ended never stands again, so reporting it as lost needs no lock.
    not_locked = () if lock_wait_ms is None else tokens.keys() - rows.keys()
    skipped = _standing(fences.peek(transaction, not_locked), tokens)
    return {identity: renewed.get(identity) for identity in tokens if identity not in skipped}


def release(database: Database, tokens: Tokens) -> None:
    in_full = partial(_release_under_lock, tokens)
    presented = [(identity, token) for identity in tokens for token in tokens[identity]]
    if len(presented) == 1 and database.tries_lock_first:
        database.write_with_fast_path(partial(_release_if_uncontended, *presented[0]), in_full)
    else:
        database.write(in_full)


def _release_if_uncontended(identity: str, token: int, transaction: Transaction) -> bool:
    """Releases in one statement, unless the row is locked or there is a waiter to notify."""
    # Plain SQL, because the ORM refuses FOR UPDATE outside a transaction.
    sql = f"""
        UPDATE continuity_fence
        SET holder = '', ttl_ms = 0, expires_at = NULL, freed_at = {transaction.dialect.now_ms_sql}
        WHERE identity = (
            SELECT identity FROM continuity_fence
            WHERE identity = %s AND fence = %s AND expires_at IS NOT NULL AND hidden_at IS NULL
            FOR UPDATE SKIP LOCKED
        ) AND NOT EXISTS (SELECT 1 FROM continuity_waiter WHERE identity = %s)
    """
    return bool(statements.change(transaction, sql, [identity, token, identity]))


def _release_under_lock(tokens: Tokens, transaction: Transaction) -> None:
    release_locked(transaction, list(_lock_standing(transaction, tokens).values()))


def release_locked(
    transaction: Transaction, rows: Sequence[Fence], *, has_written: bool = False
) -> None:
    _end_leases(transaction, rows, **({"written_at": fences.NOW} if has_written else {}))
    transaction.locked_fences.mark_written(row.identity for row in rows if stands(row.expires_at))


def invalidate_locked(transaction: Transaction, rows: Sequence[Fence]) -> None:
    """Raises each fence past its lease's token, which also ends the lease."""
    _end_leases(transaction, rows, fence=NEXT_FENCE)
    transaction.locked_fences.mark_written(row.identity for row in rows)


def _end_leases(transaction: Transaction, rows: Sequence[Fence], **values: object) -> None:
    for chunk in transaction.chunks(rows):
        identities = [row.identity for row in chunk]
        ending = transaction.compiled(Fence).filter(identity__in=identities)
        if len(chunk) == 1:
            ending = transaction.compiled(Fence).filter(pk=identities[0], fence=chunk[0].fence)
        ending.update_exactly(len(chunk), **fences.NO_LEASE, **values)
    notifications.leases_ended(transaction, rows)
    hidden.remove(transaction, rows)


def revoke(transaction: Transaction, identity: str, token: int, holder: str | None = None) -> bool:
    row = _lock_standing(transaction, {identity: {token}}).get(identity)
    if row is None or holder not in (None, row.holder):
        return False
    fences.advance(transaction, row, token + 1)
    events.record(transaction, row, events.Kind.LEASE_REVOKED, token, holder=row.holder)
    return True


def _refusals(seen: Mapping[str, queue_reader.Seen], asked: Acquire) -> Results:
    results: Results = {}
    for identity in asked.identities:
        ahead, waiter = seen[identity].lease, seen[identity].waiter_ahead
        if ahead is None and asked.fair and waiter is not None:
            ahead = Busy(identity, waiter, 0)
        if ahead is not None and ahead.holder != asked.holder:
            results[identity] = ahead
    return results


def _lock_and_grant(
    transaction: Transaction,
    seen: Mapping[str, queue_reader.Seen],
    refusals: Results,
    asked: Acquire,
    ttl_ms: int,
) -> Results:
    free = [each for each in asked.identities if each not in refusals]
    existing = {each for each in free if seen[each].has_fence}
    rows = fences.try_lock(transaction, free, existing)
    for identity in [each for each in rows if asked.fair and seen[each].may_skip_waiters]:
        if not queue.skip_expired(transaction, identity, asked.holder):
            transaction.locked_fences.mark_unused([rows.pop(identity).identity])
    results = _grant_locked(transaction, rows, asked, ttl_ms)
    for identity, result in results.items():
        if result and seen[identity].has_queue:
            queue.remove(transaction, identity, asked.holder)
    return refusals | results


def _grant_locked(
    transaction: Transaction, rows: Mapping[str, Fence], asked: Acquire, ttl_ms: int
) -> Results:
    locked = [each for each in asked.identities if each in rows]
    if len(rows) == 1 and (locked_at := rows[locked[0]].locked_at):
        transaction.note_time(locked_at)
    results = grant(transaction, rows, locked, asked.holder, ttl_ms)
    transaction.locked_fences.mark_unused(each for each in locked if not results[each])
    return results


def _lock_standing(transaction: Transaction, tokens: Tokens) -> dict[str, Fence]:
    rows = fences.lock_existing(transaction, tokens)
    standing = _standing(rows, tokens)
    transaction.locked_fences.mark_unused(rows.keys() - standing.keys())
    return standing


def _standing(rows: Mapping[str, Fence], tokens: Tokens) -> dict[str, Fence]:
    """The standing leases, expired or not, whose token was presented."""
    return {
        identity: row
        for identity, row in rows.items()
        if stands(row.expires_at) and row.fence in tokens[identity]
    }
