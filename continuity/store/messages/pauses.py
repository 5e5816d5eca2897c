"""Pauses and resumes prefixes."""

from datetime import datetime, timedelta

from continuity.db.instants import to_epoch_ms
from continuity.db.transactions import Transaction
from continuity.models import PausedPrefix


def extend(transaction: Transaction, prefix: str, duration_ms: int) -> None:
    """Pauses the prefix for at least that long. Take several prefixes in sorted order."""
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
