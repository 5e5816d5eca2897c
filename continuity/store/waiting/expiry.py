"""When a waiter's row expires, as SQL about a waiter and its identity's fence, which is named `f`.

A row's time runs only while the lease is free, so waiters write nothing while the lease is held or
the queue moves. A row expires when the lease has been free, and the row has not been renewed, for
WAITER_TTL_MS. A time that is as far in the future counts as old, because the clock has jumped.

On Galera the row's time may be from another node's clock. So each node records in the row when the
node first saw the row behind a free lease, and counts from then. A renewal clears those records.
"""

from collections import defaultdict
from collections.abc import Sequence

from continuity.db import statements
from continuity.db.transactions import Transaction
from continuity.waking.subscriptions import WAITER_TTL_MS

WAITERS = "continuity_waiter w LEFT JOIN continuity_fence f ON f.identity = w.identity"
FREE_SINCE = "COALESCE(f.expires_at, f.freed_at, 0)"
# Most free leases are taken sooner than this, which saves a Galera node the write.
OBSERVE_AFTER_MS = 200


def is_older_than(transaction: Transaction, milliseconds: int, waiter: str = "w") -> str:
    now = transaction.dialect.now_ms_sql
    if transaction.dialect.node:
        observed_at = f"JSON_VALUE({waiter}.observed, {_json_path(transaction)})"
        return f"COALESCE(ABS({now} - {observed_at}) >= {milliseconds}, FALSE)"
    return (
        f"(COALESCE(f.expires_at, 0) <= {now} AND ABS({now} - {FREE_SINCE}) >= {milliseconds} "
        f"AND ABS({now} - {waiter}.renewed_at) >= {milliseconds})"
    )


def is_live(transaction: Transaction, waiter: str = "w") -> str:
    """A row that was skipped stays expired until it is renewed, whatever happens to the lease."""
    has_expired = is_older_than(transaction, WAITER_TTL_MS, waiter)
    return f"({waiter}.skipped_at IS NULL AND NOT {has_expired})"


def first_ticket(transaction: Transaction, identity: str, *, live: bool) -> str:
    """A subquery for the first ticket in the queue, or for the first ticket of a live row."""
    condition = f"AND {is_live(transaction, 'q')}" if live else ""
    return (
        f"(SELECT q.ticket FROM continuity_waiter q WHERE q.identity = {identity} {condition} "
        "ORDER BY q.ticket LIMIT 1)"
    )


def observe(transaction: Transaction, identities: Sequence[str]) -> None:
    """On Galera, starts this node's count for the waiters of these identities' free leases."""
    if not (transaction.dialect.node and identities):
        return
    now, path = transaction.dialect.now_ms_sql, _json_path(transaction)
    select = f"""
        SELECT w.id, {path} FROM {WAITERS}
        WHERE w.identity IN {statements.placeholders(identities)} AND w.skipped_at IS NULL
        AND JSON_VALUE(w.observed, {path}) IS NULL
        AND {now} - {FREE_SINCE} NOT BETWEEN 0 AND {OBSERVE_AFTER_MS}
    """
    by_path = defaultdict(list)
    for row_id, own_path in statements.fetch(transaction, select, identities):
        by_path[own_path].append(row_id)
    for own_path, ids in by_path.items():
        update = f"""
            UPDATE continuity_waiter
            SET observed = JSON_INSERT(COALESCE(observed, '{{}}'), %s, {now})
            WHERE id IN {statements.placeholders(ids)}
        """
        statements.change(transaction, update, [own_path, *ids])


def _json_path(transaction: Transaction) -> str:
    """Names this node and the lease, so that the count starts again when the next lease ends."""
    return f"CONCAT_WS('_', '$.node{transaction.dialect.node}', f.fence, {FREE_SINCE})"
