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
from continuity.store.storage import encryption
from continuity.types import CANCELLED, DONE, ENDED_STATES, WAITING, InReplyTo, Message

_ASKERS_MAILBOX: Any = QuerySet(Mailbox).filter(pk=OuterRef("identity"))
LAST_DUE_AT: Any = Subquery(_ASKERS_MAILBOX.values("last_due_at"))


def ask(asker: LockedMailbox, row: InboxMessage) -> None:
    """Records that the asker awaits a reply. The message's `askers` must count it already."""
    asker.transaction.compiled(AwaitedReply).create(
        id=digest(row.id, asker.identity),
        identity=asker.identity,
        message=row.id,
        number=asker.take_number(),
    )


def ask_again(asker: LockedMailbox, sent: InboxMessage, message: Message) -> None:
    """For a send that repeats an id. An identity gets one reply, however often it asks."""
    transaction, key = asker.transaction, digest(sent.id, asker.identity)
    # In this order, because the asked message's end turns an AwaitedReply into an InboxMessage.
    for model in (AwaitedReply, InboxMessage):
        if transaction.compiled(model).filter(pk=key).values_list("pk"):
            return
    if sent.state not in (DONE, CANCELLED):
        # A message that is gone has been erased since it was found.
        row = rows.lock_after_leader(transaction, sent) or _as_erased(sent)
        if row.state not in ENDED_STATES:
            ask(asker, rows.update(transaction, row, askers=row.askers + 1))
            return
        message = _outcome(transaction, row, _result_of(transaction, row))
    place = {"caused_by": sent.id, **asker.take_place()}
    _store(transaction, {"id": key, "identity": asker.identity, **place}, message)


def try_lock(transaction: Transaction, leaders: Sequence[InboxMessage]) -> set[str]:
    """Locks the awaited replies. Returns the identities of the messages that have one locked."""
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
    if not (awaited := _lock_awaited(transaction, list(asked))):
        return
    # A cancel locks no fence or mailbox, so it has yet to read the encryption record.
    encryption.check_keys(transaction)
    still_asked = {message for _, _, message, *_ in awaited}
    outcomes = {key: _outcome(transaction, asked[key], result) for key in still_asked}
    for key, identity, message, number, last_due_at in awaited:
        # The reply's number is older than its due time, so only that time can put it last.
        due_at = max(transaction.now, from_epoch_ms((last_due_at or 0) + 1))
        place = {"number": number, "due_at": due_at, "lane": IMMEDIATE, "caused_by": message}
        _store(transaction, {"id": key, "identity": identity, **place}, outcomes[message])
    transaction.discard(AwaitedReply, [key for key, *_ in awaited])


def send_for_erased(
    transaction: Transaction, identity: str, message_ids: Mapping[str, str]
) -> None:
    """`message_ids` is by the id of the row. Call this after deleting, which waits for askers."""
    erased = [
        _as_erased(parts.Ids(key, identity, message_ids[key]))
        for _, key in _find_awaited(transaction, list(message_ids))
    ]
    send(transaction, erased)


def forget_asks(transaction: Transaction, identity: str) -> None:
    """Needs the fence's lock. It waits for transactions that are replying to the identity."""
    own = transaction.compiled(AwaitedReply).filter(identity=identity)
    # By key first, because on MySQL a lock on the index would deadlock with such a reply.
    # The second read finds what the snapshot of a caller's transaction lacks.
    for query in (own.without_lock(), own):
        transaction.discard(AwaitedReply, [key for (key,) in query.values_list("pk")])


def _as_erased(message: InboxMessage | parts.Ids) -> InboxMessage:
    ids = {"id": message.id, "identity": message.identity, "message_id": message.message_id}
    return rows.new(**ids, state=CANCELLED, askers=1)


def _find_awaited(transaction: Transaction, messages: Sequence[str]) -> list[list[str]]:
    """The key and the message of each row."""
    table = transaction.compiled(AwaitedReply)
    queries = (table.filter(message__in=some) for some in transaction.chunks(messages))
    return sorted(row for each in queries for row in each.values_list("pk", "message"))


def _lock_awaited(transaction: Transaction, messages: Sequence[str]) -> list[list[Any]]:
    """One statement for each key, so that MySQL waits for no row of another message."""
    table = transaction.compiled(AwaitedReply).select_for_update()
    columns = "pk", "identity", "message", "number", LAST_DUE_AT
    found = _find_awaited(transaction, messages)
    return [row for key, _ in found for row in table.filter(pk=key).values_list(*columns)]


def _outcome(transaction: Transaction, row: InboxMessage, result: bytes | None) -> Message:
    may_have_error = row.state != DONE and (row.fencing_token or row.leader)
    error = parts.fetch_latest(transaction, row, parts.ERROR) if may_have_error else None
    return row.as_message(result=result, error=reading.error_in(transaction, row, error))


def _result_of(transaction: Transaction, row: InboxMessage) -> bytes | None:
    if not row.has_result:
        return None
    owner = parts.Ids(row.leader or row.id, row.identity, row.message_id)
    payload = parts.fetch_latest(transaction, owner, parts.RESULT)
    return parts.content_of(transaction, owner, parts.RESULT, payload)


def _store(transaction: Transaction, place: dict[str, Any], ended: Message) -> None:
    reply = rows.new(**place, message_id=str(uuid4()), state=WAITING, sent_at=transaction.now)
    rows.insert(transaction, [reply])
    error = None if ended.state == DONE else ended.error
    about = InReplyTo(ended.identity, ended.message_id, ended.state, error)
    contents = {parts.DATA: ended.result or b"", parts.REPLY: reply_parts.dump(about)}
    parts.add_encoded(transaction, reply, {s: parts.encode(each) for s, each in contents.items()})
    markers.add(transaction, reply.identity)
