"""Borrowing from Django's pool, and giving back, in threads that no signal can interrupt.

The pool is written in Python. An interrupt in its code would leak a connection for good, or
leave the pool locked.
"""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from django import db

from continuity.concurrency.thread_pool import ThreadPool
from continuity.concurrency.watchdog import SocketDeadline
from continuity.db.libraries import drivers

LONGEST_WAIT_TO_GIVE_BACK = 1

# Two thread pools, so that borrowers that wait for a connection cannot block its return.
_borrowers = ThreadPool(32, "continuity-borrow")
_returners = ThreadPool(2, "continuity-return")
_check_timeout: ContextVar[float | None] = ContextVar("continuity_check_timeout", default=None)


def pool_of(connection: Any) -> Any:
    return getattr(connection, "pool", None)


def lender_of(driver: Any) -> Any:
    """The pool that the driver connection was borrowed from, if any."""
    return getattr(driver, "_pool", None)


def detach_pool(connection: Any) -> Any:
    """Returns the pool, if any, which Django then replaces. It closes nothing."""
    return getattr(connection, "_connection_pools", {}).pop(connection.alias, None)


class PooledConnection:
    """One connection that is out of the pool, or is being asked for."""

    def __init__(self, pool: Any, *taken: Any) -> None:
        self._pool = pool
        self._taken = list(taken)
        """Whoever pops the connection gives it back, so that this happens once."""
        self._ended = False

    def take(self, get: Callable[[], Any], deadline: SocketDeadline, hosts: drivers.Params) -> Any:
        job = _borrowers.submit(partial(self._take, get, deadline.seconds, hosts))
        if not job.wait(deadline.left):
            raise db.OperationalError("Django's pool had no connection to give.")
        return job.result()

    def end(self) -> None:
        """Gives the connection back, now or when it arrives. It is idempotent."""
        self._ended = True
        if not self._taken:
            return
        try:
            job = _returners.submit(self._give_back)
        except RuntimeError:  # No thread can be started.
            self._give_back()
        else:
            job.wait(LONGEST_WAIT_TO_GIVE_BACK)

    def _take(self, get: Callable[[], Any], timeout: float, hosts: drivers.Params) -> Any:
        if self._ended:
            return None
        _follow_primary(self._pool, hosts)
        _bound_health_check(self._pool)
        _check_timeout.set(timeout)
        while _is_outdated(self._pool, driver := get()):
            drivers.disconnect(driver)
            self._pool.putconn(driver)
        self._taken.append(driver)
        if self._ended:
            self._give_back()
        return driver

    def _give_back(self) -> None:
        with suppress(IndexError):
            self._pool.putconn(self._taken.pop())


def _follow_primary(pool: Any, hosts: drivers.Params) -> None:
    """When the order of the hosts changes, drops old connections, whose server may be frozen."""
    if not hosts or not hosts.items() - pool.kwargs.items():
        return
    if not _notes_hosts(pool):
        pool.connection_class = _noting_hosts(pool.connection_class)
    pool.kwargs = {**pool.kwargs, **hosts}
    # Before psycopg-pool 3.3, old connections are only dropped as they are borrowed.
    if hasattr(pool, "drain") and not pool.closed:
        pool.drain()


def _noting_hosts(base: Any) -> type:
    """Each connection notes its order of hosts, because drain() misses one that is being opened."""

    class Connection(base):  # type: ignore[misc]
        continuity_hosts: object = None

        @classmethod
        def connect(cls, *args: Any, **kwargs: Any) -> Any:
            driver = super().connect(*args, **kwargs)
            driver.continuity_hosts = _host_order(kwargs)
            return driver

    return Connection


def _notes_hosts(pool: Any) -> bool:
    return hasattr(pool.connection_class, "continuity_hosts")


def _host_order(params: drivers.Params) -> tuple[object, object]:
    return params.get("host"), params.get("port")


def _is_outdated(pool: Any, driver: Any) -> bool:
    """Whether the connection was opened with an earlier order of the hosts."""
    opened_with = getattr(driver, "continuity_hosts", None)
    return _notes_hosts(pool) and opened_with != _host_order(pool.kwargs)


def _bound_health_check(pool: Any) -> None:
    """Under CONN_HEALTH_CHECKS, the pool would wait for ever on a connection that is silent.

    Django passes the pool's `check` option itself, so the callback can only be wrapped afterwards.
    Only our own borrowing gets the timeout.
    """
    check = getattr(pool, "_check", None)
    if check and getattr(check, "func", None) is not _check_in_time:
        pool._check = partial(_check_in_time, pool, check)


def _check_in_time(pool: Any, check: Callable[[Any], None], driver: Any) -> None:
    if (timeout := _check_timeout.get()) is None:
        return check(driver)
    if _is_outdated(pool, driver):
        return None  # The borrower drops it.
    deadline = SocketDeadline(timeout)
    try:
        deadline.cover(drivers.descriptor_of(driver))
        return check(driver)
    finally:
        deadline.stop()
