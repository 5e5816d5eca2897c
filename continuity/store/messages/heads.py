"""Finds which message is next for each of many identities, in one query that reads no backlog."""

from collections.abc import Sequence
from typing import NamedTuple

from continuity.db.instants import from_epoch_ms
from continuity.db.statements import placeholders
from continuity.db.transactions import Transaction
from continuity.store.messages.rows import BEGUN, IMMEDIATE, TIMER
from continuity.store.waiting.selects import Row, Select

# Selects an identity's first message in the order of the index, and its first timer.
_FIRST = """
    FROM continuity_fence f JOIN continuity_inboxmessage m ON m.id = (
        SELECT n.id FROM continuity_inboxmessage n WHERE {among}
        ORDER BY n.identity, n.lane, n.due_at, n.number LIMIT 1
    ) WHERE f.identity IN {identities}
"""


class Head(NamedTuple):
    id: str
    lane: int
    runs_at: int
    """In milliseconds since 1970: when the message may run. 0 without a delay or a retry."""
    is_due: bool


def selects(transaction: Transaction, identities: Sequence[str]) -> list[Select]:
    """The identities have to have fences. Give the rows to read()."""
    integers = ["m.lane", "m.due_at", "m.number", "m.retry_at", transaction.dialect.now_ms_sql]
    is_own = transaction.dialect.equal_before_order_sql.format("n.identity", "f.identity")
    return [
        Select(
            ["m.identity", "m.id"],
            integers,
            _FIRST.format(among=among, identities=placeholders(identities)),
            identities,
        )
        for among in (is_own, f"n.identity = f.identity AND n.lane = {TIMER}")
    ]


def read(transaction: Transaction, results: Sequence[list[Row]]) -> dict[str, Head]:
    """The message that runs next, even if its time has not come. Idle identities are left out."""
    ranked = []
    for identity, key, lane, due_at, number, retry_at, now_ms in (r for rs in results for r in rs):
        transaction.note_time(from_epoch_ms(now_ms))
        if lane in (BEGUN, IMMEDIATE, TIMER):
            runs_at = due_at if lane == TIMER else retry_at or 0
            head = Head(key, lane, runs_at, runs_at <= now_ms)
            ranked.append((lane != BEGUN, not head.is_due, due_at, number, identity, head))
    return {identity: head for *_, identity, head in sorted(ranked, reverse=True)}
