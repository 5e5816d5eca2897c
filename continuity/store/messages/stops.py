"""A stop from its request until it is final, which is when its message is cancelled."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from continuity.db.instants import MILLISECOND, from_epoch_ms
from continuity.db.rows.plain import Rows
from continuity.db.transactions import Transaction
from continuity.models import Fence, InboxMessage, PendingStop
from continuity.protocol.stops import turn_digest, worker_of
from continuity.store.leases import fences
from continuity.store.messages import (
    attempts,
    cancelling,
    replies,
    rows,
    stale_markers,
    steps,
    taking,
)
from continuity.store.storage import encryption
from continuity.store.waiting import notifications
from continuity.types import CANCELLED, RUNNING

AT_ONCE = 100
# A worker that has not ended its stopped turn by then is dead.
KEPT_FOR_WORKER = timedelta(hours=1)


def request(transaction: Transaction, row: InboxMessage, grace_ms: int) -> None:
    """Interrupts a locked message that has begun. A second request can only shorten the grace."""
    if row.state != RUNNING:
        _cancel(transaction, row)
        return
    stop_at = transaction.now + grace_ms * MILLISECOND
    if not row.interrupted_at:
        rows.update(transaction, row, interrupted_at=transaction.now)
    _tell_worker(transaction, row, min(stop_at, _stop_at(transaction, row) or stop_at))


def is_overdue(transaction: Transaction, row: InboxMessage, in_ms: int = 0) -> bool:
    """Whether the turn's grace is over, or will be by then. It may write nothing more after it."""
    stop_at = _stop_at(transaction, row)
    return stop_at is not None and stop_at <= transaction.now + in_ms * MILLISECOND


def finish(
    transaction: Transaction, fence: Fence, row: InboxMessage, *, with_followers: bool = False
) -> None:
    """Cancels a begun message without its worker, and raises the fence past the turn's token."""
    if row.state == RUNNING:
        _tell_worker(transaction, row, None)
    cancel_attempt(transaction, fence, row, with_followers=with_followers)
    fences.advance(transaction, fence, row.fencing_token + 1)


def cancel_attempt(
    transaction: Transaction, fence: Fence, row: InboxMessage, *, with_followers: bool = False
) -> None:
    """The caller invalidates the token."""
    # An import turns a running message into a waiting one.
    was_running = row.state == RUNNING or row.interrupted_at
    row = rows.with_values(row, interrupted_at=row.interrupted_at or transaction.now)
    if row.state == RUNNING:
        attempts.record(transaction, [attempts.EndedAttempt(row, CANCELLED)])
    if was_running:
        steps.report_cut_short(transaction, fence, row)
    _cancel(transaction, row, with_followers)


def forget(transaction: Transaction, ended: Sequence[InboxMessage]) -> None:
    """Removes the pending stops of turns that their own worker has ended."""
    transaction.discard(PendingStop, [row.id for row in ended if row.interrupted_at])


def forget_turn(transaction: Transaction, identity: str, token: int) -> None:
    """As forget(), for a turn whose message is gone or was cancelled without its worker."""
    found = transaction.compiled(PendingStop).without_lock()
    keys = found.filter(turn=turn_digest(identity, token)).values_list("pk")
    transaction.discard(PendingStop, [key for (key,) in keys])


def of_dead_workers(transaction: Transaction) -> list[str]:
    old = transaction.now - KEPT_FOR_WORKER
    query = transaction.compiled(PendingStop).filter(stop_at=None, requested_at__lt=old)
    return [key for (key,) in query[:AT_ONCE].values_list("pk")]


def finish_overdue(transaction: Transaction) -> bool:
    """Finishes some stops whose grace is over. False if all of them are locked."""
    now = from_epoch_ms(transaction.dialect.now_ms())
    query = transaction.compiled(PendingStop).filter(stop_at__lte=now).order_by("stop_at")
    if not (due := [key for (key,) in query[:AT_ONCE].values_list("pk")]):
        return False
    running = {
        row.id: row.identity
        for row in rows.fetch(transaction, rows.where(transaction, pk__in=due))
        if row.state == RUNNING and row.interrupted_at
    }
    # An erasure leaves a stop without its message, which an import may bring back as it was before.
    if gone := [key for key in due if key not in running]:
        transaction.compiled(PendingStop).filter(pk__in=gone).update(stop_at=None)
    locked = fences.try_lock(transaction, identities := set(running.values()), identities)
    query = rows.where(transaction, pk__in=[key for key in running if running[key] in locked])
    transaction.forget_time()
    found = rows.fetch(transaction, query.select_for_update(skip_locked=True))
    busy = replies.try_lock(transaction, found)
    if any(row.askers for row in found) and not encryption.state(transaction).admits_this_process:
        busy |= {row.identity for row in found if row.askers}
    for row in (overdue := [r for r in found if r.state == RUNNING and r.identity not in busy]):
        finish(transaction, locked[row.identity], row)
    transaction.locked_fences.mark_unused(locked.keys() - {row.identity for row in overdue})
    return bool(gone or overdue)


def _cancel(transaction: Transaction, row: InboxMessage, with_followers: bool = False) -> None:
    if not with_followers:
        taking.put_back_unhanded(transaction, row, handed=())
    stale_markers.make_ready(transaction, row)
    cancelling.end(transaction, row)


def _stop_of(transaction: Transaction, row: InboxMessage) -> Rows:
    return transaction.compiled(PendingStop).filter(pk=row.id)


def _stop_at(transaction: Transaction, row: InboxMessage) -> datetime | None:
    found = _stop_of(transaction, row).values_list("stop_at") if row.interrupted_at else []
    return found[0][0] if found else None


def _tell_worker(transaction: Transaction, row: InboxMessage, stop_at: datetime | None) -> None:
    """`row` is as it was before this stop."""
    worker, turn = worker_of(row.holder), turn_digest(row.identity, row.fencing_token)
    values = {"worker": worker, "turn": turn, "requested_at": transaction.now, "stop_at": stop_at}
    # A message that was erased and imported again may still have the row of an earlier stop.
    if row.interrupted_at or _stop_of(transaction, row).without_lock().values_list("pk"):
        _stop_of(transaction, row).update(**values)
    else:
        transaction.compiled(PendingStop).create(message=row.id, **values)
    notifications.stop_arrived(transaction, worker)
