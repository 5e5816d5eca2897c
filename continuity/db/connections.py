"""Who owns which database connection, and for how long.

- A call uses the Django connection of the thread that it runs in, and leaves it as it found it.
  If it had to borrow that from Django's pool, it gives it back.
- A call that leaves a connection in an unknown state drops it.
- A connection to a primary that has been replaced is dropped by the next call.
- A poll drops its connection if the primary has lost its synchronous standby.
- Our call threads keep their connections for CONN_MAX_AGE, and for a moment even if that is 0.
- Renewal has connections of its own, outside Django's pool. It keeps one open while any hold
  lasts, and afterwards as a call thread would.
- The waker has one, also outside the pool, while anybody waits or watches.
- A long poll closes its request's connection before it waits, if CONN_MAX_AGE is 0.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from django import db
from django.db import connections
from django.db.backends.base.base import NO_DB_ALIAS
from django.db.backends.signals import connection_created
from django.dispatch import receiver

from continuity.concurrency.keeper import ConnectionKeeper
from continuity.concurrency.per_process import PerProcess
from continuity.concurrency.watchdog import SocketDeadline
from continuity.db.dialects import family_of
from continuity.db.dropped import DroppedConnection
from continuity.db.hosts import Address, hosts_of
from continuity.db.libraries import drivers
from continuity.db.libraries.django_pool import PooledConnection, pool_of

T = TypeVar("T")

# In seconds.
CHECK_STANDBY_EVERY = 2


class CallConnection:
    """One attempt's use of its thread's connection. It can be ended after any interrupt."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._borrows = connection.connection is None and bool(pool_of(connection))
        self._loan: PooledConnection | None = None
        self._deadline: SocketDeadline | None = None
        self._timed_out = False
        self._earlier_override = vars(connection).get("get_new_connection")
        """Set if the project has patched this connection too. It is put back afterwards."""
        self._hosts = hosts_of(connection)
        self._address: Address | None = None

    @property
    def has_timed_out(self) -> bool:
        return self._timed_out or bool(self._deadline and self._deadline.has_passed)

    def leave_replaced_primary(self) -> None:
        """Drops a connection to a former primary, which may be frozen and cost a whole timeout."""
        if self._hosts:
            self._address = self._hosts.address_of(self._connection.connection)
            if self._hosts.is_replaced(self._address):
                self.drop(inside_transaction=False)
                self._address = None

    def note_primary(self) -> None:
        """Call this once the server has shown that it is the primary."""
        if self._hosts and self._address:
            self._hosts.note_primary(self._address)

    def try_other_hosts_first(self) -> None:
        if self._hosts:
            self._hosts.note_silence(self._address)

    def is_due_for_check(self) -> bool:
        """True once in CHECK_STANDBY_EVERY, which also bounds how often a poll reconnects."""
        known, now = vars(self._connection), time.monotonic()
        if now < known.get("_continuity_checked_at", -math.inf) + CHECK_STANDBY_EVERY:
            return False
        known["_continuity_checked_at"] = now
        return True

    def open(self, timeout: float) -> None:
        """Connects if need be, and gives the database that long to answer from now on."""
        connection = self._connection
        self.watch_for(timeout)
        if connection.connection is not None:
            # Skip Django's health check: a call on a dead connection is repeated on a new one.
            connection.health_check_done = True
            return
        connect = connection.get_new_connection
        # Django's connect() already sends queries, so the deadline needs the socket earlier.
        connection.get_new_connection = lambda params: self._connect(connect, params)
        connection.ensure_connection()
        self._loan = None
        self._stop_intercepting()

    def watch_for(self, timeout: float) -> None:
        self.stop_watching()
        self._deadline = SocketDeadline(timeout)
        if (driver := self._connection.connection) is not None:
            self._deadline.cover(_descriptor_of(driver))

    def stop_watching(self) -> None:
        if self._deadline:
            self._deadline.stop()
            self._timed_out = self.has_timed_out
            self._deadline = None

    def give_back(self) -> None:
        self.stop_watching()
        self._stop_intercepting()
        if self._borrows and not self._connection.in_atomic_block:
            self._replace_with(None)

    def drop(self, *, inside_transaction: bool) -> None:
        self.stop_watching()
        self._stop_intercepting()
        if self.has_timed_out:
            self.try_other_hosts_first()
        connection, driver, kept = self._connection, self._connection.connection, None
        if isinstance(driver, DroppedConnection):
            if not inside_transaction:
                driver.restore()
        elif driver is not None:
            if family_of(connection).is_in_memory(connection):
                driver.rollback()
                driver.isolation_level, kept = None, driver
                connection.autocommit = connection.autocommit or not inside_transaction
            else:
                drivers.disconnect(driver)
            self._replace_with(DroppedConnection(connection, kept) if inside_transaction else kept)
        if self._loan:
            self._loan.end()

    def _replace_with(self, replacement: object) -> None:
        driver = self._connection.connection
        if driver is not None and not self._loan and (pool := getattr(driver, "_pool", None)):
            self._loan = PooledConnection(pool, driver)
        self._connection.connection = replacement
        if self._loan:
            self._loan.end()

    def _connect(self, connect: Callable[[drivers.Params], Any], params: drivers.Params) -> Any:
        assert self._deadline
        deadline = self._deadline
        order = self._hosts.params if self._hosts else {}
        params = {**params, **order}
        try:
            if pool := pool_of(self._connection):
                self._loan = PooledConnection(pool)
                driver = self._loan.take(lambda: connect(params), deadline, order)
            else:
                driver = drivers.connect_within(deadline.seconds, self._connection, connect, params)
        finally:
            self._timed_out = deadline.left <= 0
        deadline.cover(drivers.descriptor_of(driver))
        if self._hosts:
            self._address = self._hosts.address_of(driver)
        return driver

    def _stop_intercepting(self) -> None:
        vars(self._connection).pop("get_new_connection", None)
        if self._earlier_override:
            self._connection.get_new_connection = self._earlier_override


def _descriptor_of(driver: Any) -> int | None:
    return None if isinstance(driver, DroppedConnection) else drivers.descriptor_of(driver)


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

    def may_stay_idle(self, idle_since: float) -> bool:
        max_age = connections.settings[self._alias]["CONN_MAX_AGE"]
        young = max_age is None or time.monotonic() < idle_since + max_age
        return young and idle_since > self.dismissed_at

    def run_call(self, call: Callable[[], T]) -> T:
        connection = connections[self._alias]
        max_age, close_at = connection.settings_dict["CONN_MAX_AGE"], connection.close_at
        if max_age and close_at is not None and time.monotonic() >= close_at:
            _close(connection)
        try:
            return call()
        finally:
            # Give back pooled connections that a signal's receiver or a serializer has borrowed.
            for each in connections.all(initialized_only=True):
                if each.connection is not None and pool_of(each):
                    _close(each)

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


def close_before_waiting() -> None:
    for each in connections.all(initialized_only=True):
        if not each.in_atomic_block and each.settings_dict["CONN_MAX_AGE"] == 0:
            _close(each)


@receiver(connection_created)
def _dismiss_idle_threads(connection: Any, **kwargs: object) -> None:
    """Django opens this connection to drop a test database. Our idle ones would block that."""
    if connection.alias == NO_DB_ALIAS:
        BackgroundConnections.dismissed_at = time.monotonic()


def _close(connection: Any) -> None:
    with suppress(db.Error):
        connection.close()
