"""Finds the identities whose marker is ready and whose lease is free, without a lock."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from typing import Any

from continuity.db.statements import placeholders
from continuity.db.transactions import Transaction
from continuity.models import Marker
from continuity.store.leases import clocks
from continuity.store.messages import spans
from continuity.store.messages.spans import END, LOWEST, Span
from continuity.store.waiting import expiry
from continuity.store.waiting.selects import Row, Select, chunked, fetch_together

# In markers. A page of running turns is followed by a larger one, which takes fewer queries.
SMALLEST_PAGE, LARGEST_PAGE, GROWTH = 32, 2048, 8

Read = Callable[[Callable[[Transaction], Any]], Any]
"""Runs a read on the database."""


@dataclass(frozen=True)
class Candidate:
    identity: str
    has_fence: bool
    has_expired_waiters: bool


def _select_pages(transaction: Transaction, wanted: Sequence[Span], size: int) -> Select:
    """The first `size` ready markers in each span, as a row for each identity that is free.

    A full page's last identity has a row in any case, which says where the page ends.
    """
    dialect = transaction.dialect
    is_ready = dialect.equal_before_range_sql.format("ready_at", Marker.READY)
    pages = " UNION ALL ".join(
        f"SELECT {number} AS span, identity, SUM(COUNT(*)) OVER (ORDER BY identity) AS markers, "
        "COUNT(*) OVER (ORDER BY identity) AS identities FROM ("
        f"SELECT identity FROM continuity_marker WHERE {is_ready} AND identity >= %s "
        f"{'' if high == END else 'AND identity < %s'} "
        f"ORDER BY ready_at, identity LIMIT {size}) page GROUP BY identity"
        for number, (_, high) in enumerate(wanted)
    )
    rest = f"FROM ({pages}) p LEFT JOIN continuity_fence f ON f.identity = p.identity"
    # On Galera, an expiry may be by another node's clock.
    if not dialect.has_several_primaries:
        rest += f" WHERE p.markers = {size} OR COALESCE(f.expires_at, 0) <= {dialect.now_ms_sql}"
    busy_if_last = f"CASE WHEN p.markers = {size} THEN p.identities END"
    ticket = "(SELECT MIN(w.ticket) FROM continuity_waiter w WHERE w.identity = p.identity)"
    return Select(
        ["p.identity"],
        ["p.span", busy_if_last, "f.fence", "f.expires_at", dialect.now_ms_sql, ticket],
        rest,
        [bound for span in wanted for bound in span if bound != END],
    )


class ReadyIdentities:
    """Reads pages of markers as they are needed."""

    def __init__(self, read: Read, page_size: int = 0) -> None:
        self._page_size = self._next_page_size = max(page_size, SMALLEST_PAGE)
        self._read = read
        self._candidates: dict[str, Candidate] = {}
        self._removed: set[str] = set()
        self._in_order: list[str] = []
        self._known: list[Span] = []
        """The spans whose candidates have all been read."""

    def selects(self, transaction: Transaction, wanted: Sequence[Span]) -> list[Select]:
        """For the next page of each span. They can be parts of the caller's own query."""
        return [_select_pages(transaction, some, self._next_page_size) for some in chunked(wanted)]

    def add_pages(
        self, transaction: Transaction, wanted: Sequence[Span], results: Sequence[list[Row]]
    ) -> None:
        pages = zip(chunked(wanted), results, strict=True)
        busy = max((self._add(transaction, some, rows) for some, rows in pages), default=0)
        self._next_page_size = min(max(GROWTH * busy, self._page_size), LARGEST_PAGE)

    def first(self, low: str, high: str) -> Candidate | None:
        while isinstance(found := self._first_or_unread(low, high), tuple):
            self._read(partial(self._read_pages, [found]))
        return found

    def read_firsts(self, wanted: Sequence[Span]) -> None:
        """Reads what first() would for each span, but the pages of all the spans together."""
        while wanted := [s for s in starmap(self._first_or_unread, wanted) if isinstance(s, tuple)]:
            self._read(partial(self._read_pages, wanted))

    def remove(self, identity: str) -> None:
        self._removed.add(identity)
        del self._candidates[identity]
        self._in_order.remove(identity)

    def _first_or_unread(self, low: str, high: str) -> Candidate | Span | None:
        """The first candidate, or else the part of the span that has to be read to find it."""
        at = bisect_right(self._known, (low, END + LOWEST))
        known_until = max(self._known[at - 1][1], low) if at else low
        at = bisect_left(self._in_order, low)
        if at < len(self._in_order) and self._in_order[at] < min(known_until, high):
            return self._candidates[self._in_order[at]]
        return (known_until, high) if known_until < high else None

    def _read_pages(self, wanted: Sequence[Span], transaction: Transaction) -> None:
        results = fetch_together(transaction, self.selects(transaction, wanted))
        self.add_pages(transaction, wanted, results)

    def _add(self, transaction: Transaction, wanted: Sequence[Span], rows: Sequence[Row]) -> int:
        """Returns how many identities were busy in the busiest of the pages that were full."""
        leased = [identity for identity, _, _, _, expires_ms, *_ in rows if expires_ms is not None]
        by_our_clock = clocks.expiries_ms(transaction, leased, skip_young=True)
        known, found, busy = list(wanted), {}, Counter[int]()
        for identity, span, identities, fence, expires_ms, now_ms, ticket in rows:
            if identities:
                known[span] = wanted[span][0], identity + LOWEST
                busy[span] += identities
            if by_our_clock.get(identity, expires_ms or 0) <= now_ms:
                found[identity] = Candidate(identity, fence is not None, ticket is not None)
                busy[span] -= 1
        queued_for = [identity for identity, each in found.items() if each.has_expired_waiters]
        for identity in _kept_for_waiters(transaction, queued_for):
            del found[identity]
        self._candidates |= {key: each for key, each in found.items() if key not in self._removed}
        self._in_order = sorted(self._candidates)
        self._known = spans.merged([*self._known, *known])
        return max(busy.values(), default=0)


def _kept_for_waiters(transaction: Transaction, identities: Sequence[str]) -> list[str]:
    is_live = expiry.is_live(transaction) if identities else ""
    queues = f"FROM {expiry.WAITERS} WHERE w.identity"
    selects = [
        Select(["w.identity"], [], f"{queues} IN {placeholders(some)} AND {is_live}", some)
        for some in chunked(identities)
    ]
    kept = sorted({each for rows in fetch_together(transaction, selects) for (each,) in rows})
    expiry.observe(transaction, kept)
    return kept
