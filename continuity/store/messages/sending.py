"""Sending a message, and sending a failed one again. No fence is locked."""

from collections.abc import Callable
from uuid import uuid4

from django.db import IntegrityError

from continuity.db.instants import to_epoch_ms
from continuity.db.transactions import Transaction
from continuity.errors import MessageConflict, Unavailable
from continuity.models import InboxMessage
from continuity.protocol import tracing
from continuity.protocol.access import Access, Level
from continuity.protocol.messages import Send
from continuity.store.messages import (
    cancelling,
    late_sends,
    mailboxes,
    markers,
    parts,
    reading,
    removal,
    rows,
    stale_markers,
)
from continuity.store.messages.mailboxes import LockedMailbox
from continuity.store.sessions import late_copies
from continuity.types import FAILED, WAITING, Message


def send(
    transaction: Transaction,
    asked: Send,
    access: Access,
    *,
    request_id: str = "",
    if_new: Callable[[], object] = lambda: None,
) -> Message:
    def admit(is_further: bool) -> None:
        if is_further:
            mailbox.check_room()
        if_new()

    mailbox = mailboxes.lock(transaction, asked.identity)
    if first := sent_before(mailbox, asked, access, request_id):
        if request_id > mailbox.last_request:
            mailbox.update(last_request=request_id)
        return first[1]
    return store(mailbox, asked, access, admit, request_id).as_message(asked.data)


def store(
    mailbox: LockedMailbox,
    asked: Send,
    access: Access,
    admit: Callable[[bool], object],
    request_id: str = "",
    caused_by: str | None = None,
) -> InboxMessage:
    """`admit` is told whether the message lengthens the backlog, and may refuse it."""
    transaction, replaced = mailbox.transaction, []
    if asked.name:
        replaced = cancelling.lock_named(transaction, asked.identity, asked.name, access)
    admit(not replaced)
    if asked.name and asked.interrupt:
        # The interrupt may have put back a taken message of this name.
        replaced = cancelling.lock_named(transaction, asked.identity, asked.name, access)
    delay_ms = asked.delay_ms
    if asked.at:
        delay_ms = max(to_epoch_ms(asked.at) - to_epoch_ms(transaction.now), 0)
    row = rows.new(
        id=uuid4().hex,
        identity=asked.identity,
        message_id=asked.message_id,
        state=WAITING,
        sent_at=transaction.now,
        sender=access.user,
        name=asked.name or "",
        askers=int(asked.reply),
        caused_by=caused_by,
        **mailbox.take_place(delay_ms, request_id),
    )
    stale_markers.move_or_add(transaction, replaced, row)
    for each in replaced:
        cancelling.end(transaction, each)
    try:
        rows.insert(transaction, [row])
    except IntegrityError:
        raise Unavailable(
            f"{asked.message_id!r} was sent after your transaction began. Run that again."
        ) from None
    encoded = {slot: parts.encode(content) for slot, content in contents_of(asked).items()}
    parts.add_encoded(transaction, row, encoded)
    return row


def contents_of(asked: Send) -> dict[str, bytes]:
    """A new message's parts, by slot."""
    if (trace := asked.trace or tracing.current()) and tracing.is_sampled(trace):
        return {parts.DATA: asked.data, parts.TRACE: trace.encode()}
    return {parts.DATA: asked.data}


def retry(transaction: Transaction, identity: str, message_id: str) -> bool:
    row = rows.find(transaction, identity, message_id)
    if row is None or row.state != FAILED:
        return False
    mailbox = mailboxes.lock(transaction, identity)
    for first in rows.by_id(transaction, [row.leader or row.id], lock=True):
        if first.state == FAILED:
            fresh = {"attempts": 0, "crashes": 0, "ended_at": None, **mailbox.take_place()}
            rows.update_with_followers(transaction, first, state=WAITING, **fresh)
            markers.add(transaction, identity)
            return True
    return False


def sent_before(
    mailbox: LockedMailbox, asked: Send, access: Access, request_id: str = ""
) -> tuple[InboxMessage, Message] | None:
    """The message with this id, or None. Raises for a late copy of a removed message's send."""
    if asked.has_new_id:
        return None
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
    return found
