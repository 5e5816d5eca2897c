"""Keeps a forked child off the database connections that the store used in its parent."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

from django.db.backends.base.base import BaseDatabaseWrapper

from continuity.forks import PerProcess, let_go_of, on_fork

LONGEST_DELAY = 5

# What a child inherited stays here, because a driver says goodbye when it is collected.
_inherited: list[object] = []


class _Guard(PerProcess):
    def _start_afresh(self) -> None:
        self._changed = threading.Condition()
        self._used: WeakSet[BaseDatabaseWrapper] = WeakSet()
        self._sqlite_calls: dict[object, int] = {}
        self._forks = 0
        self._at_fork: list[BaseDatabaseWrapper] = []

    @contextmanager
    def between_forks(self, connection: BaseDatabaseWrapper) -> Iterator[None]:
        """SQLite notes its locks in memory, where a child would find them held for ever."""
        call = object()
        with self._changed:
            # A call inside a transaction goes on, or those that wait for its lock never end.
            self._changed.wait_for(lambda: not self._forks or connection.in_atomic_block)
            self._used.add(connection)
            if connection.vendor == "sqlite":
                self._sqlite_calls[call] = threading.get_ident()
        try:
            yield
        finally:
            with self._changed:
                self._sqlite_calls.pop(call, None)
                self._changed.notify_all()

    def before_fork(self) -> None:
        with self._changed:
            self._forks += 1
            self._changed.wait_for(self._no_other_thread_is_in_sqlite, LONGEST_DELAY)
            self._at_fork = list(self._used)

    def after_fork(self) -> None:
        with self._changed:
            self._forks -= 1
            if not self._forks:
                self._at_fork = []
            self._changed.notify_all()

    def _no_other_thread_is_in_sqlite(self) -> bool:
        return set(self._sqlite_calls.values()) <= {threading.get_ident()}

    def _leave_parent(self) -> None:
        for connection in self._at_fork:
            _disown(connection)
        super()._leave_parent()


def _disown(connection: Any) -> None:
    """Like close(), without a word to the server."""
    if connection.vendor == "sqlite" and connection.is_in_memory_db():
        return
    # Django's PostgreSQL pool has the parent's sockets too, and threads that are gone.
    _inherited.append(getattr(connection, "_connection_pools", {}).pop(connection.alias, None))
    if (driver := connection.connection) is None:
        return
    _inherited.append(driver)
    # PyMySQL has no fileno() of its own.
    let_go_of(getattr(driver, "_sock", driver))
    connection.connection = None
    if connection.in_atomic_block:
        connection.closed_in_transaction = connection.needs_rollback = True


_guard = _Guard()
between_forks = _guard.between_forks
on_fork(before=_guard.before_fork, after_in_parent=_guard.after_fork)
