"""Asking for a reply, and sending it in the transaction that ends the message."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import uuid4

from django.db.models import OuterRef, QuerySet, Subquery

from continuity.db.instants import from_epoch_ms
from continuity.db.transactions import Transaction
from continuity.models import AwaitedReply, InboxMessage, Mailbox
from continuity.models.messages import digest
from continuity.store.messages import markers, parts, reading, reply_parts, rows
from continuity.store.messages.mailboxes import LockedMailbox
from continuity.store.messages.rows import IMMEDIATE
from continuity.types import CANCELLED, DONE, ENDED_STATES, WAITING, InReplyTo

_ASKERS_MAILBOX: Any = QuerySet(Mailbox).filter(pk=OuterRef("identity"))
LAST_DUE_AT: Any = Subquery(_ASKERS_MAILBOX.values("last_due_at"))


def ask(asker: LockedMailbox, row: InboxMessage) -> None:
    """For a message whose `askers` counts this identity."""
    asker.transaction.compiled(AwaitedReply).create(
        id=digest(row.id, asker.identity),
        identity=asker.identity,
        message=row.id,
        number=asker.take_number(),
    )


def ask_again(asker: LockedMailbox, sent: InboxMessage) -> None:
    """For a send that repeats an id. An identity gets one reply, however often it asks."""
    transaction, key = asker.transaction, digest(sent.id, asker.identity)
    # In this order, because an end meanwhile turns the first row into the second.
    for model in (AwaitedReply, InboxMessage):
        if transaction.compiled(model).filter(pk=key).values_list("pk"):
            return
    if row := rows.lock_after_leader(transaction, sent):
        row = rows.update(transaction, row, askers=row.askers + 1)
    else:
        # The message has been erased since it was found.
        row = rows.with_values(sent, askers=1, state=CANCELLED)
    ask(asker, row)
    if row.state in ENDED_STATES:
        whole = reading.find_whole(transaction, row.identity, row.message_id)
        send(transaction, [row], whole[1].result if whole else None)


def try_lock(transaction: Transaction, leaders: Sequence[InboxMessage]) -> set[str]:
    """Returns the identities of the messages that cannot end without waiting, for an erasure."""
    asked = {
        row.id: row
        for leader in leaders
        for row in (leader, *rows.followers(transaction, leader))
        if row.askers
    }
    busy = set()
    for some in transaction.chunks(list(asked)):
        awaited = transaction.compiled(AwaitedReply).without_lock().filter(message__in=some)
        locked = awaited.select_for_update(skip_locked=True).values_list("pk", "message")
        if len(locked) < sum(asked[each].askers for each in some):
            existing = awaited.values_list("pk", "message")
            busy |= {asked[each[1]].identity for each in existing if each not in locked}
    return busy


def send(
    transaction: Transaction, ended: Sequence[InboxMessage], result: bytes | None = None
) -> None:
    """Replies to whoever still awaits these locked messages, which have just ended."""
    asked = {row.id: row for row in ended if row.askers}
    for some in transaction.chunks(list(asked)):
        query = transaction.compiled(AwaitedReply).filter(message__in=some).select_for_update()
        awaited = query.values_list("pk", "identity", "message", "number", LAST_DUE_AT)
        undone = [message for _, _, message, *_ in awaited if asked[message].state != DONE]
        errors = reading.errors_of(transaction, undone)
        for key, identity, message, number, last_due_at in awaited:
            # The reply's number is older than its due time, so only that time can put it last.
            due_at = max(transaction.now, from_epoch_ms((last_due_at or 0) + 1))
            place = {"id": key, "identity": identity, "number": number, "due_at": due_at}
            row = asked[message]
            about = InReplyTo(row.identity, row.message_id, row.state, errors.get(message))
            _store(transaction, place, about, result or b"")
        transaction.discard(AwaitedReply, [key for key, *_ in awaited])


def send_for_erased(
    transaction: Transaction, identity: str, message_ids: Mapping[str, str]
) -> None:
    """`message_ids` is by the id of the row. Call this after deleting, which waits for askers."""
    for some in transaction.chunks(list(message_ids)):
        awaited = transaction.compiled(AwaitedReply).filter(message__in=some)
        erased = [
            rows.new(
                id=key, identity=identity, message_id=message_ids[key], state=CANCELLED, askers=1
            )
            for (key,) in awaited.values_list("message")
        ]
        send(transaction, erased)


def _store(transaction: Transaction, place: dict[str, Any], about: InReplyTo, data: bytes) -> None:
    reply = rows.new(
        **place, message_id=str(uuid4()), state=WAITING, lane=IMMEDIATE, sent_at=transaction.now
    )
    rows.insert(transaction, [reply])
    contents = {parts.DATA: data, parts.REPLY: reply_parts.dump(about)}
    parts.add_encoded(transaction, reply, {s: parts.encode(each) for s, each in contents.items()})
    markers.add(transaction, reply.identity)
