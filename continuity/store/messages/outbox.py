"""Applies a turn's outbox, in the transaction of its commit."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from continuity.db.transactions import Transaction
from continuity.errors import MessageConflict
from continuity.models import InboxMessage
from continuity.models.messages import digest, replaced_id
from continuity.protocol.access import Access, Level
from continuity.protocol.messages import Cancel, CancelNamed, Send
from continuity.protocol.outbox import Outgoing
from continuity.protocol.schedules import SetSchedule, Unschedule
from continuity.store.messages import (
    cancelling,
    mailboxes,
    removal,
    replies,
    rows,
    schedules,
    sending,
)
from continuity.store.messages.rows import FOLLOWING
from continuity.types import CANCELLED, FAILED, RUNNING, WAITING

# Turns may fill an inbox to this multiple of the limit. Other senders stop at the limit, so agents
# that pass messages round in a circle always have room somewhere.
HEADROOM = 2


def mailboxes_needed(sender: str, outbox: Sequence[Outgoing]) -> set[str]:
    needed = {each.identity for each in outbox if not isinstance(each, Cancel)}
    asks = any(isinstance(each, Send) and each.reply for each in outbox)
    return needed | {sender} if asks else needed


def apply(
    transaction: Transaction,
    ended: Sequence[InboxMessage],
    outbox: Sequence[Outgoing],
    access: Access,
) -> None:
    """`ended` has the turn's own message, and then the messages that it has taken."""
    sender, by_identity = ended[0], defaultdict(list)
    for each in outbox:
        by_identity[each.identity].append(each)
    # Sorted, so that two turns that write to each other's identities cannot deadlock.
    needed = sorted(mailboxes_needed(sender.identity, outbox))
    locked = {each: mailboxes.lock(transaction, each) for each in needed}
    for identity, changes in sorted(by_identity.items()):
        # A turn that does not add to its own backlog is never refused, however long that is.
        is_own = identity == sender.identity
        free = len(ended) + _cancellable(transaction, changes, len(ended)) if is_own else 0
        recipient = _Recipient(transaction, identity, locked, sender, access, free)
        for each in changes:
            recipient.apply(each)


@dataclass
class _Recipient:
    """Takes the changes to one identity, in their order."""

    transaction: Transaction
    identity: str
    locked: dict[str, mailboxes.LockedMailbox]
    sender: InboxMessage
    access: Access
    free: int
    """How many more messages it takes without a check for room."""
    cancelled: set[str] = field(default_factory=set)

    def apply(self, change: Outgoing) -> None:
        transaction, identity = self.transaction, self.identity
        match change:
            case Send():
                self._send(change)
            case Cancel():
                cancelling.cancel(transaction, identity, change.message_id, self.access)
                self.cancelled.add(change.message_id)
            case CancelNamed():
                cancelling.cancel_named(transaction, identity, change.name, self.access)
            case SetSchedule():
                schedules.put(self.locked[identity], change)
            case Unschedule():
                schedules.remove(transaction, identity, change.name)

    def _send(self, asked: Send) -> None:
        """A send after a cancel of its id makes a new message."""
        mailbox = self.locked[self.identity]
        if asked.message_id in self.cancelled:
            self.cancelled.remove(asked.message_id)
            _free_id(self.transaction, self.identity, asked.message_id, self.access)
        elif first := sending.sent_before(mailbox, asked, self.access):
            if asked.reply:
                replies.ask_again(self.locked[self.sender.identity], *first)
            return
        row = sending.store(mailbox, asked, self.access, self._admit, caused_by=self.sender.id)
        if asked.reply:
            replies.ask(self.locked[self.sender.identity], row)

    def _admit(self, is_further: bool) -> None:
        self.free -= is_further
        if is_further and self.free < 0:
            self.locked[self.identity].check_room(HEADROOM)


def _cancellable(transaction: Transaction, changes: Sequence[Outgoing], ended: int) -> int:
    """How many waiting messages the changes cancel. 0 if their sends need no further room."""
    if sum(isinstance(each, Send) for each in changes) <= ended:
        return 0
    identity = changes[0].identity
    ids = list({each.message_id for each in changes if isinstance(each, Cancel)})
    names = {digest(identity, each.name) for each in changes if isinstance(each, CancelNamed)}
    waiting = transaction.rows(InboxMessage).filter(identity=identity, state=WAITING)
    by_id = sum(waiting.filter(message_id__in=some).count() for some in transaction.chunks(ids))
    return by_id + len(rows.named(transaction, list(names)))


def _free_id(transaction: Transaction, identity: str, message_id: str, access: Access) -> None:
    # Read without a lock first, as in cancelling.cancel().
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
        replies.send(transaction, [rows.with_values(row, state=CANCELLED)])
        return
    # Keep the row, because a repeated commit has to find it, and its followers share its result.
    if row.state in (WAITING, FAILED):
        cancelling.cancel(transaction, identity, message_id, access)
        row = rows.with_values(row, state=CANCELLED)
    rows.update(transaction, row, message_id=replaced_id(row.fencing_token))
