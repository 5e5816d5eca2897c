"""The queue of holds that wait for an identity: joining, renewing, leaving and skipping.

The queue only decides who tries next, and grants nothing. Only skipping needs the fence's lock.

If every row of a queue has expired, the cause may be common to all of them, such as an outage, a
long write on SQLite or a clock that jumped. So the next hold that joins or renews then renews the
whole queue, and the dead waiters' rows expire again. A hold skips others only with a live row.
"""

import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from continuity.db import statements
from continuity.db.transactions import Database, Transaction
from continuity.models import Waiter
from continuity.protocol.waiting import JoinQueue, LeaveQueue
from continuity.store.waiting import expiry, notifications
from continuity.store.waiting.selects import Select, chunked
from continuity.waking.subscriptions import WAITER_TTL_MS

# In seconds, for SQLite's lock. It is short, because a row that is left alone merely expires.
BRIEF_WAIT = 0.25
# A live first waiter takes a free lease sooner than this.
STALLED_AFTER_MS = 800
# A skipped row keeps its ticket for this long, in case its waiter was only slow.
KEEP_SKIPPED_MS = 60_000
# A row that has expired is deleted after this long, even if nobody wants its identity again.
KEEP_EXPIRED_MS = 3_600_000
# In seconds.
SWEEP_EVERY = 60
OWN_ROW = "identity = %s AND holder = %s"

_sweep_at: dict[str, float] = {}


class Entry(NamedTuple):
    id: int
    holder: str
    is_live: bool
    is_skipped: bool
    is_dead: bool


def join(database: Database, asked: JoinQueue) -> int:
    identity, holder = asked.identity, asked.holder

    def take_ticket(transaction: Transaction) -> int:
        own, last, first_live, now_ms = _tickets(transaction, identity, holder)
        if own is not None:
            renew(transaction, {(identity, holder)})
            return own
        if last and first_live is None:
            _renew_where(transaction, "identity = %s AND skipped_at IS NULL", [identity])
        ticket = min(asked.ticket or last + 1, last + 1)
        # Joining is no renewal. If the lease's end only became visible late, as after a slow
        # commit, a recent row would otherwise be the only live one, and skip all of the others.
        renewed_ms = now_ms - WAITER_TTL_MS
        while own is None:
            # If several holds take the same ticket at once, one succeeds and the others retry.
            columns = ["identity", "holder", "ticket", "renewed_at"]
            transaction.dialect.insert_missing(
                Waiter, columns, [[identity, holder, ticket, renewed_ms]]
            )
            own, last, *_ = _tickets(transaction, identity, holder)
            ticket = last + 1
        _sweep_now_and_then(transaction)
        return own

    lock_wait = BRIEF_WAIT if asked.lock_wait_ms is None else asked.lock_wait_ms / 1000
    return database.write_one_by_one(take_ticket, lock_wait=lock_wait)


def renew(transaction: Transaction, waiters: Collection[tuple[str, str]]) -> None:
    """Renews the rows of these identities and holders, with one update."""
    for chunk in chunked([*waiters]):
        rows = select_waiters(transaction, chunk, "w.id").fetch(transaction)
        if own := [row for row in rows if row[:2] in waiters]:
            ids = [row_id for *_, row_id in own]
            condition = f"id IN {statements.placeholders(ids)}"
            if late := list({identity for identity, _, first_live, _ in own if first_live is None}):
                condition += f" OR identity IN {statements.placeholders(late)}"
            _renew_where(transaction, condition, [*ids, *late])


def select_waiters(
    transaction: Transaction, waiters: Sequence[tuple[str, str]], *integers: str
) -> Select:
    """Each waiter's identity and holder, its queue's first live ticket, and these columns.

    It may also find a row that pairs one waiter's identity with another waiter's holder.
    """
    identities, holders = (list(set(each)) for each in zip(*waiters, strict=True))
    # COALESCE keeps the database from probing its index for every such pair.
    return Select(
        ["w.identity", "w.holder"],
        [expiry.first_ticket(transaction, "w.identity", live=True), *integers],
        f"FROM {expiry.WAITERS} WHERE w.identity IN {statements.placeholders(identities)} "
        f"AND COALESCE(w.holder, '') IN {statements.placeholders(holders)}",
        [*identities, *holders],
    )


def leave(database: Database, asked: LeaveQueue) -> None:
    def remove_and_notify(transaction: Transaction) -> None:
        remove(transaction, asked.identity, asked.holder)
        notifications.queues_moved(transaction, [asked.identity])

    own, *_ = database.read(lambda txn: _tickets(txn, asked.identity, asked.holder))
    if own is not None:
        database.write_one_by_one(remove_and_notify, lock_wait=BRIEF_WAIT)


def remove(transaction: Transaction, identity: str, holder: str) -> None:
    delete = f"DELETE FROM continuity_waiter WHERE {OWN_ROW}"
    statements.change(transaction, delete, [identity, holder])


def is_stalled(transaction: Transaction, identity: str) -> bool:
    """Whether the lease has long been free, by a clock that may be wrong. It skips no waiter."""
    select = f"""
        SELECT 1 FROM {expiry.WAITERS} WHERE w.identity = %s
        AND {expiry.FREE_SINCE} <= {transaction.dialect.now_ms_sql} - {STALLED_AFTER_MS} LIMIT 1
    """
    return bool(statements.fetch(transaction, select, [identity]))


def entries(transaction: Transaction, identity: str) -> list[Entry]:
    select = f"""
        SELECT w.id, w.holder, {expiry.is_live(transaction)}, w.skipped_at IS NOT NULL,
            {_is_dead(transaction)}
        FROM {expiry.WAITERS} WHERE w.identity = %s ORDER BY w.ticket
    """
    return [Entry(*row) for row in statements.fetch(transaction, select, [identity])]


def waiter_ahead(queue: Sequence[Entry], holder: str | None) -> str | None:
    """The waiter that a free lease is kept for, unless that is `holder`. A claim has no holder."""
    ahead = [each for each in queue if each.is_live]
    if holder and not ahead:
        has_joined = any(each.holder == holder for each in queue)
        ahead = [each for each in queue if has_joined or not each.is_skipped]
    return ahead[0].holder if ahead and ahead[0].holder != holder else None


def skip_expired(transaction: Transaction, identity: str, holder: str | None = None) -> bool:
    """Under the fence's lock, before a grant. False if the lease is kept for a waiter after all."""
    queue = entries(transaction, identity)
    if waiter_ahead(queue, holder):
        return False
    expired = [each.id for each in queue if not each.is_live and not each.is_skipped]
    for chunk in transaction.chunks(expired):
        update = f"UPDATE continuity_waiter SET skipped_at = {transaction.dialect.now_ms_sql}"
        among = statements.placeholders(chunk)
        statements.change(transaction, f"{update} WHERE id IN {among}", chunk)
    transaction.delete_by_key(Waiter, [each.id for each in queue if each.is_dead])
    return True


def _renew_where(transaction: Transaction, condition: str, params: Sequence[object]) -> None:
    renewal = f"renewed_at = {transaction.dialect.now_ms_sql}, skipped_at = NULL, observed = NULL"
    update = f"UPDATE continuity_waiter SET {renewal} WHERE {condition}"
    statements.change(transaction, update, params)


def _sweep_now_and_then(transaction: Transaction) -> None:
    alias = transaction.dialect.connection.alias
    if time.monotonic() >= _sweep_at.get(alias, 0):
        _sweep_at[alias] = time.monotonic() + SWEEP_EVERY
        select = f"SELECT w.id FROM {expiry.WAITERS} WHERE {_is_dead(transaction)}"
        dead = [row_id for (row_id,) in statements.fetch(transaction, select, [])]
        transaction.delete_by_key(Waiter, dead)


def _is_dead(transaction: Transaction) -> str:
    now = transaction.dialect.now_ms_sql
    long_skipped = f"ABS({now} - COALESCE(w.skipped_at, {now})) >= {KEEP_SKIPPED_MS}"
    return f"({long_skipped} OR {expiry.is_older_than(transaction, KEEP_EXPIRED_MS)})"


def _tickets(
    transaction: Transaction, identity: str, holder: str
) -> tuple[int | None, int, int | None, int]:
    """The holder's ticket, the last ticket or 0, the first live ticket, and the time."""
    select = f"""
        SELECT (SELECT ticket FROM continuity_waiter WHERE {OWN_ROW}),
            (SELECT MAX(ticket) FROM continuity_waiter WHERE identity = %s),
            (SELECT w.ticket FROM {expiry.WAITERS} WHERE w.identity = %s
                AND {expiry.is_live(transaction)} ORDER BY w.ticket LIMIT 1),
            {transaction.dialect.now_ms_sql}
    """
    params = [identity, holder, identity, identity]
    [(own, last, first_live, now_ms)] = statements.fetch(transaction, select, params)
    return own, last or 0, first_live, now_ms
