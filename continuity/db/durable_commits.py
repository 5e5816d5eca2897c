"""Makes SQLite commit durably in the caller's transactions too, which the store's writes may join.

SQLite cannot change `synchronous` inside a transaction, so that is done as the connection opens.
"""

from contextlib import suppress
from typing import Any

from django import db
from django.core.exceptions import ImproperlyConfigured

from continuity.conf import config
from continuity.db.attempts import attempts_on
from continuity.db.dialects.sqlite import SQLite
from continuity.db.dialects.sqlite_locks import BusyTimeout, is_busy
from continuity.db.routing import may_hold_the_store


def prepare_connection(connection: Any, **kwargs: object) -> None:
    if connection.vendor != "sqlite" or connection.is_in_memory_db():
        return
    # A system check reports bad settings, and needs a connection for its other findings.
    with suppress(ImproperlyConfigured):
        if attempts_on(connection) or may_hold_the_store(connection.alias):
            _commit_durably(connection)


def _commit_durably(connection: Any) -> None:
    timeout = BusyTimeout(connection)
    seconds = config().lock_timeout if attempts_on(connection) else timeout.hosts_seconds
    try:
        timeout.poll(SQLite(connection).commit_durably, seconds)
        timeout.restore()
    except BaseException as error:
        if isinstance(error, db.Error) and not is_busy(error):
            # The file is unusable, which the first query will report.
            timeout.restore()
        else:
            connection.close()
            raise
