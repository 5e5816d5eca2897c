"""A write on PostgreSQL that is one statement and commits by itself, in one round trip."""

import selectors
from collections.abc import Mapping, Sequence
from typing import Any

from django import db

from continuity.conf import config
from continuity.db.dialects.base import milliseconds
from continuity.db.libraries import drivers
from continuity.db.transactions import Transaction

# In seconds. A statement that waits would still commit after its caller has given up.
LONGEST_LOCK_WAIT = 0.1
# Statements that are sent together share one implicit transaction, and these settings end with it.
SETTINGS = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {}; "


def try_to_write(
    transaction: Transaction, sql: str, params: Mapping[str, object]
) -> Sequence[Any] | None:
    """The statement's row. None if it gave no row, or has certainly not committed.

    After any database error that this raises, the outcome is unknown.
    """
    connection: Any = transaction.dialect.connection
    if _may_have_been_closed(connection.connection):
        return None
    lock_ms = milliseconds(min(config().lock_timeout, LONGEST_LOCK_WAIT))
    is_psycopg_3 = connection.Database.__name__ == "psycopg"
    try:
        with connection.cursor() as cursor:
            if is_psycopg_3 and connection.settings_dict["OPTIONS"].get("server_side_binding"):
                # The server binds parameters only in a statement that is sent alone.
                cursor.cursor = connection.Database.ClientCursor(connection.connection)
            cursor.execute(SETTINGS.format(lock_ms) + sql, params)
            # psycopg 2 keeps only the last result.
            while is_psycopg_3 and cursor.nextset():
                pass
            row: Sequence[Any] | None = cursor.fetchone()
            return row
    except db.Error as error:
        # Unlike FATAL or a lost connection, an ERROR cannot follow the commit.
        diagnostics = getattr(error.__cause__, "diag", None)
        if getattr(diagnostics, "severity_nonlocalized", None) == "ERROR":
            return None
        raise


def _may_have_been_closed(driver: Any) -> bool:
    """An idle connection has something to read once the server has closed it."""
    if (descriptor := drivers.descriptor_of(driver)) is None:
        return True
    with selectors.DefaultSelector() as selector:
        selector.register(descriptor, selectors.EVENT_READ)
        return bool(selector.select(0))
