"""Borrowing from Django's pool, and giving back, in threads that no signal can interrupt.

The pool is written in Python. An interrupt inside it would cost it a connection for good, or
leave it locked.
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

# Two pools, so that borrowers that wait for a connection cannot block its return.
_borrowers = ThreadPool(32, "continuity-borrow")
_returners = ThreadPool(2, "continuity-return")
_check_timeout: ContextVar[float | None] = ContextVar("continuity_check_timeout", default=None)


def pool_of(connection: Any) -> Any:
    return getattr(connection, "pool", None)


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
        """It may be called again."""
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
    if not hosts:
        return
    if "_connect" not in vars(pool):
        pool._connect = partial(_connect_and_mark, pool, pool._connect)
    if hosts.items() - pool.kwargs.items():
        pool.kwargs = {**pool.kwargs, **hosts}
        pool._continuity_order = _order_of(pool) + 1
        # Before psycopg-pool 3.3, they are dropped one by one as they are borrowed.
        if hasattr(pool, "drain") and not pool.closed:
            pool.drain()


def _connect_and_mark(pool: Any, connect: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Notes which order of hosts a connection used, because drain() misses unfinished ones."""
    order = _order_of(pool)
    driver = connect(*args, **kwargs)
    driver._continuity_order = order
    return driver


def _order_of(pool_or_driver: Any) -> int:
    """How often the order of the hosts had changed: by now, or when the connection was opened."""
    return getattr(pool_or_driver, "_continuity_order", 0)


def _is_outdated(pool: Any, driver: Any) -> bool:
    return _order_of(driver) < _order_of(pool)


def _bound_health_check(pool: Any) -> None:
    """Under CONN_HEALTH_CHECKS, the pool would wait for ever on a connection that is silent."""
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
