"""What an operation is given besides its arguments."""

from dataclasses import dataclass

from continuity.db.transactions import Actor, Database
from continuity.protocol.access import Access


@dataclass(frozen=True)
class Context:
    actor: Actor
    """Who calls, as events name them."""
    access: Access
    """What the caller may do."""
    alias: str
    """The database."""
    timeout: float
    """The seconds that the database has to answer each attempt."""
    request_id: str = ""
    """The id that an HTTP request shares with its retries."""

    @property
    def database(self) -> Database:
        return Database(self.alias, self.actor, self.timeout)
