"""Keeps a forked child off the database connections that the store used in its parent."""

import threading
from typing import Any
from weakref import WeakSet

from django.db.backends.base.base import BaseDatabaseWrapper

from continuity.concurrency.per_process import PerProcess, let_go_of, on_fork
from continuity.concurrency.wakeup import Wakeup
from continuity.db.dialects import family_of
from continuity.db.libraries import django_pool, django_state, drivers

# In seconds. How long a fork waits for other threads' SQLite calls to end.
LONGEST_DELAY = 5

# A child keeps inherited connections here: garbage collection would close them for the parent too.
_inherited: list[object] = []


class _Guard(PerProcess):
    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._wakeup = Wakeup()
        self._used: WeakSet[BaseDatabaseWrapper] = WeakSet()
        self._sqlite_calls: dict[object, int] = {}
        self._forking_threads: set[int] = set()
        self._at_fork: list[BaseDatabaseWrapper] = []

    def begin_call(self, call: object, connection: BaseDatabaseWrapper) -> None:
        """Waits for a fork to end. SQLite keeps locks in memory, which a child would inherit."""

        is_embedded = family_of(connection).is_embedded

        def try_to_begin() -> bool:
            with self._lock:
                # A call inside a transaction must go on: others may be waiting for its lock.
                if self._forking_threads and not connection.in_atomic_block:
                    return False
                self._used.add(connection)
                if is_embedded:
                    self._sqlite_calls[call] = threading.get_ident()
                return True

        while not try_to_begin():
            self._wakeup.wait_for(lambda: not self._forking_threads, LONGEST_DELAY)

    def end_call(self, call: object) -> None:
        if self._sqlite_calls.pop(call, None):
            self._wakeup.notify()

    def before_fork(self) -> None:
        with self._lock:
            self._forking_threads.add(threading.get_ident())
        self._wakeup.wait_for(self._no_other_thread_is_in_sqlite, LONGEST_DELAY)
        with self._lock:
            self._at_fork = list(self._used)

    def after_fork(self) -> None:
        with self._lock:
            self._forking_threads.discard(threading.get_ident())
            if not self._forking_threads:
                self._at_fork = []
        self._wakeup.notify()

    def _no_other_thread_is_in_sqlite(self) -> bool:
        return set(self._sqlite_calls.values()) <= {threading.get_ident()}

    def _leave_parent(self) -> None:
        for connection in self._at_fork:
            _disown(connection)
        super()._leave_parent()


def _disown(connection: Any) -> None:
    """Like close(), but sends the server nothing, because the parent still uses it."""
    if family_of(connection).is_in_memory(connection):
        return
    # Django's PostgreSQL pool has the parent's sockets too, and threads that are gone.
    _inherited.append(django_pool.detach_pool(connection))
    if (driver := connection.connection) is not None:
        _inherited.append(driver)
        let_go_of(drivers.socket_of(driver))
        django_state.note_closed(connection)


_guard = _Guard()
begin_call, end_call = _guard.begin_call, _guard.end_call
on_fork(before=_guard.before_fork, after_in_parent=_guard.after_fork)
