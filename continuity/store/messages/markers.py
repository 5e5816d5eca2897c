"""Adding markers, setting them ready, and removing those that are no longer needed."""

from collections.abc import Sequence

from continuity.db import statements
from continuity.db.transactions import Transaction
from continuity.models import Marker
from continuity.store.waiting import notifications
from continuity.waking.polls import WORK

AT_ONCE = 500
OF_IDENTITY = "SELECT id FROM continuity_marker WHERE ready_at = %s AND identity = %s"


def add(transaction: Transaction, identity: str, ready_at: int = Marker.READY) -> None:
    statements.insert(transaction, Marker, ["identity", "ready_at"], [[identity, ready_at]])
    notifications.tell_watchers(transaction, WORK)


def mark_due_as_ready(transaction: Transaction) -> int:
    """Sets due markers ready for every prefix, so that none is read twice. Returns how many."""
    due = (
        f"SELECT id FROM continuity_marker WHERE ready_at > {Marker.READY} AND ready_at <= "
        f"{transaction.dialect.now_ms()} ORDER BY ready_at LIMIT {AT_ONCE}"
    )
    if ids := _lock(transaction, due):
        _move(transaction, ids, Marker.READY)
        notifications.tell_watchers(transaction, WORK)
    return len(ids)


def mark_ready(transaction: Transaction, identities: Sequence[str]) -> None:
    """Early does no harm: a claim that finds nothing due moves the marker back."""
    later = transaction.rows(Marker).filter(ready_at__gt=Marker.READY, identity__in=identities)
    if later.update(ready_at=Marker.READY):
        notifications.tell_watchers(transaction, WORK)


def lock_ready(transaction: Transaction, identity: str) -> list[int]:
    """Needs the fence's lock. Otherwise two claims could between them remove every marker."""
    return _lock(transaction, OF_IDENTITY, Marker.READY, identity)


def keep_one(transaction: Transaction, ready: list[int]) -> None:
    transaction.delete_by_key(Marker, ready[1:])


def reschedule(
    transaction: Transaction, identity: str, ready: list[int], until: int | None
) -> None:
    """Replaces the ready markers by one at `until`, or by none.

    Read `until` after locking the markers, so that it accounts for every message that added one.
    """
    if until is not None and not statements.fetch(
        transaction, f"{OF_IDENTITY} LIMIT 1", [until, identity]
    ):
        _move(transaction, ready[:1], until)
        ready = ready[1:]
    transaction.delete_by_key(Marker, ready)


def _lock(transaction: Transaction, select: str, *params: object) -> list[int]:
    sql = f"{select} {statements.locking(transaction, skip_locked=True)}"
    return [key for (key,) in statements.fetch(transaction, sql, params)]


def _move(transaction: Transaction, ids: list[int], ready_at: int) -> None:
    transaction.rows(Marker).filter(pk__in=ids).update(ready_at=ready_at)
