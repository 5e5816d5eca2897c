"""Finds the identities whose marker is ready and whose lease is free, without a lock."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from continuity.db import statements
from continuity.db.instants import from_epoch_ms
from continuity.db.transactions import Transaction
from continuity.fields import first_text_after
from continuity.models import Marker
from continuity.models.liveness import is_live
from continuity.store.leases import clocks
from continuity.waking.polls import DESERTED_AFTER_MS

# Markers for each query. The next query starts after the last identity that this one found.
PAGE_SIZE = 100
# Below every character that a key may have, so that nothing sorts between a key and key + this.
LOWEST = "\x01"

SELECT = f"""
    SELECT a.identity, a.markers, f.fence, f.expires_at, f.freed_at, {{now}},
        (SELECT MIN(ticket) FROM continuity_waiter w WHERE w.identity = a.identity)
    FROM (
        SELECT identity, COUNT(*) AS markers FROM (
            SELECT identity FROM continuity_marker
            WHERE {{is_ready}} AND identity >= %s {{below}}
            ORDER BY ready_at, identity LIMIT {PAGE_SIZE}
        ) page GROUP BY identity
    ) a
    LEFT JOIN continuity_fence f ON f.identity = a.identity
"""

Span = tuple[str, str | None]
"""The identities from the first up to, and not including, the second. None has no end."""


@dataclass(frozen=True)
class Candidate:
    identity: str
    has_fence: bool
    has_spare_markers: bool
    has_deserted_line: bool


def spans_of(prefixes: Iterable[str]) -> list[Span]:
    outermost: list[str] = []
    for prefix in sorted(prefixes):
        if not (outermost and prefix.startswith(outermost[-1])):
            outermost.append(prefix)
    return [(prefix, first_text_after(prefix)) for prefix in outermost]


def span_of(identity: str) -> Span:
    return identity, identity + LOWEST


def candidates(
    transaction: Transaction, spans: Sequence[Span], after: str = ""
) -> Iterator[Candidate]:
    """The identities after `after`, then the rest. Leaves out those that live waiters queue for."""
    start = after and after + LOWEST
    for low, high in spans:
        yield from _in_span(transaction, max(low, start), high)
    for low, high in spans:
        yield from _in_span(transaction, low, start if high is None else min(high, start))


def prefixes_with(transaction: Transaction, prefixes: Sequence[str]) -> list[str]:
    return [each for each in prefixes if any(candidates(transaction, spans_of([each])))]


def next_marker_ms(transaction: Transaction) -> int | None:
    """How soon the next marker is due to ring. 0 if one is due, and nobody has set it ready."""
    sql = (
        f"SELECT ready_at, {transaction.dialect.now_ms_sql} FROM continuity_marker "
        f"WHERE ready_at > {Marker.READY} ORDER BY ready_at LIMIT 1"
    )
    rows = statements.fetch(transaction, sql, [])
    return next((max(ready_at - now_ms, 0) for ready_at, now_ms in rows), None)


def _in_span(transaction: Transaction, low: str, high: str | None) -> Iterator[Candidate]:
    below, end = ("", []) if high is None else ("AND identity < %s", [high])
    is_ready = transaction.dialect.equal_before_range_sql.format("ready_at", Marker.READY)
    sql = SELECT.format(now=transaction.dialect.now_ms_sql, is_ready=is_ready, below=below)
    while high is None or low < high:
        rows = statements.fetch(transaction, sql, [low, *end])
        rows.sort(key=lambda row: row[0])
        leased = [row[0] for row in rows if row[3] is not None]
        by_our_clock = clocks.expiries_ms(transaction, leased, skip_young=True)
        for identity, markers, fence, expires_ms, freed_ms, now_ms, ticket in rows:
            expires_ms = by_our_clock.get(identity, expires_ms)
            if expires_ms and is_live(from_epoch_ms(expires_ms), from_epoch_ms(now_ms)):
                continue
            has_line = ticket is not None
            if not has_line or now_ms - (expires_ms or freed_ms or 0) >= DESERTED_AFTER_MS:
                yield Candidate(identity, fence is not None, markers > 1, has_line)
        if sum(row[1] for row in rows) < PAGE_SIZE:
            return
        low = rows[-1][0] + LOWEST
