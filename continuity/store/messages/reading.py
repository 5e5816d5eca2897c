"""Reading messages, without a lock."""

from collections.abc import Sequence
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery

from continuity.db.transactions import Database, Transaction
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.models import InboxMessage, MessagePart
from continuity.models.messages import kept_at
from continuity.protocol.access import Access, Level
from continuity.protocol.operations import ListPage, Page
from continuity.store import listing
from continuity.store.messages import parts, reply_parts, rows
from continuity.store.storage import encryption
from continuity.types import DONE, Message

FILTERS = ("identity", "prefix", "state")
PAGE_SIZE = 1000
FOR_HANDLER = parts.DATA, parts.REPLY


def _payload(owner: str, slot: str) -> Any:
    part: Any = QuerySet(MessagePart).filter(message=OuterRef(owner), slot=slot)
    return Subquery(part.values("payload"))


PAYLOADS = (
    _payload("pk", parts.DATA),
    _payload("pk", parts.ERROR),
    _payload("pk", parts.RESULT),
    _payload("leader", parts.RESULT),
    _payload("pk", parts.REPLY),
)


def get(transaction: Transaction, identity: str, message_id: str, access: Access) -> Message | None:
    found = find_whole(transaction, identity, message_id)
    if found is None or found[0].has_expired(transaction.now):
        return None
    access.require_for_message(Level.READ, identity, found[0].sender)
    return found[1]


def find_whole(
    transaction: Transaction, identity: str, message_id: str
) -> tuple[InboxMessage, Message] | None:
    """In one statement, so that a commit or a removal meanwhile cannot look like damage."""
    query = rows.where(transaction, identity=identity, message_id=message_id)
    if not (found := query.values_list(*PAYLOADS, encryption.COLUMN, *rows.COLUMNS)):
        return None
    [(data, error, own_result, leaders_result, reply, recorded, *columns)] = found
    encryption.note_read(transaction, recorded)
    row, result = rows.from_columns(columns), None
    data = parts.content_of(transaction, row, parts.DATA, data)
    # A follower has its leader's result, unless 0.2.0 stored a copy with the follower.
    if row.has_result and row.leader and own_result is None:
        as_leader = rows.with_values(row, id=row.leader)
        result = parts.content_of(transaction, as_leader, parts.RESULT, leaders_result)
    elif row.has_result:
        result = parts.content_of(transaction, row, parts.RESULT, own_result)
    about = reply_parts.read(transaction, row, reply)
    return row, row.as_message(data, result, error_in(transaction, row, error), about)


def page(database: Database, asked: ListPage[Message], access: Access) -> Page[Message]:
    """By identity, and then in the order of sending."""

    def read(transaction: Transaction) -> Page[Message]:
        wanted = listing.filtered(transaction.rows(InboxMessage), asked.filters, access)
        wanted = wanted.filter(kept_at(transaction.now)).order_by("identity", "number")
        if asked.after is not None:
            identity, _, number = str(asked.after).partition("/")
            wanted = wanted.filter(identity__gte=identity)
            wanted = wanted.exclude(identity=identity, number__lte=int(number))
        found = rows.fetch(transaction, wanted[: size + 1])
        payloads = parts.fetch_several(transaction, found[:size], [parts.ERROR, parts.REPLY])
        items = [_listed(transaction, row, payloads) for row in found[:size]]
        last = found[size - 1] if len(found) > size else None
        return Page(items, f"{last.identity}/{last.number}" if last else None)

    size = asked.size or PAGE_SIZE
    return database.read(read)


def errors_of(transaction: Transaction, ids: Sequence[str]) -> dict[str, str | None]:
    """Leaves out the messages that are done, whose errors need nobody's attention."""
    wanted = rows.where(transaction, pk__in=ids)
    found = [row for row in rows.fetch(transaction, wanted) if row.state != DONE]
    errors = parts.fetch(transaction, found, parts.ERROR)
    return {row.id: error_in(transaction, row, errors.get(row.id)) for row in found}


def _listed(
    transaction: Transaction, row: InboxMessage, payloads: dict[str, dict[str, bytes]]
) -> Message:
    error = error_in(transaction, row, payloads[parts.ERROR].get(row.id))
    try:
        about = reply_parts.read(transaction, row, payloads[parts.REPLY].get(row.id))
    except (Corruption, EncryptionKeyMissing) as unreadable:
        return row.as_message(error=unreadable.detail)
    return row.as_message(error=error, in_reply_to=about)


def with_data(
    transaction: Transaction, row: InboxMessage, payloads: dict[str, dict[str, bytes]]
) -> Message:
    """The message as a handler gets it. `payloads` has the slots FOR_HANDLER."""
    data = parts.content_of(transaction, row, parts.DATA, payloads[parts.DATA].pop(row.id, None))
    about = reply_parts.read(transaction, row, payloads[parts.REPLY].get(row.id))
    return row.as_message(data, in_reply_to=about)


def error_in(transaction: Transaction, row: InboxMessage, payload: bytes | None) -> str | None:
    if payload is None:
        return None
    try:
        return parts.content_of(transaction, row, parts.ERROR, payload).decode(errors="replace")
    except (Corruption, EncryptionKeyMissing) as unreadable:
        # One unreadable error must not make a whole list of messages fail.
        return unreadable.detail
