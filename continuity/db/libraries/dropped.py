"""A placeholder for a driver connection that was dropped inside a caller's transaction."""

import sys
from typing import Any, NoReturn

from continuity.db.libraries import django_state
from continuity.errors import Unavailable

EXPLANATION = (
    "A call to Continuity was cut short inside this transaction, so its connection was dropped "
    "and all of the transaction was rolled back."
)


class DroppedConnection:
    """Makes the transaction fail loudly, and then lets Django open a new connection.

    After Django's own close(), the caller's atomic() block would end as if it had committed.
    """

    def __init__(self, connection: Any, kept: Any) -> None:
        """`kept` is an in-memory database's connection, which cannot be replaced."""
        self._connection = connection
        self._kept = kept
        self._in_atomic_block = django_state.is_ended_by_atomic(connection)
        self.Error = connection.Database.Error
        # Django closes a pooled connection with `connection._pool.putconn(connection)`.
        self._pool = self

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise self._connection.Database.OperationalError(EXPLANATION)

    def restore(self) -> None:
        django_state.replace_driver(self._connection, self._kept)

    def commit(self) -> None:
        self.restore()
        raise Unavailable(EXPLANATION)

    def rollback(self) -> None:
        self.restore()
        # Django also rolls back a block that ends without an error, after an inner block failed.
        if sys.exception() is None and self._in_atomic_block:
            raise Unavailable(EXPLANATION)

    def close(self) -> None: ...

    def putconn(self, _connection: object) -> None: ...
