"""Reads under which prefixes a claim may find a message, for idle workers."""

from collections.abc import Sequence

from continuity.db.transactions import Transaction
from continuity.protocol import validation
from continuity.protocol.access import Level
from continuity.store.context import Context
from continuity.store.messages import work
from continuity.store.waiting.notifications import WORK_TOPIC
from continuity.store.waiting.readers import Reader, Reading
from continuity.store.waiting.selects import Row, Select
from continuity.waking.subscriptions import WORK

CLAIMABLE = Reading("claimable")


class WorkReader(Reader):
    kind = WORK
    level = Level.WRITE

    def validate(self, key: str) -> None:
        validation.prefix(key, "prefix")

    def selects(self, transaction: Transaction, keys: Sequence[str]) -> list[Select]:
        pages = work.select_pages(transaction, list(map(work.span_under, keys)))
        return [pages, work.select_next_marker(transaction)]

    def read(
        self, transaction: Transaction, keys: Sequence[str], results: Sequence[list[Row]]
    ) -> dict[str, Reading]:
        rows, next_marker = results
        next_marker_ms = next_marker[0][0] if next_marker else None
        if next_marker_ms is not None and next_marker_ms <= 0:
            # Only a claim finds out whose marker is due.
            return dict.fromkeys(keys, CLAIMABLE)
        readings = dict.fromkeys(keys, Reading(poll_again_ms=next_marker_ms))
        spans = {prefix: work.span_under(prefix) for prefix in keys}
        while True:
            pages = zip(spans, work.read_pages(transaction, [*spans.values()], rows), strict=True)
            spans = {}
            for prefix, (candidates, rest) in pages:
                if candidates:
                    readings[prefix] = CLAIMABLE
                elif rest:
                    spans[prefix] = rest
            if not spans:
                return readings
            # These prefixes had a full page of busy identities. One query reads all their next.
            rows = work.select_pages(transaction, [*spans.values()]).fetch(transaction)

    def permitted(self, context: Context, keys: Sequence[str]) -> dict[str, list[str]]:
        """A worker may have prefixes outside its grants, as long as a claim would be allowed."""
        narrowed = {prefix: context.access.narrow(self.level, prefix) for prefix in keys}
        return narrowed if any(narrowed.values()) else {}

    def topic(self, key: str) -> str:
        return WORK_TOPIC
