"""Whether the store's database answers, and would take a write."""

from continuity.db.transactions import Transaction
from continuity.errors import Unavailable
from continuity.models import Fence
from continuity.protocol.access import Access
from continuity.protocol.operations import Operation
from continuity.store.context import Context
from continuity.store.dispatch import perform


class Ping(Operation[None]):
    is_poll = True

    def authorise(self, access: Access) -> None:
        """Anybody may ask."""


@perform.register
def _ping(asked: Ping, context: Context) -> None:
    # A poll, because a read would wait for a missing standby and leave a session behind.
    context.database.poll(_check)


def _check(transaction: Transaction) -> None:
    # Read a table, because SQLite would answer `SELECT 1` without opening its file.
    transaction.rows(Fence).exists()
    transaction.dialect.check_writable()
    if transaction.dialect.has_lost_standby():
        raise Unavailable("The database has no synchronous standby, or has been replaced.")
