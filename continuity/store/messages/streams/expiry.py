"""Removes the chunks of streams that are past STREAM_RETENTION, or whose attempt was replaced."""

from datetime import timedelta

from continuity.conf import config
from continuity.db.rows.plain import Rows
from continuity.db.transactions import Transaction
from continuity.models import MessagePart, Stream
from continuity.protocol import validation
from continuity.store.messages import rows
from continuity.store.messages.streams import slots

# For one transaction. A stream's parts all go together, even if they are more.
STREAMS_AT_ONCE, PARTS_AT_ONCE = 100, 10_000


def is_due(transaction: Transaction) -> bool:
    return bool(_due(transaction)[:1].values_list("pk"))


def sweep(transaction: Transaction) -> bool:
    """Returns whether more may be due."""
    query = _due(transaction)[:STREAMS_AT_ONCE].select_for_update(skip_locked=True)
    due = query.values_list("pk", "message", "fencing_token")
    found = rows.fetch(transaction, rows.where(transaction, pk__in=[each[1] for each in due]))
    messages, removed = {row.id: row for row in found}, 0
    for key, message, token in due:
        if (row := messages.get(message)) and row.fencing_token == token:
            since = row.ended_at or transaction.now
            if since >= transaction.now - _retention():
                transaction.compiled(Stream).filter(pk=key).update_exactly(1, since=since)
                continue
        first, last = slots.slot(token, 0), slots.slot(token, validation.MAX_NUMBER)
        stream = transaction.compiled(MessagePart).filter(slot__gt=first, slot__lte=last)
        keys = [each for (each,) in stream.filter(message=message).values_list("pk")]
        transaction.discard(MessagePart, keys)
        transaction.discard(Stream, [key])
        if (removed := removed + len(keys)) >= PARTS_AT_ONCE:
            return True
    return len(due) == STREAMS_AT_ONCE


def _retention() -> timedelta:
    return timedelta(seconds=config().stream_retention)


def _due(transaction: Transaction) -> Rows:
    old = transaction.compiled(Stream).filter(since__lt=transaction.now - _retention())
    return old.order_by("since")
