"""Adding alarms, setting them ringing, and removing those that are no longer needed."""

from collections.abc import Sequence

from continuity.db import statements
from continuity.db.transactions import Transaction
from continuity.models import Alarm
from continuity.store.waiting import notifications
from continuity.waking.polls import WORK

AT_ONCE = 500
OF_IDENTITY = "SELECT id FROM continuity_alarm WHERE rings_at = %s AND identity = %s"


def add(transaction: Transaction, identity: str, rings_at: int = Alarm.RINGING) -> None:
    statements.insert(transaction, Alarm, ["identity", "rings_at"], [[identity, rings_at]])
    notifications.tell_watchers(transaction, WORK)


def ring_the_due(transaction: Transaction) -> int:
    """Sets due alarms ringing for every prefix, so that none is read twice. Returns how many."""
    due = (
        f"SELECT id FROM continuity_alarm WHERE rings_at > {Alarm.RINGING} AND rings_at <= "
        f"{transaction.dialect.now_ms()} ORDER BY rings_at LIMIT {AT_ONCE}"
    )
    if ids := _lock(transaction, due):
        _move(transaction, ids, Alarm.RINGING)
        notifications.tell_watchers(transaction, WORK)
    return len(ids)


def ring_now(transaction: Transaction, identities: Sequence[str]) -> None:
    """Early does no harm: a claim that finds nothing due moves the alarm back."""
    later = transaction.rows(Alarm).filter(rings_at__gt=Alarm.RINGING, identity__in=identities)
    if later.update(rings_at=Alarm.RINGING):
        notifications.tell_watchers(transaction, WORK)


def lock_ringing(transaction: Transaction, identity: str) -> list[int]:
    """Needs the fence's lock. Otherwise two claims could between them remove every alarm."""
    return _lock(transaction, OF_IDENTITY, Alarm.RINGING, identity)


def keep_one(transaction: Transaction, ringing: list[int]) -> None:
    transaction.delete_by_key(Alarm, ringing[1:])


def put_off(transaction: Transaction, identity: str, ringing: list[int], until: int | None) -> None:
    """Replaces the ringing alarms by one at `until`, or by none.

    Read `until` after locking the alarms, so that it accounts for every message that added one.
    """
    if until is not None and not statements.fetch(
        transaction, f"{OF_IDENTITY} LIMIT 1", [until, identity]
    ):
        _move(transaction, ringing[:1], until)
        ringing = ringing[1:]
    transaction.delete_by_key(Alarm, ringing)


def _lock(transaction: Transaction, select: str, *params: object) -> list[int]:
    sql = f"{select} {statements.locking(transaction, skip_locked=True)}"
    return [key for (key,) in statements.fetch(transaction, sql, params)]


def _move(transaction: Transaction, ids: list[int], rings_at: int) -> None:
    transaction.rows(Alarm).filter(pk__in=ids).update(rings_at=rings_at)
