"""Locking fences, and the fence check.

On Galera, the transaction makes these locks count on every node: see db/locked_fences.py.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Any

from django.db.models import (
    BooleanField,
    Exists,
    Expression,
    ExpressionWrapper,
    Max,
    OuterRef,
    Q,
    QuerySet,
)

from continuity.conf import config
from continuity.db.instants import MILLISECOND
from continuity.db.rows.plain import Rows
from continuity.db.transactions import Transaction, expect_rows
from continuity.errors import StaleFencingToken, lease_held
from continuity.fields import DatabaseNow
from continuity.models import Fence, Floor, Waiter
from continuity.models.activity import WRITES_NOTED_EVERY
from continuity.models.liveness import STANDING, is_live, stands
from continuity.protocol import validation
from continuity.store.leases import clocks
from continuity.store.storage import encryption, hidden
from continuity.store.waiting import notifications
from continuity.types import Busy

COLUMNS = [each.attname for each in Fence._meta.fields]
NOW = DatabaseNow()
NO_LEASE: dict[str, Any] = {"holder": "", "ttl_ms": 0, "expires_at": None, "freed_at": NOW}
HAS_WAITER: Any = Exists(QuerySet(Waiter).filter(identity=OuterRef("pk")))
HAS_NO_LEASE_OR_WAITER = ExpressionWrapper(~STANDING & ~HAS_WAITER, BooleanField())
# The seconds to wait for a row that SKIP LOCKED cannot skip, such as one being inserted.
BRIEF_WAIT = 0.1


def lock(transaction: Transaction, identity: str) -> Fence:
    return lock_all(transaction, [identity])[identity]


def lock_all(transaction: Transaction, identities: Collection[str]) -> dict[str, Fence]:
    """Creates missing fences first, because MySQL would lock the gap where a row is missing."""
    if rows := _lock_at_once(transaction, identities):
        return rows
    ordered = sorted(identities)
    with transaction.dialect.queueing(config().lock_timeout):
        for chunk in transaction.chunks(ordered):
            transaction.dialect.insert_missing(Fence, ["identity"], [[each] for each in chunk])
    rows = _wait_for_locks(transaction, ordered)
    _start_at_floor(transaction, rows.values())
    return rows


def lock_existing(
    transaction: Transaction, identities: Collection[str], skip_after: float | None = None
) -> dict[str, Fence]:
    """Creates no fence. After `skip_after` seconds, it skips the rows that are still locked."""
    features = transaction.dialect.connection.features
    if skip_after is None or not features.has_select_for_update_skip_locked:
        return _lock_at_once(transaction, identities) or _wait_for_locks(transaction, identities)
    if skip_after:
        wait = partial(_select_for_update, transaction, identities)
        locked = transaction.giving_up_after(min(skip_after, config().lock_timeout), wait)
        if locked is not None:
            return locked
    return _select_for_update(transaction, identities, skip_locked=True)


def try_lock(
    transaction: Transaction, identities: Collection[str], existing: Collection[str]
) -> dict[str, Fence]:
    """As lock_all(), but skips the rows that another transaction has locked or is creating."""
    features = transaction.dialect.connection.features
    if not features.has_select_for_update:
        return lock_all(transaction, identities)
    can_skip = features.has_select_for_update_skip_locked
    others = sorted(each for each in identities if not (can_skip and each in existing))
    rows = _skip_locked(transaction, identity__in=sorted({*identities} - {*others}))
    rows |= _try_to_create(transaction, others)
    _start_at_floor(transaction, rows.values())
    return rows


def try_lock_if(
    transaction: Transaction, identity: str, *conditions: Expression
) -> dict[str, Fence]:
    """Empty if the row is missing, is locked or fails a condition. It never waits."""
    return _skip_locked(transaction, *conditions, pk=identity)


def peek(transaction: Transaction, identities: Iterable[str]) -> dict[str, Fence]:
    """Reads the fences without locking them."""
    return _select_in_order(transaction, transaction.compiled(Fence).without_lock(), identities)


def live_lease(transaction: Transaction, row: Fence) -> Busy | None:
    return live_leases(transaction, [row]).get(row.identity)


def live_leases(transaction: Transaction, rows: Collection[Fence]) -> dict[str, Busy]:
    by_our_clock, live = clocks.expiries(transaction, rows), {}
    for row in rows:
        expires_at = by_our_clock.get(row.identity, row.expires_at)
        if stands(expires_at) and is_live(expires_at, transaction.now):
            left_ms = (expires_at - transaction.now) // MILLISECOND
            left_ms = min(left_ms, row.ttl_ms) if row.identity in by_our_clock else left_ms
            live[row.identity] = Busy(row.identity, row.holder, left_ms)
    return live


def not_worth_locking(transaction: Transaction, identities: Collection[str]) -> dict[str, Busy]:
    """The live leases, on Galera only. There a holder's write aborts whoever locks its fence."""
    if not transaction.dialect.has_several_primaries:
        return {}
    live = live_leases(transaction, peek(transaction, identities).values())
    transaction.forget_time()
    return live


def check(transaction: Transaction, row: Fence, token: int | None) -> None:
    """The fence check. It changes nothing, so a write that goes ahead must call advance()."""
    if token is None and not row.ever_leased:
        return
    presented = token or 0
    if presented < row.fence:
        raise _stale(row, token)
    if presented > row.fence:
        if (busy := live_lease(transaction, row)) is not None:
            raise lease_held(busy)
        if presented > validation.MAX_PRESENTED_FENCE:
            validation.number(presented, "fencing_token", highest=_highest_to_present(transaction))


def check_unmoved(transaction: Transaction, identity: str, token: int) -> None:
    """Takes no lock, so it guards no write."""
    row = peek(transaction, [identity]).get(identity) or Fence(identity=identity, fence=0)
    if row.fence != token:
        raise _stale(row, token)


def advance(transaction: Transaction, row: Fence, token: int | None) -> None:
    """Raising the fence past a lease's token ends that lease."""
    if token is not None and token > row.fence:
        unchanged = transaction.rows(Fence).filter(pk=row.identity, fence=row.fence)
        expect_rows(unchanged.update(fence=token, **NO_LEASE))
        transaction.locked_fences.mark_written([row.identity])
        hidden.remove(transaction, [row])
        if stands(row.expires_at):
            notifications.queues_moved(transaction, [row.identity])


def admit(
    transaction: Transaction, identity: str, token: int | None, *, notes_write: bool = True
) -> Fence:
    """Begins a write. If the write is refused later, the rollback restores the fence too."""
    row = lock(transaction, identity)
    check(transaction, row, token)
    advance(transaction, row, token)
    if notes_write:
        note_write(transaction, row)
    return row


def note_write(transaction: Transaction, row: Fence) -> None:
    """Every write but a save calls this, so that its identity does not look idle."""
    if row.locked_at and row.written_at and row.locked_at - row.written_at < WRITES_NOTED_EVERY:
        return
    transaction.compiled(Fence).filter(pk=row.identity).update(written_at=NOW)


def update_all(
    transaction: Transaction, identities: Sequence[str], condition: Q, **values: object
) -> None:
    """Updates locked fences. Raises unless every row meets the condition."""
    for chunk in transaction.chunks(identities):
        rows = transaction.rows(Fence).filter(condition, identity__in=chunk)
        expect_rows(rows.update(**values), len(chunk))


def highest(transaction: Transaction) -> int:
    fence = transaction.rows(Fence).aggregate(fence=Max("fence", default=0))["fence"]
    return max(int(fence), floor(transaction))


def floor(transaction: Transaction) -> int:
    return transaction.rows(Floor).values_list("fence", flat=True).first() or 0


def _highest_to_present(transaction: Transaction) -> int:
    """Counted from the floor, not from the fence, which a user could raise step by step."""
    above_floor = floor(transaction) + validation.MAX_PRESENTED_ABOVE_FLOOR
    return max(validation.MAX_PRESENTED_FENCE, above_floor)


def _lock_at_once(transaction: Transaction, identities: Collection[str]) -> dict[str, Fence]:
    """A free row needs no timeout statements. Batches wait instead, to lock in key order."""
    if len(identities) != 1 or not transaction.dialect.tries_lock_first:
        return {}
    return try_lock_if(transaction, next(iter(identities)))


def _skip_locked(
    transaction: Transaction, *conditions: Expression, **lookups: object
) -> dict[str, Fence]:
    rows = transaction.compiled(Fence).select_for_update(skip_locked=True)
    # The statement does not wait, so these extra values are still current once it has the lock.
    extras: dict[str, Expression] = {"locked_at": NOW}
    # Only an acquire has conditions, and an acquire notifies no watcher.
    if transaction.dialect.has_notifications and not conditions:
        extras["may_be_watched"] = notifications.IS_WATCHED
        extras["may_be_awaited"] = HAS_WAITER
    return _select(transaction, rows.filter(*conditions, **lookups), **extras)


def _try_to_create(transaction: Transaction, identities: Sequence[str]) -> dict[str, Fence]:
    """Halves the list around a row that stays locked, so that only that row is left out."""

    def create_and_lock() -> dict[str, Fence]:
        for chunk in transaction.chunks(identities):
            transaction.dialect.insert_missing(Fence, ["identity"], [[each] for each in chunk])
        return _select_for_update(transaction, identities)

    rows = transaction.giving_up_after(BRIEF_WAIT, create_and_lock) if identities else {}
    if rows is None and (half := len(identities) // 2):
        first = _try_to_create(transaction, identities[:half])
        return first | _try_to_create(transaction, identities[half:])
    return rows or {}


def _wait_for_locks(transaction: Transaction, identities: Iterable[str]) -> dict[str, Fence]:
    with transaction.dialect.queueing(config().lock_timeout):
        return _select_for_update(transaction, identities)


def _select_for_update(
    transaction: Transaction, identities: Iterable[str], *, skip_locked: bool = False
) -> dict[str, Fence]:
    rows = transaction.compiled(Fence).select_for_update(skip_locked=skip_locked)
    return _select_in_order(transaction, rows, identities)


def _select_in_order(
    transaction: Transaction, rows: Rows, identities: Iterable[str]
) -> dict[str, Fence]:
    """Every batch locks in the same order, so no two batches can deadlock."""
    found: dict[str, Fence] = {}
    for chunk in transaction.chunks(sorted(identities)):
        found |= _select(transaction, rows.filter(identity__in=chunk).order_by("identity"))
    return found


def _select(transaction: Transaction, rows: Rows, **extras: Expression) -> dict[str, Fence]:
    """Every lock is taken here, and added to the transaction. `extras` become attributes."""
    if rows.for_update:
        extras["encryption"] = encryption.column_for_lock(transaction)
    found = {}
    for values in rows.values_list(*COLUMNS, *extras.values()):
        row = Fence.from_db(rows.connection.alias, COLUMNS, values[: len(COLUMNS)])
        vars(row).update(zip(extras, values[len(COLUMNS) :], strict=True))
        found[row.identity] = row
    if found and rows.for_update:
        encryption.note_locked(transaction, vars(row)["encryption"])
        transaction.locked_fences.add(found)
    return found


def _start_at_floor(transaction: Transaction, rows: Iterable[Fence]) -> None:
    new = [row for row in rows if row.fence == 0]
    if new and (lowest := floor(transaction)):
        update_all(transaction, [row.identity for row in new], Q(fence=0), fence=lowest)
        for row in new:
            row.fence = lowest


def _stale(row: Fence, token: int | None) -> StaleFencingToken:
    if token is None:
        detail = f"{row.identity!r} has been leased, so a write needs its holder's fencing token."
    else:
        detail = f"Token {token} is stale: the fence of {row.identity!r} is at {row.fence}."
    return StaleFencingToken(detail, identity=row.identity, presented=token or 0, current=row.fence)
