"""Our own threads for each database, shared so that a new store object starts no thread."""

from contextlib import suppress
from functools import partial

from continuity.concurrency.backend_threads import BackendThreads
from continuity.db.connections import BackgroundConnections
from continuity.db.transactions import Database
from continuity.errors import Unavailable

# Kept low, because each thread has a database connection.
ASYNC_THREADS = 4

_by_alias: dict[str, BackendThreads] = {}


def threads_for(alias: str) -> BackendThreads:
    if alias not in _by_alias:
        keeper = BackgroundConnections(alias, partial(_try_to_connect, alias))
        _by_alias.setdefault(alias, BackendThreads(ASYNC_THREADS, keeper))
    return _by_alias[alias]


def _try_to_connect(alias: str) -> None:
    with suppress(Unavailable):
        Database(alias).poll(lambda transaction: None)
