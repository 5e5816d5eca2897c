"""The calls that stop a message which has begun. Locks go from fence to message to mailbox."""

from continuity.db.instants import to_epoch_ms
from continuity.db.transactions import Transaction
from continuity.models import Fence, InboxMessage
from continuity.protocol import request_ids
from continuity.protocol.access import FULL_ACCESS, Access, Level
from continuity.protocol.messages import Send
from continuity.protocol.stops import DEFAULT_GRACE, Interrupt, InterruptCurrent
from continuity.store.leases import fences
from continuity.store.messages import cancelling, rows, sending, stops, turns
from continuity.store.messages.rows import BEGUN
from continuity.store.sessions import late_copies
from continuity.types import CANCELLED, DONE, RUNNING, Message

# A message's `last_interrupt` ends with the answer that its request got.
YES, NO = "+", "-"


def interrupt_current(transaction: Transaction, asked: InterruptCurrent, access: Access) -> bool:
    if (row := _find_begun(transaction, asked.identity)) is None:
        return False
    access.require_for_message(Level.WRITE, row.identity, row.sender)
    fence = _lock_fence_if_final(transaction, row, asked.grace_ms)
    return _stop(transaction, fence, _lock(transaction, row), asked.grace_ms)


def interrupt(transaction: Transaction, asked: Interrupt, access: Access, request_id: str) -> bool:
    if (named := rows.find(transaction, asked.identity, asked.message_id)) is None:
        return False
    access.require_for_message(Level.WRITE, named.identity, named.sender)
    if named.state in (DONE, CANCELLED):
        return _has_stopped(named, request_id)
    leader = next(iter(rows.by_id(transaction, [named.leader] if named.leader else [])), named)
    fence = _lock_fence_if_final(transaction, leader, asked.grace_ms)
    if (locked := _lock_with_leader(transaction, named, leader)) is None:
        _mark_unused(transaction, fence)
        return False
    named, leader = locked
    if request_id and named.last_interrupt.startswith(request_id):
        _mark_unused(transaction, fence)
        return _has_stopped(named, request_id)
    if leader.lane == BEGUN:
        access.require_for_message(Level.WRITE, leader.identity, leader.sender)
    # A retry that another interrupt has overtaken is harmless if it shortens no grace.
    if _has_stopped(named, request_id) and stops.is_overdue(transaction, leader, asked.grace_ms):
        _mark_unused(transaction, fence)
        return True
    if request_id:
        _note_request(transaction, named, request_id, YES if leader.lane == BEGUN else NO)
    return _stop(transaction, fence, leader, asked.grace_ms)


def stop_unless_changed(transaction: Transaction, seen: InboxMessage, grace_ms: int) -> bool:
    """False if the message has ended or was retried, or was given its grace already."""
    fence, row = _lock_fence_if_final(transaction, seen, grace_ms), _lock(transaction, seen)
    is_unchanged = row and row.number == seen.number and not (grace_ms and row.interrupted_at)
    return _stop(transaction, fence, row if is_unchanged else None, grace_ms)


def send(transaction: Transaction, asked: Send, access: Access, request_id: str) -> Message:
    """A send that interrupts what has begun, unless it is a repeat."""

    def stop_begun() -> None:
        if begun and begun.lane == BEGUN:
            access.require_for_message(Level.WRITE, begun.identity, begun.sender)
            stops.request(transaction, begun, DEFAULT_GRACE * 1000)

    if begun := _find_begun(transaction, asked.identity):
        begun = _lock(transaction, begun)
    return sending.send(transaction, asked, access, request_id=request_id, if_new=stop_begun)


def cancel(
    transaction: Transaction,
    identity: str,
    message_id: str,
    access: Access = FULL_ACCESS,
    request_id: str = "",
) -> bool:
    """As cancelling.cancel(), and it also takes a running message whose lease is not live."""
    if cancelling.cancel(transaction, identity, message_id, access, request_id):
        return True
    row = rows.find(transaction, identity, message_id)
    if not row or row.state != RUNNING or row.leader or turns.has_live_lease(transaction, row):
        return False
    fence, row = _lock_fence(transaction, identity), _lock(transaction, row)
    if row and row.state == RUNNING and not turns.is_live(transaction, fence, row):
        cancelling.check_cancel(transaction, row, access, request_id)
        # A stop that was asked for earlier puts the followers back.
        stops.finish(transaction, fence, row, with_followers=not row.interrupted_at)
        return True
    _mark_unused(transaction, fence)
    return cancelling.cancel(transaction, identity, message_id, access, request_id)


def _find_begun(transaction: Transaction, identity: str) -> InboxMessage | None:
    begun = rows.where(transaction, identity=identity, lane=BEGUN)
    return next(iter(rows.fetch(transaction, begun)), None)


def _lock(transaction: Transaction, row: InboxMessage) -> InboxMessage | None:
    return next(iter(rows.by_id(transaction, [row.id], lock=True)), None)


def _lock_with_leader(
    transaction: Transaction, named: InboxMessage, leader: InboxMessage
) -> tuple[InboxMessage, InboxMessage] | None:
    """The message, and the message whose turn it is in. None if the message is gone."""
    # Every change to a follower locks the leader first.
    locked = rows.by_id(transaction, list(dict.fromkeys([leader.id, named.id])), lock=True)
    by_id = {row.id: row for row in locked}
    if (row := by_id.get(named.id)) is None:
        return None
    # The message may have been taken or put back meanwhile.
    if (key := row.leader or row.id) in by_id:
        return row, by_id[key]
    return row, next(iter(rows.by_id(transaction, [key], lock=True)), row)


def _lock_fence_if_final(
    transaction: Transaction, row: InboxMessage, grace_ms: int
) -> Fence | None:
    """A request with a grace needs no fence, which the handler may keep locked with fenced()."""
    is_abandoned = row.state == RUNNING and not turns.has_live_lease(transaction, row)
    if is_abandoned or not grace_ms:
        return _lock_fence(transaction, row.identity)
    transaction.forget_time()
    return None


def _lock_fence(transaction: Transaction, identity: str) -> Fence:
    """Creates a missing fence, because the identity's first claim may be about to commit."""
    fence = fences.lock(transaction, identity)
    transaction.forget_time()
    return fence


def _mark_unused(transaction: Transaction, fence: Fence | None) -> None:
    transaction.locked_fences.mark_unused([fence.identity] if fence else [])


def _stop(
    transaction: Transaction, fence: Fence | None, row: InboxMessage | None, grace_ms: int
) -> bool:
    """Returns whether the locked message had begun."""
    begun = row if row and row.lane == BEGUN else None
    if begun and fence and not (grace_ms and turns.is_live(transaction, fence, begun)):
        stops.finish(transaction, fence, begun)
        return True
    _mark_unused(transaction, fence)
    if begun:
        stops.request(transaction, begun, grace_ms)
    return begun is not None


def _has_stopped(row: InboxMessage, request_id: str) -> bool:
    """Whether this request, or one that began after it, has been answered with a yes."""
    last, answer = row.last_interrupt[:-1], row.last_interrupt[-1:]
    return answer == YES and "" < request_id <= last


def _note_request(
    transaction: Transaction, row: InboxMessage, request_id: str, answer: str
) -> None:
    """Also if there is nothing to stop, so that a late copy does not stop the message later."""
    before_message = request_ids.new(to_epoch_ms(row.sent_at) - 1)
    last_stale = max(before_message, row.last_interrupt[: request_ids.LENGTH])
    late_copies.check(row.identity, request_id, last_stale)
    rows.update(transaction, row, last_interrupt=request_id + answer)
