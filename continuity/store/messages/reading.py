"""Reading messages, without a lock."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from continuity.db import statements
from continuity.db.instants import to_epoch_ms
from continuity.db.transactions import Database, Transaction
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.models import InboxMessage
from continuity.models.messages import kept_at
from continuity.protocol.access import Access, Level
from continuity.protocol.operations import ListPage, Page
from continuity.store import listing
from continuity.store.messages import parts, rows
from continuity.store.messages.rows import MessageRow
from continuity.store.storage import encryption
from continuity.types import DONE, Message

FILTERS = ("identity", "prefix", "state")
PAGE_SIZE = 1000


def get(transaction: Transaction, identity: str, message_id: str, access: Access) -> Message | None:
    found = find_whole(transaction, identity, message_id)
    if found is None or found[0].has_expired(rows.now_ms(transaction)):
        return None
    access.require_for_message(Level.READ, identity, found[0].sender)
    return found[1]


def find_whole(
    transaction: Transaction, identity: str, message_id: str
) -> tuple[MessageRow, Message] | None:
    """In one statement, so that a commit or a removal meanwhile cannot look like damage."""
    sql = (
        f"SELECT p.slot, {transaction.dialect.as_bytes_sql.format('p.payload')}, p.message, "
        f"{encryption.COLUMN.sql(transaction.dialect.connection)}, "
        f"{rows.COLUMNS} FROM {rows.TABLE} m LEFT JOIN continuity_messagepart p "
        "ON p.message IN (m.id, m.leader) AND p.slot IN (%s, %s, %s) "
        "AND (p.message = m.id OR p.slot = %s) WHERE m.identity = %s AND m.message_id = %s"
    )
    slots = parts.DATA, parts.RESULT, parts.ERROR, parts.RESULT
    if not (found := statements.fetch(transaction, sql, [*slots, identity, message_id])):
        return None
    row = rows.from_columns(found[0][4:])
    encryption.note_read(transaction, found[0][3])
    payloads = {(message, slot): payload for slot, payload, message, *_ in found}
    data = parts.content_of(transaction, row, parts.DATA, payloads.get((row.id, parts.DATA)))
    result = None
    if row.has_result:
        # A taken message has its leader's result, unless 0.2.0 stored a copy with it.
        owner = row.id if (row.id, parts.RESULT) in payloads else row.leader or row.id
        payload = payloads.get((owner, parts.RESULT))
        result = parts.content_of(transaction, replace(row, id=owner), parts.RESULT, payload)
    error = _error(transaction, row, payloads.get((row.id, parts.ERROR)))
    return row, row.shown(data, result, error)


def page(database: Database, asked: ListPage[Message], access: Access) -> Page[Message]:
    """By identity, and then in the order of sending."""

    def read(transaction: Transaction) -> Page[Message]:
        wanted = listing.filtered(transaction.rows(InboxMessage), asked.filters, access)
        wanted = wanted.filter(kept_at(transaction.now)).order_by("identity", "number")
        if asked.after is not None:
            identity, _, number = str(asked.after).partition("/")
            wanted = wanted.filter(identity__gte=identity)
            wanted = wanted.exclude(identity=identity, number__lte=int(number))
        found = [_as_row(each) for each in wanted.values_list(*rows.NAMES)[: size + 1]]
        tried = [row for row in found[:size] if row.state != DONE]
        errors = parts.fetch(transaction, tried, parts.ERROR)
        items = [
            row.shown(error=_error(transaction, row, errors.get(row.id))) for row in found[:size]
        ]
        last = found[size - 1] if len(found) > size else None
        return Page(items, f"{last.identity}/{last.number}" if last else None)

    size = asked.size or PAGE_SIZE
    return database.read(read)


def errors_of(transaction: Transaction, ids: Sequence[str]) -> dict[str, str | None]:
    wanted = transaction.rows(InboxMessage).filter(pk__in=ids).values_list(*rows.NAMES)
    found = [_as_row(each) for each in wanted]
    errors = parts.fetch(transaction, found, parts.ERROR)
    return {row.id: _error(transaction, row, errors.get(row.id)) for row in found}


def _as_row(values: Sequence[object]) -> MessageRow:
    return rows.from_columns([to_epoch_ms(v) if isinstance(v, datetime) else v for v in values])


def _error(transaction: Transaction, row: MessageRow, payload: bytes | None) -> str | None:
    if payload is None or row.state == DONE:
        return None
    try:
        return parts.content_of(transaction, row, parts.ERROR, payload).decode(errors="replace")
    except (Corruption, EncryptionKeyMissing) as unreadable:
        # One error that cannot be read must not hide the list of all the others.
        return unreadable.detail
