"""The work that falls due by the passing of time: timers, retries, ticks and overdue stops."""

from continuity.db.transactions import Transaction
from continuity.models import Marker
from continuity.store.messages import markers, stops, ticks
from continuity.store.waiting.selects import Select

# Not MIN(), for which SQLite reads the whole index once the query is part of a union.
_NEXT_TIMES = " UNION ALL ".join(
    f"SELECT due FROM (SELECT {column} AS due FROM {table} ORDER BY {column} LIMIT 1) earliest"
    for column, table in (
        ("ready_at", f"continuity_marker WHERE ready_at > {Marker.READY}"),
        ("stop_at", "continuity_pendingstop WHERE stop_at IS NOT NULL"),
        ("fire_at", "continuity_cronschedule"),
    )
)


def select_next(transaction: Transaction) -> Select:
    """The milliseconds until the next of each kind is due."""
    return Select([], [f"m.due - {transaction.dialect.now_ms_sql}"], f"FROM ({_NEXT_TIMES}) m")


def do_some(transaction: Transaction) -> bool:
    """Does some of what select_next() has found due. False if all of that is locked."""
    chores = stops.finish_overdue, markers.promote, ticks.send_due
    return any([each(transaction) for each in chores])  # noqa: C419
