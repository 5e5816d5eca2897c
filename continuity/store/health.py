"""Whether the store's database answers."""

from continuity.db import statements
from continuity.protocol.access import Access
from continuity.store.context import Context, LocalOperation


class Ping(LocalOperation[None]):
    is_poll = True

    def authorise(self, access: Access) -> None:
        """Anybody may ask."""

    def perform(self, context: Context) -> None:
        # With a table, because SQLite would answer `SELECT 1` without opening its file.
        sql = "SELECT 1 FROM continuity_fence LIMIT 1"
        context.database.read(lambda transaction: statements.fetch(transaction, sql, []))
