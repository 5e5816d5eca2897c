"""Pauses and resumes prefixes. None of these locks a fence."""

from datetime import datetime, timedelta

from django.db.models import QuerySet

from continuity.concurrency.logs import logger
from continuity.db.instants import EPOCH, to_epoch_ms
from continuity.db.transactions import Transaction
from continuity.errors import TooLarge
from continuity.models import PausedPrefix
from continuity.models.prefixes import paused_at
from continuity.protocol.access import Access, Level
from continuity.protocol.pauses import ListPauses, PausePrefix, ResumePrefix
from continuity.store.context import Context
from continuity.store.dispatch import perform
from continuity.store.waiting import notifications
from continuity.types import PauseInfo

# Every claim reads all live pauses.
MAX_PAUSES = 1000
# Of those, how many are kept for callers who may write to every identity.
RESERVED_PAUSES = 100


@perform.register
def _pause(asked: PausePrefix, context: Context) -> None:
    context.database.write(lambda transaction: pause(transaction, asked, context.access))


@perform.register
def _resume(asked: ResumePrefix, context: Context) -> bool:
    return context.database.write(lambda transaction: resume(transaction, asked.prefix))


@perform.register
def _list(asked: ListPauses, context: Context) -> list[PauseInfo]:
    found = context.database.read(lambda txn: list(_live(txn).order_by("pk")))
    visible = (row for row in found if context.access.narrow(Level.READ, row.prefix))
    return [PauseInfo(row.prefix, row.until) for row in visible]


def pause(transaction: Transaction, asked: PausePrefix, access: Access) -> None:
    if not _has_room(transaction, asked.prefix, access):
        limit = _limit_for(access)
        detail = f"{limit} prefixes are paused already. Resume some, or pause a whole grant."
        raise TooLarge(detail, limit=limit)
    until = None
    if asked.duration_ms is not None:
        until = transaction.now + timedelta(milliseconds=asked.duration_ms)
        # The pause may now end sooner than the idle workers expect.
        notifications.work_arrived(transaction)
    features = transaction.dialect.connection.features
    transaction.rows(PausedPrefix).bulk_create(
        [PausedPrefix(prefix=asked.prefix, until=until)],
        update_conflicts=True,
        update_fields=["until"],
        unique_fields=["prefix"] if features.supports_update_conflicts_with_target else None,
    )
    remove_ended(transaction)


def resume(transaction: Transaction, prefix: str) -> bool:
    row = transaction.rows(PausedPrefix).select_for_update().filter(pk=prefix).first()
    if row is None:
        return False
    transaction.delete_by_key(PausedPrefix, [row.prefix])
    notifications.work_arrived(transaction)
    return row.until is None or row.until > transaction.now


def lock(transaction: Transaction, prefix: str) -> PauseInfo | None:
    """Returns the live pause, if there is one. A prefix without a row gets one that has ended."""
    until = _lock_or_create(transaction, prefix, EPOCH)
    return PauseInfo(prefix, until) if until is None or until > transaction.now else None


def extend(transaction: Transaction, prefix: str, duration_ms: int, access: Access) -> None:
    """Pauses the prefix for at least that long. Take several prefixes in sorted order."""
    if not _has_room(transaction, prefix, access):
        logger.warning("RetryLater could not pause %r: too many prefixes are paused.", prefix)
        return
    until = transaction.now + timedelta(milliseconds=duration_ms)
    if (before := _lock_or_create(transaction, prefix, until)) is not None and before < until:
        transaction.rows(PausedPrefix).filter(pk=prefix).update(until=until)


def _lock_or_create(
    transaction: Transaction, prefix: str, until: datetime | None
) -> datetime | None:
    """Returns the row's `until`, which is the given one if the row is new."""
    row = transaction.compiled(PausedPrefix).filter(pk=prefix).select_for_update()
    values = prefix, None if until is None else to_epoch_ms(until)
    while True:
        transaction.dialect.insert_missing(PausedPrefix, ["prefix", "until"], [values])
        # On PostgreSQL, an insert that finds the row does not lock it, so it may be gone by now.
        if found := row.values_list("until"):
            stored: datetime | None = found[0][0]
            return stored


def _has_room(transaction: Transaction, prefix: str, access: Access) -> bool:
    """Whatever others have paused, a caller can pause the whole of each of its grants.

    Calls at the same moment do not see each other's rows, so each of them may take the last place.
    """
    live = _live(transaction)
    return (
        prefix in access.prefixes(Level.WRITE)
        or live.count() < _limit_for(access)
        or live.filter(pk=prefix).exists()
    )


def _limit_for(access: Access) -> int:
    return MAX_PAUSES if access.has(Level.WRITE, "") else MAX_PAUSES - RESERVED_PAUSES


def remove_ended(transaction: Transaction) -> None:
    ended = transaction.rows(PausedPrefix).filter(until__lte=transaction.now)
    # Read without a lock first: at repeatable read, MySQL keeps a lock on each row that it scans.
    for some in transaction.chunks(list(ended.values_list("pk", flat=True))):
        still_ended = transaction.compiled(PausedPrefix).filter(
            pk__in=some, until__lte=transaction.now
        )
        locked = still_ended.select_for_update(skip_locked=True).values_list("pk")
        transaction.delete_by_key(PausedPrefix, [prefix for (prefix,) in locked])


def _live(transaction: Transaction) -> QuerySet[PausedPrefix]:
    return transaction.rows(PausedPrefix).filter(paused_at(transaction.now))
