"""Reads whose turn it is for a lease, without a lock: for a waiter's poll, and for an acquire."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from continuity.db import statements
from continuity.db.instants import from_epoch_ms
from continuity.db.transactions import Database, Transaction
from continuity.errors import Unavailable
from continuity.models.liveness import is_live
from continuity.protocol import validation
from continuity.protocol.access import Level
from continuity.store.leases import clocks
from continuity.store.waiting import expiry, queue
from continuity.store.waiting.readers import Reader, Reading, split
from continuity.store.waiting.selects import Row, Select
from continuity.types import Busy
from continuity.waking.subscriptions import NEEDS_RENEWAL, NOTHING, QUEUE, WAITER_TTL_MS

FIRST, NOT_QUEUED = "first", "not_queued"
# With a client's longest pause between two polls, this stays below WAITER_TTL_MS.
RENEW_AFTER_MS = 400


class QueueReader(Reader):
    kind = QUEUE
    # Because a poll renews the waiter's row.
    level = Level.WRITE
    needs_watcher_row = False

    def validate(self, key: str) -> None:
        identity, holder = split(key)
        validation.key(identity, "identity")
        validation.holder(holder, "holder")

    def selects(self, transaction: Transaction, keys: Sequence[str]) -> list[Select]:
        is_old = expiry.is_older_than(transaction, RENEW_AFTER_MS)
        is_due = f"CASE WHEN w.skipped_at IS NOT NULL OR {is_old} THEN 1 ELSE 0 END"
        now = transaction.dialect.now_ms_sql
        columns = "w.ticket", is_due, f"{now} - {expiry.FREE_SINCE}", "f.expires_at", now
        return [queue.select_waiters(transaction, list(map(split, keys)), *columns)]

    def read(
        self, transaction: Transaction, keys: Sequence[str], results: Sequence[list[Row]]
    ) -> dict[str, Reading]:
        [rows] = results
        time_left = _time_left(transaction, [(row[0], *row[-2:]) for row in rows])
        expiry.observe(transaction, list({row[0] for row in rows} - time_left.keys()))
        readings = dict.fromkeys(keys, Reading(NOT_QUEUED))
        for identity, holder, first_live, ticket, is_due, free_ms, *_ in rows:
            state, poll_again_ms = NEEDS_RENEWAL if is_due else NOTHING, None
            if identity not in time_left:
                state = FIRST if ticket == first_live else state
                # For the next renewal, or for the moment when dead waiters' rows expire.
                expire_in_ms = WAITER_TTL_MS - free_ms
                poll_again_ms = (
                    expire_in_ms if 0 < expire_in_ms < RENEW_AFTER_MS else RENEW_AFTER_MS
                )
            readings[f"{identity}/{holder}"] = Reading(state, poll_again_ms)
        return readings

    def renew(self, database: Database, keys: Sequence[str]) -> None:
        waiters = set(map(split, keys))
        # The next poll tries again.
        with suppress(Unavailable):
            database.write_one_by_one(
                lambda transaction: queue.renew(transaction, waiters), lock_wait=queue.BRIEF_WAIT
            )


@dataclass(frozen=True)
class Seen:
    """What an acquire finds before it takes the lock."""

    has_fence: bool
    lease: Busy | None = None
    """The lease, if it is live. The queue is then not read."""
    has_queue: bool = False
    may_skip_waiters: bool = False
    """Whether another holder has the queue's lowest ticket."""
    waiter_ahead: str | None = None


def read(transaction: Transaction, identities: Sequence[str], holder: str) -> dict[str, Seen]:
    found = {}
    for chunk in transaction.chunks(identities):
        select = f"""
            SELECT f.identity, f.expires_at, {transaction.dialect.now_ms_sql}, f.holder, (
                SELECT holder FROM continuity_waiter WHERE identity = f.identity
                ORDER BY ticket LIMIT 1
            ) FROM continuity_fence f WHERE f.identity IN {statements.placeholders(chunk)}
        """
        rows = statements.fetch(transaction, select, chunk)
        time_left = _time_left(transaction, [(*row[:3],) for row in rows])
        for identity, _, _, lease_holder, first in rows:
            if identity in time_left:
                found[identity] = Seen(True, Busy(identity, lease_holder, time_left[identity]))
            elif first in (None, holder):
                found[identity] = Seen(True, has_queue=first is not None)
            else:
                found[identity] = _read_queue(transaction, identity, holder, has_fence=True)
    # A hold can also wait for a transaction that is creating the identity's fence.
    queued = _with_queue(transaction, [each for each in identities if each not in found])
    found |= {each: _read_queue(transaction, each, holder, has_fence=False) for each in queued}
    return {each: found.get(each) or Seen(has_fence=False) for each in identities}


def _read_queue(transaction: Transaction, identity: str, holder: str, has_fence: bool) -> Seen:
    ahead = queue.waiter_ahead(queue.entries(transaction, identity), holder)
    return Seen(has_fence, has_queue=True, may_skip_waiters=True, waiter_ahead=ahead)


def _with_queue(transaction: Transaction, identities: Sequence[str]) -> list[str]:
    select = "SELECT DISTINCT identity FROM continuity_waiter WHERE identity IN "
    return [
        identity
        for chunk in transaction.chunks(identities)
        for (identity,) in statements.fetch(
            transaction, select + statements.placeholders(chunk), chunk
        )
    ]


def _time_left(transaction: Transaction, rows: Sequence[Row]) -> dict[str, int]:
    """The milliseconds left of each live lease. A row has an identity, an expiry and the time."""
    standing = {identity: times for identity, *times in rows if times[0] is not None}
    by_our_clock = clocks.expiries_ms(transaction, standing)
    time_left = {}
    for identity, (stored_ms, now_ms) in standing.items():
        expires_ms = by_our_clock.get(identity) or stored_ms
        if is_live(from_epoch_ms(expires_ms), from_epoch_ms(now_ms)):
            time_left[identity] = expires_ms - now_ms
    return time_left
