"""How the handler of an adapter's operation reads, and writes behind the fence."""

from collections.abc import Callable

from django.core.exceptions import ImproperlyConfigured

from continuity.db.transactions import Transaction
from continuity.protocol.access import Level
from continuity.protocol.operations import Result
from continuity.store.adapters.rows import IdentityRows, PrefixRows
from continuity.store.context import Context
from continuity.store.leases import fences, refusals
from continuity.store.sessions import late_copies


def read(context: Context, identity: str, use: Callable[[IdentityRows], Result]) -> Result:
    """All statements see the same commits, so a deletion meanwhile cannot look like damage."""
    return context.database.read(lambda txn: use(IdentityRows(txn, identity)), at_one_moment=True)


def search(context: Context, prefix: str, use: Callable[[PrefixRows], Result]) -> Result:
    """Among the identities with that prefix that the caller may read."""
    readable = context.access.narrow(Level.READ, prefix)
    return context.database.read(lambda txn: use(PrefixRows(txn, readable)))


def write(
    context: Context,
    identity: str,
    fencing_token: int | None,
    change: Callable[[IdentityRows], Result],
    also_reading: str | None = None,
) -> Result:
    """`also_reading` is another identity, which is locked so that it cannot change meanwhile."""

    def fenced(transaction: Transaction) -> Result:
        if also_reading:
            fences.lock_all(transaction, {identity, also_reading})
        fence = fences.admit(transaction, identity, fencing_token, notes_write=False)
        late_copies.check(identity, context.request_id, fence.deleted_request)
        late_copies.note_write(transaction, fence, context.request_id)
        return change(IdentityRows(transaction, identity))

    if context.database.joined:
        raise ImproperlyConfigured("An adapter needs a database with AUTOCOMMIT.")
    return refusals.write(context.database, fenced)
