"""Removing messages: those that have expired, and all of an identity's."""

import time
from collections.abc import Sequence

from continuity.db import statements
from continuity.db.transactions import Database, Transaction
from continuity.models import InboxMessage, MessagePart
from continuity.models.messages import EXPIRING_STATES
from continuity.store.messages import late_sends, rows
from continuity.store.messages.rows import MessageRow
from continuity.store.waiting import notifications

AT_ONCE = 500
# In seconds, for each process.
SWEEP_EVERY = 1

_sweep_at: dict[str, float] = {}


def remove(transaction: Transaction, ids: Sequence[str]) -> int:
    _remember(transaction, rows.by_id(transaction, ids))
    return delete(transaction, ids)


def delete(transaction: Transaction, ids: Sequence[str]) -> int:
    """Remembers nothing, so the caller has to see to late copies of their sends."""
    for some in transaction.chunks(ids):
        found = transaction.latest(MessagePart).filter(message__in=some)
        transaction.delete_by_key(MessagePart, list(found.values_list("pk", flat=True)))
    return transaction.delete_by_key(InboxMessage, ids)


def remove_with_followers(transaction: Transaction, ended: Sequence[MessageRow]) -> int:
    """A turn's result is stored with its first message, so the others cannot outlast that one."""
    ids = dict.fromkeys(row.id for row in ended)
    for row in (each for each in ended if each.has_followers):
        sql = f"SELECT id FROM {rows.TABLE} WHERE state = %s AND ended_at = %s AND leader = %s"
        found = statements.fetch(transaction, sql, [row.state, row.ended_at, row.id])
        ids |= dict.fromkeys(key for (key,) in found)
    _remember(transaction, ended)
    return delete(transaction, list(ids))


def erase(transaction: Transaction, identity: str) -> None:
    """Leaves the identity's markers. A claim removes them when it finds no message."""
    found = transaction.latest(InboxMessage).filter(identity=identity)
    if delete(transaction, list(found.values_list("pk", flat=True))):
        late_sends.remember(transaction, [identity])
        notifications.tell_watchers(transaction, identity)


def sweep_now_and_then(database: Database) -> None:
    """Removes some expired messages. While more are left, the next call does so again."""

    def expired(transaction: Transaction, locking: str = "") -> list[MessageRow]:
        before = rows.expired_before(rows.now_ms(transaction))
        found = []
        for state in EXPIRING_STATES:
            in_state = transaction.dialect.equal_before_range_sql.format("state", f"'{state}'")
            oldest = f"ORDER BY state, ended_at LIMIT {AT_ONCE} {locking}"
            where = f"WHERE {in_state} AND ended_at < %s {oldest}"
            found += rows.select(transaction, where, [before])
        return found

    def sweep(transaction: Transaction) -> int:
        ended = expired(transaction, statements.locking(transaction, skip_locked=True))
        late_sends.forget_old(transaction)
        return remove_with_followers(transaction, ended)

    if time.monotonic() >= _sweep_at.get(database.alias, 0):
        _sweep_at[database.alias] = time.monotonic() + SWEEP_EVERY
        if database.poll(expired) and database.write(sweep) >= AT_ONCE:
            _sweep_at[database.alias] = 0


def _remember(transaction: Transaction, removed: Sequence[MessageRow]) -> None:
    recent = (row for row in removed if late_sends.is_recent(transaction, row))
    late_sends.remember(transaction, {row.identity for row in recent})
