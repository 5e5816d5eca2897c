"""Sending, cancelling and retrying. None of these locks a fence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any
from uuid import uuid4

from django.db import IntegrityError

from continuity.conf import config
from continuity.db.instants import from_epoch_ms, to_epoch_ms
from continuity.db.transactions import Transaction
from continuity.errors import InboxFull, MessageConflict, Unavailable
from continuity.models import InboxMessage, Mailbox, Marker
from continuity.models.messages import replaced_id
from continuity.protocol import request_ids, tracing
from continuity.protocol.access import FULL_ACCESS, Access, Level
from continuity.protocol.messages import Cancel, Send
from continuity.store.messages import (
    late_sends,
    markers,
    parts,
    reading,
    removal,
    rows,
    stale_markers,
)
from continuity.store.messages.rows import BEGUN, ENDED, FOLLOWING, IMMEDIATE, TIMER
from continuity.store.sessions import late_copies
from continuity.store.storage import encryption
from continuity.store.waiting import notifications
from continuity.types import CANCELLED, FAILED, RUNNING, WAITING, Message

# Counting the waiting messages is slow, so count this many times per MAX_WAITING_MESSAGES sends.
COUNTS_PER_LIMIT = 100
# Turns may fill an inbox to this multiple of the limit. Other senders stop at the limit, so agents
# that pass messages round in a circle always have room somewhere.
HEADROOM = 2


def count_interval(limit: int) -> int:
    return max(limit // COUNTS_PER_LIMIT, 1)


@dataclass
class LockedMailbox:
    """An identity's counters. While they are locked, no other send can take a place."""

    transaction: Transaction
    identity: str
    last_number: int
    last_due_at: int
    last_request: str
    is_below_limit: bool = False
    """Whether a count at this number has found fewer than MAX_WAITING_MESSAGES."""

    @property
    def is_due_for_count(self) -> bool:
        limit = config().max_waiting_messages
        return self.last_number >= limit and not self.last_number % count_interval(limit)

    def check_room(self, headroom: int = 1) -> None:
        """A refused send does not advance the number, so the next send counts again."""
        if not self.is_due_for_count:
            return
        of_identity = self.transaction.rows(InboxMessage).filter(identity=self.identity)
        waiting = of_identity.filter(lane__in=[IMMEDIATE, TIMER]).count()
        limit = config().max_waiting_messages
        self.is_below_limit = waiting < limit
        if waiting >= limit * headroom:
            raise InboxFull(
                f"{self.identity!r} has {limit} messages waiting (MAX_WAITING_MESSAGES).",
                identity=self.identity,
                limit=limit,
            )

    def take_place(self, delay_ms: int = 0, request_id: str = "") -> dict[str, Any]:
        """Returns the columns that put a new message behind all earlier messages."""
        due_at = to_epoch_ms(self.transaction.now) + delay_ms
        if not delay_ms:
            due_at = max(due_at, self.last_due_at)
        self.update(
            last_number=self._next_number(),
            last_due_at=self.last_due_at if delay_ms else due_at,
            last_request=max(self.last_request, request_id),
        )
        self.is_below_limit = False
        markers.add(self.transaction, self.identity, due_at if delay_ms else Marker.READY)
        lane = TIMER if delay_ms else IMMEDIATE
        return {"number": self.last_number, "due_at": from_epoch_ms(due_at), "lane": lane}

    def update(self, **columns: object) -> None:
        mailboxes = self.transaction.compiled(Mailbox)
        unchanged = mailboxes.filter(pk=self.identity, last_number=self.last_number)
        unchanged.update_exactly(1, **columns)
        vars(self).update(columns)

    def _next_number(self) -> int:
        """Until a count has found room below the limit, each number is due for another count."""
        if self.is_due_for_count and not self.is_below_limit:
            return self.last_number + count_interval(config().max_waiting_messages)
        return self.last_number + 1


def lock_mailbox(transaction: Transaction, identity: str) -> LockedMailbox:
    def lock() -> list[list[Any]]:
        row = transaction.compiled(Mailbox).select_for_update().filter(pk=identity)
        columns = "identity", "last_number", "last_due_at", "last_request"
        extras = [rows.NOW, encryption.column_for_lock(transaction)]
        if transaction.dialect.has_notifications:
            extras.append(notifications.IS_WORK_WATCHED)
        return row.values_list(*columns, *extras)

    # As with fences, MySQL would answer a lock on a missing row by locking a gap.
    if not (found := transaction.dialect.tries_lock_first and lock()):
        transaction.dialect.insert_missing(Mailbox, ["identity"], [[identity]])
        found = lock()
    [(_, last_number, last_due_at, last_request, now, column, *is_watched)] = found
    encryption.note_locked(transaction, column)
    notifications.note_whether_work_is_watched(transaction, any(is_watched))
    # This time is from before any wait for the lock, which is exact enough for a send.
    transaction.note_time(now)
    return LockedMailbox(transaction, identity, last_number, last_due_at, last_request)


def apply_outbox(
    transaction: Transaction,
    outbox: Sequence[Send | Cancel],
    access: Access,
    *,
    sender: str = "",
    ended: int = 1,
) -> None:
    """A turn's sends and cancels. A send after a cancel of its id makes a new message.

    `sender` is the turn's identity, and `ended` the number of messages that end with the turn.
    """
    by_identity = attrgetter("identity")
    # Sorted, so that two turns that write to each other's identities cannot deadlock.
    for identity, group in groupby(sorted(outbox, key=by_identity), by_identity):
        changes = list(group)
        # A turn that does not add to its own backlog is never refused, however long that is.
        free = ended + _cancellable(transaction, changes, ended) if identity == sender else 0
        mailbox, cancelled = None, set()
        for each in changes:
            if isinstance(each, Cancel):
                cancel(transaction, identity, each.message_id, access)
                cancelled.add(each.message_id)
                continue
            mailbox = mailbox or lock_mailbox(transaction, identity)
            if each.message_id in cancelled:
                cancelled.remove(each.message_id)
                _free_id(transaction, identity, each.message_id, access)
            elif not each.has_new_id and _sent_before(mailbox, each, access, ""):
                continue
            if (free := free - 1) < 0:
                mailbox.check_room(HEADROOM)
            _store(mailbox, each, access)


def send(
    transaction: Transaction,
    asked: Send,
    access: Access,
    *,
    request_id: str = "",
    if_new: Callable[[], object] = lambda: None,
) -> Message:
    mailbox = lock_mailbox(transaction, asked.identity)
    if not asked.has_new_id and (first := _sent_before(mailbox, asked, access, request_id)):
        if request_id > mailbox.last_request:
            mailbox.update(last_request=request_id)
        return first
    mailbox.check_room()
    if_new()
    return _store(mailbox, asked, access, request_id)


def contents_of(asked: Send) -> dict[str, bytes]:
    """A new message's parts, by slot."""
    if (trace := asked.trace or tracing.current()) and tracing.is_sampled(trace):
        return {parts.DATA: asked.data, parts.TRACE: trace.encode()}
    return {parts.DATA: asked.data}


def cancel(
    transaction: Transaction,
    identity: str,
    message_id: str,
    access: Access = FULL_ACCESS,
    request_id: str = "",
) -> bool:
    # Read without a lock first, because a running message is locked while its turn commits.
    for lock in (False, True):
        if (row := rows.find(transaction, identity, message_id, lock=lock)) is None:
            return False
        access.require_for_message(Level.WRITE, identity, row.sender)
        if row.state not in (WAITING, FAILED) or row.leader:
            return row.state == CANCELLED
    assert row
    check_cancel(transaction, row, access, request_id)
    stale_markers.make_ready(transaction, row)
    ended = {"ended_at": transaction.now, "retry_at": None}
    rows.update_with_followers(transaction, row, state=CANCELLED, lane=ENDED, **ended)
    if row.lane == BEGUN:
        # The later messages need no longer wait for this message's next attempt.
        markers.add(transaction, identity)
    notifications.tell_watchers(transaction, identity)
    return True


def check_cancel(
    transaction: Transaction, row: InboxMessage, access: Access, request_id: str
) -> None:
    """Raises if the caller may not cancel the locked message."""
    access.require_for_message(Level.WRITE, identity := row.identity, row.sender)
    # A cancel that is older than the message was meant for an earlier message with that id.
    late_copies.check(identity, request_id, request_ids.new(to_epoch_ms(row.sent_at) - 1))
    if not access.has(Level.WRITE, identity):
        # The followers are cancelled with their leader.
        for taken in rows.followers(transaction, row):
            access.require_for_message(Level.WRITE, identity, taken.sender)


def retry(transaction: Transaction, identity: str, message_id: str) -> bool:
    row = rows.find(transaction, identity, message_id)
    if row is None or row.state != FAILED:
        return False
    mailbox = lock_mailbox(transaction, identity)
    for first in rows.by_id(transaction, [row.leader or row.id], lock=True):
        if first.state == FAILED:
            fresh = {"attempts": 0, "crashes": 0, "ended_at": None, **mailbox.take_place()}
            rows.update_with_followers(transaction, first, state=WAITING, **fresh)
            return True
    return False


def make_due(transaction: Transaction, identity: str) -> None:
    mailbox = lock_mailbox(transaction, identity)
    delayed = rows.where(transaction, identity=identity, lane__in=[BEGUN, TIMER])
    for row in rows.fetch(transaction, delayed.order_by(*rows.RUN_ORDER).select_for_update()):
        stale_markers.make_ready(transaction, row)
        if row.lane == BEGUN:
            rows.update_with_followers(transaction, row, retry_at=None)
            markers.add(transaction, identity)
        elif row.due_at > transaction.now:
            rows.update(transaction, row, **mailbox.take_place())


def _store(mailbox: LockedMailbox, asked: Send, access: Access, request_id: str = "") -> Message:
    transaction = mailbox.transaction
    row = rows.new(
        id=uuid4().hex,
        identity=asked.identity,
        message_id=asked.message_id,
        state=WAITING,
        sent_at=transaction.now,
        sender=access.user,
        **mailbox.take_place(asked.delay_ms, request_id),
    )
    try:
        rows.insert(transaction, [row])
    except IntegrityError:
        raise Unavailable(
            f"{asked.message_id!r} was sent after your transaction began. Run that again."
        ) from None
    encoded = {slot: parts.encode(content) for slot, content in contents_of(asked).items()}
    parts.add_encoded(transaction, row, encoded)
    return row.as_message(asked.data)


def _cancellable(transaction: Transaction, changes: Sequence[Send | Cancel], ended: int) -> int:
    """How many waiting messages these changes to one identity cancel, if their sends need that."""
    if sum(isinstance(each, Send) for each in changes) <= ended:
        return 0
    ids = list({each.message_id for each in changes if isinstance(each, Cancel)})
    waiting = transaction.rows(InboxMessage).filter(identity=changes[0].identity, state=WAITING)
    return sum(waiting.filter(message_id__in=some).count() for some in transaction.chunks(ids))


def _free_id(transaction: Transaction, identity: str, message_id: str, access: Access) -> None:
    # Read without a lock first, as in cancel().
    for lock in (False, True):
        if (row := rows.find(transaction, identity, message_id, lock=lock)) is None:
            return
        access.require_for_message(Level.WRITE, identity, row.sender)
        if row.state == RUNNING:
            raise MessageConflict(
                f"The message {message_id!r} of {identity!r} is running, so it cannot be replaced.",
                identity=identity,
                message_id=message_id,
            )
        if row.lane == FOLLOWING and not lock:
            # Every change to a follower locks the leader first.
            rows.by_id(transaction, [row.leader], lock=True)
    assert row
    if not row.fencing_token:
        removal.delete(transaction, [row.id])
        return
    # Keep the row, because a repeated commit has to find it, and its followers share its result.
    if row.state in (WAITING, FAILED):
        cancel(transaction, identity, message_id, access)
        row = rows.with_values(row, state=CANCELLED)
    rows.update(transaction, row, message_id=replaced_id(row.fencing_token))


def _sent_before(
    mailbox: LockedMailbox, asked: Send, access: Access, request_id: str
) -> Message | None:
    """The message with this id, or None. Raises for a late copy of a removed message's send."""
    transaction, found = mailbox.transaction, None
    row, last_stale = late_sends.find(transaction, asked.identity, asked.message_id)
    if row and not row.has_expired(transaction.now):
        found = reading.find_whole(transaction, asked.identity, asked.message_id)
    if found is None:
        if row or late_sends.may_be_forgotten(transaction, request_id):
            last_stale = mailbox.last_request
        late_copies.check(asked.identity, request_id, last_stale)
        if row:
            removal.remove_with_followers(transaction, [row])
        return None
    # A caller who may not read the message must not even learn whether the data is equal.
    may_read = access.covers_message(Level.READ, asked.identity, found[0].sender)
    if not may_read or found[1].data != asked.data:
        how = "with other data" if may_read else "from another sender"
        raise MessageConflict(
            f"{asked.identity!r} already has a message {asked.message_id!r}, {how}.",
            identity=asked.identity,
            message_id=asked.message_id,
        )
    return found[1]
