"""Removing messages: the expired ones, or all messages of an identity."""

import time
from collections.abc import Sequence
from typing import Any

from django.db.models import F, Lookup

from continuity.db.dialects import dialect_of
from continuity.db.transactions import Database, Transaction
from continuity.models import InboxMessage, Marker, MessagePart, PendingStop, Stream
from continuity.models.messages import EXPIRING_STATES, expired_before
from continuity.store.messages import (
    late_sends,
    parts,
    pauses,
    replies,
    rows,
    schedules,
    stale_markers,
    stops,
)
from continuity.store.messages.streams import expiry
from continuity.store.waiting import notifications

AT_ONCE = 500
# In seconds, for each process.
SWEEP_EVERY = 1

_sweep_at: dict[str, float] = {}


class _EqualBeforeRange(Lookup):
    """Equality on an index's first column, written so that the next column's range is used."""

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        column, _ = self.process_lhs(compiler, connection)
        value, params = self.process_rhs(compiler, connection)
        sql = dialect_of(connection).equal_before_range_sql.format(column, value)
        return sql, [*params] * sql.count("%s")


IN_EXPIRING_STATE = [_EqualBeforeRange(F("state"), state) for state in EXPIRING_STATES]


def remove(transaction: Transaction, ended: Sequence[InboxMessage]) -> int:
    """Deletes the messages, and remembers enough to refuse late copies of their sends."""
    recent = (row for row in ended if late_sends.is_recent(transaction, row))
    late_sends.remember(transaction, {row.identity for row in recent})
    return delete(transaction, list(dict.fromkeys(row.id for row in ended)))


def delete(transaction: Transaction, ids: Sequence[str]) -> int:
    """Unlike remove(), leaves it to the caller to guard against late copies of the sends."""
    for some in transaction.chunks(ids):
        found = transaction.compiled(MessagePart).filter(message__in=some)
        slots = {key: slot for key, slot in found.values_list("pk", "slot")}  # noqa: C416
        transaction.discard(MessagePart, list(slots))
        if any(slot.startswith(parts.STREAM) for slot in slots.values()):
            streams = transaction.compiled(Stream).filter(message__in=some)
            transaction.discard(Stream, [key for (key,) in streams.values_list("pk")])
    return transaction.delete_by_key(InboxMessage, ids)


def remove_with_followers(transaction: Transaction, ended: Sequence[InboxMessage]) -> int:
    """A turn's result is stored with its leader, so the followers cannot outlast the leader."""
    together = list(ended)
    for row in (each for each in ended if each.has_followers):
        followers = rows.where(transaction, state=row.state, ended_at=row.ended_at, leader=row.id)
        together += rows.fetch(transaction, followers)
    return remove(transaction, together)


def erase(transaction: Transaction, identity: str) -> None:
    """Needs the fence's lock. A send that commits meanwhile keeps its marker, if it survives."""
    # First the rows from which messages may still come, so that no message comes afterwards.
    schedules.erase(transaction, identity)
    replies.forget_asks(transaction, identity)
    transaction.discard(Marker, stale_markers.lock_all(transaction, identity))
    found = transaction.latest(InboxMessage).filter(identity=identity)
    message_ids = dict(found.values_list("pk", "message_id"))
    if delete(transaction, list(message_ids)):
        replies.send_for_erased(transaction, identity, message_ids)
        late_sends.remember(transaction, [identity])
        notifications.tell_watchers(transaction, identity)


def sweep_now_and_then(database: Database) -> bool:
    """Removes some of what has expired. True if more is left, for the next call to sweep."""

    def expired(transaction: Transaction, lock: bool = False) -> list[InboxMessage]:
        old = rows.where(transaction, ended_at__lt=expired_before(transaction.now))
        oldest = old.order_by("state", "ended_at")[:AT_ONCE]
        query = oldest.select_for_update(skip_locked=True) if lock else oldest
        return [
            row
            for state in IN_EXPIRING_STATE
            for row in rows.fetch(transaction, query.filter(state))
        ]

    def sweep(transaction: Transaction) -> int:
        ended = expired(transaction, lock=True)
        late_sends.forget_old(transaction)
        pauses.remove_ended(transaction)
        return remove_with_followers(transaction, ended)

    def find_due(transaction: Transaction) -> tuple[bool, bool, list[str]]:
        messages = bool(expired(transaction))
        return messages, expiry.is_due(transaction), stops.of_dead_workers(transaction)

    if time.monotonic() >= _sweep_at.get(database.alias, 0):
        _sweep_at[database.alias] = time.monotonic() + SWEEP_EVERY
        has_messages, has_streams, old_stops = database.poll(find_due)
        if old_stops:
            database.write(lambda transaction: transaction.discard(PendingStop, old_stops))
        has_more_streams = has_streams and database.write(expiry.sweep)
        if (has_messages and database.write(sweep) >= AT_ONCE) or has_more_streams:
            _sweep_at[database.alias] = 0
            return True
    return False
