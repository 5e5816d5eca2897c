"""When a lease ends, in a cluster whose nodes each have a clock.

A node never compares its clock with an expiry that another node has set. It records when it first
sees that grant or renewal, and counts a whole TTL from then. So a lease may end late, but never
early. With a single primary, nothing here makes a query.
"""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta

from continuity.db import statements
from continuity.db.instants import MILLISECOND, from_epoch_ms, to_epoch_ms
from continuity.db.transactions import Transaction
from continuity.models import Fence, ObservedLease
from continuity.models.liveness import STANDING, is_live, stands

# A poll for work records no lease younger than this. Most turns end sooner, which saves a write.
TOO_YOUNG_TO_OBSERVE = timedelta(seconds=1)
NO_TIME, LONGEST_WAIT = timedelta(0), timedelta(seconds=2)


def stamp(transaction: Transaction) -> dict[str, str]:
    """The column that names this node, to be written with each new expiry."""
    node = transaction.dialect.node
    return {"timed_by": node} if node else {}


def expiries(transaction: Transaction, rows: Iterable[Fence]) -> dict[str, datetime]:
    """The expiry, by this node's clock, of each lease that another node granted or renewed.

    Records an ObservedLease for each grant or renewal that this node sees for the first time.
    """
    if not (node := transaction.dialect.node):
        return {}
    others = [row for row in rows if stands(row.expires_at) and row.timed_by != node]
    found = _observed_expiries(transaction, others)
    if new := [row for row in others if row.identity not in found]:
        found |= _observe(transaction, new)
    return found


def expiries_ms(
    transaction: Transaction, identities: Collection[str], *, skip_young: bool = False
) -> dict[str, int]:
    """As expiries(), but in milliseconds, and for a poll that has not read the fences."""
    rows = _timed_elsewhere(transaction, identities)
    if skip_young:
        rows = [row for row in rows if not _seems_young(row, transaction.now)]
    return {key: to_epoch_ms(each) for key, each in expiries(transaction, rows).items()}


def worth_waiting(transaction: Transaction, identities: Collection[str]) -> float:
    """The seconds until leases that seem expired end for this node. 0 if beyond LONGEST_WAIT."""
    now = transaction.now
    rows = _timed_elsewhere(transaction, identities)
    expired = [row for row in rows if not is_live(row.expires_at, now)]
    waits = [each - now + MILLISECOND for each in expiries(transaction, expired).values()]
    return max(
        (each.total_seconds() for each in waits if NO_TIME < each <= LONGEST_WAIT), default=0
    )


def _timed_elsewhere(transaction: Transaction, identities: Collection[str]) -> list[Fence]:
    if not (node := transaction.dialect.node):
        return []
    others = transaction.rows(Fence).filter(STANDING).exclude(timed_by=node)
    chunks = transaction.chunks(list(identities))
    return [row for chunk in chunks for row in others.filter(identity__in=chunk)]


def _seems_young(row: Fence, now: datetime) -> bool:
    ttl = row.ttl_ms * MILLISECOND
    age: timedelta = now - (row.expires_at - ttl)
    return NO_TIME <= age < min(TOO_YOUNG_TO_OBSERVE, ttl / 4)


def _observed_expiries(transaction: Transaction, rows: Sequence[Fence]) -> dict[str, datetime]:
    by_key = {_key(transaction, row): row for row in rows}
    return {
        by_key[each.id].identity: from_epoch_ms(each.ends_at)
        for chunk in transaction.chunks(list(by_key))
        for each in transaction.rows(ObservedLease).filter(pk__in=chunk)
        if each.term == _term(by_key[each.id])
    }


def _observe(transaction: Transaction, rows: Sequence[Fence]) -> dict[str, datetime]:
    # Not transaction.now, which may be from before the rows were read.
    now = transaction.dialect.now_ms()
    values = sorted((_key(transaction, row), _term(row), now + row.ttl_ms) for row in rows)
    # Plain SQL, because the ORM has no conditional upsert.
    statements.change(
        transaction,
        "INSERT INTO continuity_observedlease (id, term, ends_at) "
        f"VALUES {', '.join(map(statements.placeholders, values))} ON DUPLICATE KEY UPDATE "
        "ends_at = IF(term = VALUES(term), ends_at, VALUES(ends_at)), term = VALUES(term)",
        [value for each in values for value in each],
    )
    return {row.identity: from_epoch_ms(now + row.ttl_ms) for row in rows}


def _key(transaction: Transaction, row: Fence) -> str:
    return hashlib.sha256(f"{transaction.dialect.node}/{row.identity}".encode()).hexdigest()[:32]


def _term(row: Fence) -> str:
    assert row.expires_at
    return f"{row.fence}/{row.timed_by}/{to_epoch_ms(row.expires_at)}"
