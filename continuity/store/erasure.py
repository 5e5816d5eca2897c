"""Removing all that an identity has, for erase(), pruning and the admin's Delete."""

from continuity.db.transactions import Transaction
from continuity.models import Fence
from continuity.store import records
from continuity.store.messages import removal


def remove_contents(transaction: Transaction, fence: Fence) -> None:
    """Its record, snapshots, adapters' rows and messages. `fence` is locked, and already raised."""
    if not records.delete(transaction, fence.identity, fence.fence):
        records.note_deletion(transaction, fence, fence.fence, None, 0)
    removal.erase(transaction, fence.identity)
