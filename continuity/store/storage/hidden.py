"""Snapshots that stay hidden after a delete, because MobKit may undo it by upserting the record.

The store's queries do not find hidden snapshots. Their SessionOwner rows stay, so that no other
identity takes their session ids. The fence's `hidden_at` is set while an identity may have hidden
snapshots, and they are removed when its lease ends.
"""

from collections.abc import Iterable

from django.db.models import QuerySet

from continuity.db.transactions import Transaction
from continuity.models import Fence, SessionOwner, SessionSnapshot
from continuity.store.storage import retention
from continuity.types import Record


def hide(transaction: Transaction, fence: Fence, session_ids: list[str]) -> None:
    if session_ids:
        _mark(transaction, session_ids, hidden=True)
        transaction.rows(Fence).filter(pk=fence.identity).update(hidden_at=transaction.now)


def sessions(transaction: Transaction, fence: Fence) -> dict[str, int]:
    """The generation of each hidden session, by session id."""
    if fence.hidden_at is None:
        return {}
    rows = _every_snapshot(transaction).filter(identity=fence.identity, hidden=True)
    return dict(rows.select_for_update().values_list("pk", "generation"))


def settle(transaction: Transaction, fence: Fence, record: Record) -> None:
    """Unhides the snapshots up to the record's generation, if it binds one of them.

    All other hidden snapshots are removed.
    """
    found = sessions(transaction, fence)
    earlier = [each for each, generation in found.items() if generation <= record.generation]
    if record.session_id in earlier:
        _mark(transaction, earlier, hidden=None)
    remove(transaction, [fence])


def remove(transaction: Transaction, locked: Iterable[Fence]) -> None:
    for fence in locked:
        if fence.hidden_at is not None:
            _erase(transaction, list(sessions(transaction, fence)))
            transaction.rows(Fence).filter(pk=fence.identity).update(hidden_at=None)
            fence.hidden_at = None


def remove_session(transaction: Transaction, fence: Fence, session_id: str) -> None:
    """Call this before a save, which starts a hidden session afresh."""
    if session_id in sessions(transaction, fence):
        _erase(transaction, [session_id])


def _erase(transaction: Transaction, session_ids: list[str]) -> None:
    _mark(transaction, session_ids, hidden=None)
    retention.erase(transaction, session_ids)
    transaction.delete_by_key(SessionOwner, session_ids)


def _mark(transaction: Transaction, session_ids: list[str], *, hidden: bool | None) -> None:
    # One at a time, because MySQL might lock other identities' rows while it scans.
    for session_id in session_ids:
        _every_snapshot(transaction).filter(pk=session_id).update(hidden=hidden)


def _every_snapshot(transaction: Transaction) -> QuerySet[SessionSnapshot]:
    return QuerySet(SessionSnapshot, using=transaction.dialect.connection.alias)
