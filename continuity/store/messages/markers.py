"""Adds markers, makes them ready, reschedules them, and removes those that are not needed."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from continuity.db.rows.plain import Rows
from continuity.db.statements import placeholders
from continuity.db.transactions import Transaction
from continuity.models import Marker
from continuity.store.messages import heads
from continuity.store.waiting import notifications
from continuity.store.waiting.selects import Select, fetch_together

AT_ONCE = 500


def add(transaction: Transaction, identity: str, ready_at: int = Marker.READY) -> None:
    transaction.compiled(Marker).create(identity=identity, ready_at=ready_at)
    notifications.work_arrived(transaction)


def add_ready(transaction: Transaction, identities: Collection[str]) -> None:
    if identities:
        new = [{"identity": each, "ready_at": Marker.READY} for each in identities]
        transaction.compiled(Marker).create_many(new)
        notifications.work_arrived(transaction)


def promote(transaction: Transaction) -> bool:
    """Makes some due markers ready, under every prefix, so that no marker is read twice."""
    now = transaction.dialect.now_ms()
    due = transaction.compiled(Marker).filter(ready_at__gt=Marker.READY, ready_at__lte=now)
    if ids := _lock_unless_locked(due.order_by("ready_at")[:AT_ONCE]):
        transaction.compiled(Marker).filter(pk__in=ids).update(ready_at=Marker.READY)
        notifications.work_arrived(transaction)
    return bool(ids)


def mark_ready(transaction: Transaction, identities: Sequence[str]) -> None:
    """Too early does no harm: a claim that finds no message due reschedules the marker."""
    later = transaction.rows(Marker).filter(ready_at__gt=Marker.READY, identity__in=identities)
    if later.update(ready_at=Marker.READY):
        notifications.work_arrived(transaction)


def settle(
    transaction: Transaction, identities: Sequence[str], not_before: Mapping[str, int] = {}
) -> None:
    """Leaves each identity one marker for its next message, in place of its ready markers.

    Needs the fences' locks, and read committed. One statement reads the markers and the messages,
    so a send that it misses keeps its marker.
    """
    if not identities:
        return
    is_ready = transaction.dialect.equal_before_range_sql.format("ready_at", Marker.READY)
    rest = f"FROM continuity_marker WHERE {is_ready} AND identity IN {placeholders(identities)}"
    selects = [
        Select(["identity"], ["id"], rest, identities),
        *heads.selects(transaction, identities),
    ]
    found, *others = fetch_together(transaction, selects)
    next_messages, ready, spare = heads.read(transaction, others), defaultdict(list), []
    for identity, key in found:
        ready[identity].append(key)
    for identity, keys in ready.items():
        if (head := next_messages.get(identity)) is None:
            spare += keys
        elif head.is_due and identity not in not_before:
            spare += keys[1:]
        else:
            reschedule(transaction, identity, keys, not_before.get(identity, head.runs_at))
    transaction.discard(Marker, spare)


def lock_ready(transaction: Transaction, identity: str) -> list[int]:
    """Needs the fence's lock. Otherwise two claims could between them remove every marker."""
    ready = transaction.compiled(Marker).filter(ready_at=Marker.READY, identity=identity)
    return _lock_unless_locked(ready)


def reschedule(transaction: Transaction, identity: str, ready: list[int], until: int) -> None:
    """Replaces the ready markers by one at `until`, which then stands for all their messages."""
    markers = transaction.compiled(Marker).without_lock()
    # A locked marker does not count, because a send may be moving it to a later time.
    if not _lock_unless_locked(markers.filter(ready_at=until, identity=identity)[:1]):
        markers.filter(pk=ready[0]).update_exactly(1, ready_at=until)
        ready = ready[1:]
    transaction.discard(Marker, ready)


def _lock_unless_locked(markers: Rows) -> list[int]:
    return [key for (key,) in markers.select_for_update(skip_locked=True).values_list("pk")]
