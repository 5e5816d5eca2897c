"""Finds the identities whose marker is ready and whose lease is free, without a lock."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from continuity.db.instants import from_epoch_ms
from continuity.db.transactions import Transaction
from continuity.fields import first_text_after
from continuity.models import Marker
from continuity.models.liveness import is_live
from continuity.store.leases import clocks
from continuity.store.waiting import expiry
from continuity.store.waiting.selects import Row, Select

# Markers for each span in a query. The span's next page starts after the page's last identity.
PAGE_SIZE = 100
# Below every character that a key may have, so that nothing sorts between a key and key + this.
LOWEST = "\x01"

Span = tuple[str, str | None]
"""The identities from the first up to, and not including, the second. None has no end."""


@dataclass(frozen=True)
class Candidate:
    identity: str
    has_fence: bool
    has_spare_markers: bool
    has_expired_waiters: bool


def spans_of(prefixes: Iterable[str]) -> list[Span]:
    outermost: list[str] = []
    for prefix in sorted(prefixes):
        if not (outermost and prefix.startswith(outermost[-1])):
            outermost.append(prefix)
    return list(map(span_under, outermost))


def span_under(prefix: str) -> Span:
    return prefix, first_text_after(prefix)


def span_of(identity: str) -> Span:
    return identity, identity + LOWEST


def candidates(
    transaction: Transaction, spans: Sequence[Span], after: str = ""
) -> Iterator[Candidate]:
    """The identities after `after`, then the rest. Leaves out identities with live waiters."""
    start = after and after + LOWEST
    for low, high in spans:
        yield from _in_span(transaction, max(low, start), high)
    for low, high in spans:
        yield from _in_span(transaction, low, start if high is None else min(high, start))


def next_marker_ms(transaction: Transaction) -> int | None:
    """How soon the next marker is due. 0 if a marker is due, and no claim has set it ready."""
    return next((max(ms, 0) for (ms,) in select_next_marker(transaction).fetch(transaction)), None)


def select_next_marker(transaction: Transaction) -> Select:
    first = f"WHERE ready_at > {Marker.READY} ORDER BY ready_at LIMIT 1"
    rest = f"FROM (SELECT ready_at FROM continuity_marker {first}) m"
    return Select([], [f"m.ready_at - {transaction.dialect.now_ms_sql}"], rest)


def select_pages(transaction: Transaction, spans: Sequence[Span]) -> Select:
    """The first page of ready markers in each span, with their identities' leases and queues."""
    is_ready = transaction.dialect.equal_before_range_sql.format("ready_at", Marker.READY)
    pages = " UNION ALL ".join(
        f"SELECT {number} AS span, identity, COUNT(*) AS markers FROM ("
        f"SELECT identity FROM continuity_marker WHERE {is_ready} AND identity >= %s "
        f"{'' if high is None else 'AND identity < %s'} "
        f"ORDER BY ready_at, identity LIMIT {PAGE_SIZE}) page GROUP BY identity"
        for number, (_, high) in enumerate(spans)
    )
    queue = [expiry.first_ticket(transaction, "p.identity", live=live) for live in (False, True)]
    return Select(
        ["p.identity"],
        ["p.span", "p.markers", "f.fence", "f.expires_at", transaction.dialect.now_ms_sql, *queue],
        f"FROM ({pages}) p LEFT JOIN continuity_fence f ON f.identity = p.identity",
        [bound for span in spans for bound in span if bound is not None],
    )


def read_pages(
    transaction: Transaction, spans: Sequence[Span], rows: Sequence[Row]
) -> list[tuple[list[Candidate], Span | None]]:
    """For each span, the candidates in its page, and the rest of the span if the page was full."""
    leased = [identity for identity, _, _, _, expires_ms, *_ in rows if expires_ms is not None]
    by_our_clock = clocks.expiries_ms(transaction, leased, skip_young=True)
    found: list[list[Candidate]] = [[] for _ in spans]
    sizes: defaultdict[int, int] = defaultdict(int)
    rest: dict[int, Span] = {}
    queued_for = []
    for identity, span, markers, fence, expires_ms, now_ms, first, first_live in sorted(rows):
        sizes[span] += markers
        if sizes[span] == PAGE_SIZE:
            rest[span] = identity + LOWEST, spans[span][1]
        expires_ms = by_our_clock.get(identity, expires_ms)
        if expires_ms and is_live(from_epoch_ms(expires_ms), from_epoch_ms(now_ms)):
            continue
        if first_live is None:
            found[span].append(Candidate(identity, fence is not None, markers > 1, bool(first)))
        else:
            queued_for.append(identity)
    expiry.observe(transaction, queued_for)
    return [(each, rest.get(number)) for number, each in enumerate(found)]


def _in_span(transaction: Transaction, low: str, high: str | None) -> Iterator[Candidate]:
    span: Span | None = low, high
    while span and (high is None or span[0] < high):
        rows = select_pages(transaction, [span]).fetch(transaction)
        [(found, span)] = read_pages(transaction, [span], rows)
        yield from found
