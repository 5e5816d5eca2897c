"""Who owns which database connection, and for how long.

- A call uses the Django connection of the thread that it runs in, and leaves it as it found it.
  If it had to borrow that from Django's pool, it gives it back.
- A call that leaves a connection in an unknown state drops it.
- A connection to a primary that has been replaced is dropped by the next call.
- A poll drops its connection if the primary has lost its synchronous standby.
- Our call threads keep their connections for CONN_MAX_AGE, and for a moment even if that is 0.
- So does a worker's thread for sync turns, unless the project's own code has used the connection.
- Renewal has connections of its own, outside Django's pool. It keeps one open while any hold
  lasts, and then for as long as a call thread would.
- The waker has one connection, also outside the pool, while anybody waits or watches.
- A long poll closes its request's connection before it waits, if CONN_MAX_AGE is 0.
- An event stream that may wait always closes it, and reads in our call threads.
"""

import math
import os
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from django import db
from django.db import connections
from django.db.backends.base.base import NO_DB_ALIAS
from django.db.backends.signals import connection_created
from django.dispatch import receiver

from continuity.concurrency.keeper import WORKER_IDLE_SECONDS, ConnectionKeeper
from continuity.concurrency.per_process import PerProcess
from continuity.db.attempts import attempts_on
from continuity.db.libraries.django_pool import pool_of
from continuity.db.libraries.django_state import (
    check_health_before_use,
    is_past_max_age,
    on_each_use,
)

T = TypeVar("T")

USED_BY_PROJECT = "_continuity_used_by_project"

_thread_lifetimes = threading.local()


class BackgroundConnections(ConnectionKeeper, PerProcess):
    """The connections of our own threads to one database."""

    dismissed_at = -math.inf

    def __init__(self, alias: str, try_connection: Callable[[], object]) -> None:
        self._alias = alias
        self._try_connection = try_connection
        PerProcess.__init__(self)

    def _start_afresh(self) -> None:
        self._idle_for_renewal: list[Any] = []
        self._renewal_keeps_one = False
        self._workers: set[object] = set()

    def may_stay_idle(self, idle_since: float) -> bool:
        max_age = connections.settings[self._alias]["CONN_MAX_AGE"]
        if max_age == 0 and self._workers:
            max_age = WORKER_IDLE_SECONDS
        young = max_age is None or time.monotonic() < idle_since + max_age
        return young and idle_since > self.dismissed_at

    def run_call(self, call: Callable[[], T]) -> T:
        connection = connections[self._alias]
        if is_past_max_age(connection):
            _close(connection)
        try:
            return call()
        finally:
            # Give back pooled connections that a signal's receiver or a serializer has borrowed.
            for each in connections.all(initialized_only=True):
                if each.connection is not None and pool_of(each):
                    _close(each)

    def add_worker(self, worker: object) -> None:
        self._workers.add(worker)

    def remove_worker(self, worker: object) -> None:
        self._workers.discard(worker)

    def watch_use(self) -> None:
        def note_use() -> None:
            # An attempt stays open while the project's code runs in fenced().
            if not (attempts := attempts_on(connection)) or attempts[-1].stays_open():
                vars(connection)[USED_BY_PROJECT] = True
            elif connection.connection is None:
                vars(connection)[USED_BY_PROJECT] = False

        connection = connections[self._alias]
        is_short_lived = connection.settings_dict["CONN_MAX_AGE"] == 0 and not pool_of(connection)
        if is_short_lived and USED_BY_PROJECT not in vars(connection):
            vars(connection)[USED_BY_PROJECT] = False
            on_each_use(connection, note_use)

    def keep_for_next_turn(self, connection: Any) -> bool:
        if vars(connection).get(USED_BY_PROJECT, True):
            return False
        # The project's code counts on a new connection, so it must not be given a dead one.
        check_health_before_use(connection)
        return True

    def run_renewal(self, call: Callable[[], T]) -> T:
        connection = connections[self._alias] = self._take_for_renewal()
        try:
            return call()
        finally:
            del connections[self._alias]
            if connection.connection is not None:
                self._idle_for_renewal.append(connection)
            self._close_surplus()

    def connect_for_renewal(self) -> None:
        self._renewal_keeps_one = True
        self.run_renewal(self._try_connection)

    def disconnect_renewal(self) -> None:
        self._renewal_keeps_one = False
        self._close_surplus()

    def _take_for_renewal(self) -> Any:
        with suppress(IndexError):
            idle = self._idle_for_renewal.pop()
            if idle.settings_dict == settings_without_pool(self._alias):
                return idle
            _close(idle)
        connection = connection_outside_pool(self._alias)
        # Any of the renewer's threads may use it next.
        connection.inc_thread_sharing()
        return connection

    def _close_surplus(self) -> None:
        with suppress(IndexError):
            while len(self._idle_for_renewal) > self._renewal_keeps_one:
                _close(self._idle_for_renewal.pop(0))


def settings_without_pool(alias: str) -> dict[str, Any]:
    given = connections.settings[alias]
    options = {name: value for name, value in given["OPTIONS"].items() if name != "pool"}
    return {**given, "OPTIONS": options}


def connection_outside_pool(alias: str) -> Any:
    connection = connections.create_connection(alias)
    connection.settings_dict = settings_without_pool(alias)
    return connection


def close_before_waiting(*, persistent_too: bool = False) -> None:
    for each in connections.all(initialized_only=True):
        if not each.in_atomic_block and (persistent_too or each.settings_dict["CONN_MAX_AGE"] == 0):
            _close(each)


class _Lifetime:
    """Only a thread-local refers to this, so it is finalised as soon as its thread ends."""


def close_with_this_thread(connection: Any) -> None:
    """Django closes connections only at the end of a request.

    A thread that serves no request leaves them to the garbage collector, which may not run before
    the database is out of connections.
    """
    if threading.current_thread() is threading.main_thread() or connection.allow_thread_sharing:
        return
    if (key := f"connection {id(connection)}") not in vars(_thread_lifetimes):
        lifetime = vars(_thread_lifetimes)[key] = _Lifetime()
        weakref.finalize(lifetime, _close_if_owner, connection, _this_thread())


def _this_thread() -> tuple[int, int]:
    return os.getpid(), threading.get_ident()


def _close_if_owner(connection: Any, owner: tuple[int, int]) -> None:
    # After a fork or at exit, this runs in a thread that does not own the connection.
    if _this_thread() == owner:
        _close(connection)


@receiver(connection_created)
def _dismiss_idle_threads(connection: Any, **kwargs: object) -> None:
    """Django opens this connection to drop a test database. Our idle connections block that."""
    if connection.alias == NO_DB_ALIAS:
        BackgroundConnections.dismissed_at = time.monotonic()


def _close(connection: Any) -> None:
    with suppress(db.Error):
        connection.close()
