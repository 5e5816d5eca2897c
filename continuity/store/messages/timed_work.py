"""The work that falls due by the passing of time: timers, retries, ticks and overdue stops."""

from continuity.db.transactions import Transaction
from continuity.models import Marker
from continuity.store.messages import markers, stops, ticks
from continuity.store.waiting.selects import Select

_NEXT_MARKER = f"WHERE ready_at > {Marker.READY} ORDER BY ready_at LIMIT 1"
_NEXT_TIMES = f"""
    SELECT ready_at FROM (SELECT ready_at FROM continuity_marker {_NEXT_MARKER}) later
    UNION ALL SELECT MIN(stop_at) FROM continuity_pendingstop
    UNION ALL SELECT MIN(fire_at) FROM continuity_cronschedule
"""


def select_next(transaction: Transaction) -> Select:
    """The milliseconds until the next of each kind is due."""
    rest = f"FROM ({_NEXT_TIMES}) m WHERE m.ready_at IS NOT NULL"
    return Select([], [f"m.ready_at - {transaction.dialect.now_ms_sql}"], rest)


def do_some(transaction: Transaction) -> bool:
    """Does some of what select_next() has found due. False if all of that is locked."""
    chores = stops.finish_overdue, markers.promote, ticks.send_due
    return any([each(transaction) for each in chores])  # noqa: C419
