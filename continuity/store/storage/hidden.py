"""The snapshots of a deleted record that its holder may still write again, as MobKit does.

No query of the store finds them. They keep their owner, so that no other identity takes their
session ids. The fence's `hidden_at` says that there may be some, and the lease's end removes them.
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
    """The generation of each."""
    if fence.hidden_at is None:
        return {}
    rows = _every_snapshot(transaction).filter(identity=fence.identity, hidden=True)
    return dict(rows.select_for_update().values_list("pk", "generation"))


def settle(transaction: Transaction, fence: Fence, record: Record) -> None:
    """If the record is back, shows the snapshots up to its generation. Removes all the others."""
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
    """Before a save, which begins that session anew."""
    if session_id in sessions(transaction, fence):
        _erase(transaction, [session_id])


def _erase(transaction: Transaction, session_ids: list[str]) -> None:
    _mark(transaction, session_ids, hidden=None)
    retention.erase(transaction, session_ids)
    transaction.delete_by_key(SessionOwner, session_ids)


def _mark(transaction: Transaction, session_ids: list[str], *, hidden: bool | None) -> None:
    # One at a time, so that MySQL locks no other identity's row on its way.
    for session_id in session_ids:
        _every_snapshot(transaction).filter(pk=session_id).update(hidden=hidden)


def _every_snapshot(transaction: Transaction) -> QuerySet[SessionSnapshot]:
    return QuerySet(SessionSnapshot, using=transaction.dialect.connection.alias)
