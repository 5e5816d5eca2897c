"""One attempt's use of its thread's connection: connecting in time, giving back and dropping."""

import math
import time
from collections.abc import Callable
from typing import Any

from continuity.concurrency.watchdog import SocketDeadline
from continuity.db.dialects import family_of
from continuity.db.hosts import Address, hosts_of
from continuity.db.libraries import django_state, drivers
from continuity.db.libraries.django_pool import PooledConnection, lender_of, pool_of
from continuity.db.libraries.dropped import DroppedConnection

# In seconds.
CHECK_STANDBY_EVERY = 2


class CallConnection:
    """give_back() and drop() work from any state in which an interrupt has left this."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._will_borrow = connection.connection is None and bool(pool_of(connection))
        self._borrowed: PooledConnection | None = None
        self._deadline: SocketDeadline | None = None
        self._timed_out = False
        self._has_lost_standby = False
        self._connect_hook = django_state.ConnectHook(connection)
        self._hosts = hosts_of(connection)
        self._address: Address | None = None

    @property
    def has_timed_out(self) -> bool:
        return self._timed_out or bool(self._deadline and self._deadline.has_passed)

    @property
    def must_leave_server(self) -> bool:
        return self._has_lost_standby or self.has_timed_out

    def discard_if_unusable(self) -> None:
        """Discards a dropped connection, or one to a former primary, which may be frozen."""
        if isinstance(self._connection.connection, DroppedConnection):
            self._connection.connection.restore()
        if self._hosts:
            self._address = self._hosts.address_of(self._connection.connection)
            if self._hosts.is_replaced(self._address):
                self.drop(inside_transaction=False)
                self._address = None

    def note_primary(self) -> None:
        """Call this once the server has shown that it is the primary."""
        if self._hosts and self._address:
            self._hosts.note_primary(self._address)

    def leave_server_afterwards(self) -> None:
        self._has_lost_standby = True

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
            # A call on a dead connection is retried on a new one anyway.
            django_state.skip_health_check(connection)
            return
        # Django's connect() already sends queries, so the deadline needs the socket earlier.
        self._connect_hook.install(self._connect)
        connection.ensure_connection()
        self._borrowed = None
        self._connect_hook.remove()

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
        self._connect_hook.remove()
        if self._will_borrow and not self._connection.in_atomic_block:
            self._replace_with(None)

    def drop(self, *, inside_transaction: bool) -> None:
        self.stop_watching()
        self._connect_hook.remove()
        if self._hosts and self.must_leave_server:
            self._hosts.note_silence(self._address)
        connection, driver, kept = self._connection, self._connection.connection, None
        if isinstance(driver, DroppedConnection):
            if not inside_transaction:
                driver.restore()
        elif driver is not None:
            if family_of(connection).is_in_memory(connection):
                driver.rollback()
                driver.isolation_level, kept = None, driver
                if not inside_transaction:
                    django_state.note_autocommit(connection)
            else:
                drivers.disconnect(driver)
            self._replace_with(DroppedConnection(connection, kept) if inside_transaction else kept)
        if self._borrowed:
            self._borrowed.end()

    def _replace_with(self, replacement: object) -> None:
        driver = self._connection.connection
        if driver is not None and not self._borrowed and (pool := lender_of(driver)):
            self._borrowed = PooledConnection(pool, driver)
        django_state.replace_driver(self._connection, replacement)
        if self._borrowed:
            self._borrowed.end()

    def _connect(self, connect: Callable[[drivers.Params], Any], params: drivers.Params) -> Any:
        assert self._deadline
        deadline = self._deadline
        order = self._hosts.params if self._hosts else {}
        params = {**params, **order}
        try:
            if pool := pool_of(self._connection):
                self._borrowed = PooledConnection(pool)
                driver = self._borrowed.take(lambda: connect(params), deadline, order)
            else:
                driver = drivers.connect_within(deadline.seconds, self._connection, connect, params)
        finally:
            self._timed_out = deadline.left <= 0
        deadline.cover(drivers.descriptor_of(driver))
        if self._hosts:
            self._address = self._hosts.address_of(driver)
        return driver


def _descriptor_of(driver: Any) -> int | None:
    return None if isinstance(driver, DroppedConnection) else drivers.descriptor_of(driver)
