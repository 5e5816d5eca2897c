"""Adds markers, makes them ready, reschedules them, and removes those that are not needed."""

from collections.abc import Sequence

from continuity.db.rows.plain import Rows
from continuity.db.transactions import Transaction
from continuity.models import Marker
from continuity.store.waiting import notifications

AT_ONCE = 500


def add(transaction: Transaction, identity: str, ready_at: int = Marker.READY) -> None:
    transaction.compiled(Marker).create(identity=identity, ready_at=ready_at)
    notifications.work_arrived(transaction)


def mark_due_as_ready(transaction: Transaction) -> int:
    """Covers every prefix, so that no due marker is read twice. Returns the number of markers."""
    now = transaction.dialect.now_ms()
    due = transaction.compiled(Marker).filter(ready_at__gt=Marker.READY, ready_at__lte=now)
    if ids := _lock_unless_locked(due.order_by("ready_at")[:AT_ONCE]):
        transaction.compiled(Marker).filter(pk__in=ids).update(ready_at=Marker.READY)
        notifications.work_arrived(transaction)
    return len(ids)


def mark_ready(transaction: Transaction, identities: Sequence[str]) -> None:
    """Too early does no harm: a claim that finds no message due reschedules the marker."""
    later = transaction.rows(Marker).filter(ready_at__gt=Marker.READY, identity__in=identities)
    if later.update(ready_at=Marker.READY):
        notifications.work_arrived(transaction)


def lock_ready(transaction: Transaction, identity: str) -> list[int]:
    """Needs the fence's lock. Otherwise two claims could between them remove every marker."""
    ready = transaction.compiled(Marker).filter(ready_at=Marker.READY, identity=identity)
    return _lock_unless_locked(ready)


def keep_one(transaction: Transaction, ready: list[int]) -> None:
    transaction.delete_by_key(Marker, ready[1:])


def reschedule(
    transaction: Transaction, identity: str, ready: list[int], until: int | None
) -> None:
    """Replaces the ready markers by one at `until`, or by none.

    Read `until` after locking the markers, so that it accounts for every message that added one.
    """
    markers = transaction.compiled(Marker).without_lock()
    at_that_time = markers.filter(ready_at=until, identity=identity)[:1]
    if until is not None and not at_that_time.values_list("pk"):
        markers.filter(pk=ready[0]).update(ready_at=until)
        ready = ready[1:]
    transaction.delete_by_key(Marker, ready)


def _lock_unless_locked(markers: Rows) -> list[int]:
    return [key for (key,) in markers.select_for_update(skip_locked=True).values_list("pk")]
