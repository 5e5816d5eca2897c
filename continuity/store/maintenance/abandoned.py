"""Removing hidden snapshots whose holder has died, so that no release will remove them."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from django.db.models import Q

from continuity.db.transactions import Database, Transaction
from continuity.fields import DatabaseNow
from continuity.models import Fence
from continuity.models.liveness import STANDING, abandoned_at
from continuity.store import listing
from continuity.store.leases import fences
from continuity.store.storage import hidden

# How long hidden snapshots stay under an outside provider's token, whose lease is not in the store.
WITHOUT_A_LEASE = timedelta(minutes=5)


def remove_hidden(database: Database, identities: Q | None = None) -> Iterator[str]:
    """Yields each identity whose hidden snapshots were removed. Skips locked identities."""
    unheld = ~STANDING | abandoned_at(DatabaseNow())
    rows = Fence.objects.filter(identities or Q(), unheld, hidden_at__isnull=False)
    for (identity,) in listing.in_pages(database, rows, "pk"):
        if database.write(partial(_remove_unless_held, identity)):
            yield identity


def _remove_unless_held(identity: str, transaction: Transaction) -> bool:
    fence = fences.try_lock(transaction, [identity], [identity]).get(identity)
    if fence is None or fence.hidden_at is None or fences.live_lease(transaction, fence):
        return False
    if not fence.ever_leased and transaction.now - fence.hidden_at < WITHOUT_A_LEASE:
        return False
    hidden.remove(transaction, [fence])
    return True
