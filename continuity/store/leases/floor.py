"""Raising the floor while others write."""

from django.db.models import F

from continuity.conf import config
from continuity.db import barrier
from continuity.db.transactions import Database, Transaction
from continuity.errors import Unavailable
from continuity.models import Fence, Floor
from continuity.store.leases import fences


def raise_past(database: Database, last_stale_token: int) -> None:
    database.write(lambda transaction: _raise_floor_and_fences(transaction, last_stale_token))
    # A write that is creating its fence may have read the old floor, and the update missed its row.
    if not barrier.wait_for_hidden_inserts(database, Fence._meta.db_table, config().lock_timeout):
        raise Unavailable("A write that began below the new floor is still open. Try again.")
    database.write(_lift_new_fences)


def _raise_floor_and_fences(transaction: Transaction, last_stale_token: int) -> None:
    lowest = last_stale_token + 1
    own = transaction.rows(Fence).filter(fence__gt=fences.floor(transaction), fence__lte=lowest)
    own.update(before_floor=F("fence"))
    transaction.dialect.insert_missing(Floor, ["id", "fence"], [[Floor.ONLY_ROW, lowest]])
    transaction.rows(Floor).filter(fence__lt=lowest).update(fence=lowest)
    transaction.rows(Fence).filter(fence__lt=lowest).update(fence=lowest, **fences.NO_LEASE)


def _lift_new_fences(transaction: Transaction) -> None:
    lowest = fences.floor(transaction)
    low = transaction.rows(Fence).filter(fence__lt=lowest)
    # On MySQL a locking read waits for a row that is being inserted, and an update does not.
    if list(low.select_for_update().values_list("pk")):
        # In this order, because MySQL lets an assignment see the earlier assignments.
        low.update(before_floor=F("fence"), fence=lowest, **fences.NO_LEASE)
