"""What differs between the database drivers: timeouts, interrupts and notifications."""

import math
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from traceback import walk_tb
from typing import Any

from django import db

from continuity.concurrency import watchdog

Params = dict[str, Any]

# Drivers whose Python code an interrupt can stop between a query and its reply. The rest are in C.
PYTHON_DRIVERS = frozenset({"psycopg", "pymysql", "MySQLdb"})


def socket_of(driver: Any) -> Any:
    """The object that has the connection's fileno(). PyMySQL has no such method of its own."""
    return driver._sock if _is_pymysql(type(driver)) else driver


def descriptor_of(driver: Any) -> int | None:
    """None for SQLite, and for a connection that is closed."""
    try:
        return int(socket_of(driver).fileno())
    except (AttributeError, driver.Error):
        return None


def connect_within(
    seconds: float, connection: Any, connect: Callable[[Params], Any], params: Params
) -> Any:
    """Sets the driver's timeout, unless it is lower already. There is no socket to watch yet."""
    if connection.vendor == "sqlite":
        return connect(params)
    configured = float(params.get("connect_timeout") or math.inf)
    bounded = {**params, "connect_timeout": math.ceil(min(seconds, configured))}
    if not _is_pymysql(connection.Database.Error):
        return connect(bounded)
    # PyMySQL's connect_timeout does not cover the server's greeting.
    driver = connect({**bounded, "read_timeout": min(seconds, configured)})
    driver._read_timeout = params.get("read_timeout")
    return driver


def disconnect(driver: Any) -> None:
    """Sends and reads nothing: the last statement may be half sent, or its reply half read."""
    if (descriptor := descriptor_of(driver)) is not None:
        watchdog.shut_down(descriptor)
    if isinstance(driver, sqlite3.Connection):
        # While any cursor still has a statement, close() leaves the transaction and its lock.
        with suppress(driver.Error):
            driver.rollback()
    with suppress(driver.Error):
        # psycopg's close() may hand a pooled connection back instead.
        close = driver.pgconn.finish if hasattr(driver, "pgconn") else driver.close
        close()


def is_out_of_sync(driver: Any) -> bool:
    """Whether the next query would get the reply to an earlier one.

    That happens on PyMySQL after an interrupt in one of the host's own queries. The other drivers
    then refuse the next query. The test costs a round trip, so it is skipped if nothing was sent
    since note_in_sync().
    """
    if not _is_pymysql(type(driver)):
        return False
    # PyMySQL clears `_result` before it sends anything.
    if getattr(driver._result, "continuity_in_sync", False):
        return False
    with suppress(driver.Error):
        cursor = driver.cursor()
        cursor.execute("SELECT 'continuity is in sync'")
        return bool(cursor.fetchone() != ("continuity is in sync",))
    return True


def note_in_sync(driver: Any) -> None:
    if _is_pymysql(type(driver)) and driver._result is not None:
        driver._result.continuity_in_sync = True


def forbid_cancel(driver: Any) -> None:
    """On Ctrl-C, psycopg cancels the statement and waits for its result.

    A commit that is cancelled while it waits for a standby becomes visible without being on it.
    """
    if hasattr(driver, "cancel_safe"):
        driver.cancel_safe = _let_interrupt_through


def allow_cancel(driver: Any) -> None:
    getattr(driver, "__dict__", {}).pop("cancel_safe", None)


def pass_on_notifications(driver: Any, hear: Callable[[str], object]) -> None:
    """For notifications that arrive during a query, which psycopg would otherwise drop or keep."""
    if hasattr(driver, "pgconn"):
        # In place of psycopg's own handler, which in 3.2.9 also keeps handled notifications.
        encoding = driver.info.encoding
        driver.pgconn.notify_handler = lambda each: hear(each.extra.decode(encoding))


def read_notifications(driver: Any) -> Iterator[str]:
    """The payloads of the notifications that have arrived. It never waits."""
    if hasattr(driver, "pgconn"):
        driver.pgconn.consume_input()
        while notification := driver.pgconn.notifies():
            yield notification.extra.decode(driver.info.encoding)
    else:
        driver.poll()
        while driver.notifies:
            yield driver.notifies.pop().payload


def interrupt_inside_driver(error: BaseException, older: BaseException | None) -> bool:
    """Whether the error or any of its causes left a driver in the middle of an exchange.

    `older` is the exception that was being handled before the call began.
    """
    return any(
        frame.f_globals.get("__name__", "").partition(".")[0] in PYTHON_DRIVERS
        for each in _chain(error, older)
        if not _is_database_error(each)
        for frame, _ in walk_tb(each.__traceback__)
    )


def interrupt_hidden_by(error: BaseException) -> BaseException | None:
    """The interrupt behind an error that mysqlclient raised while Django closed its cursor."""
    earlier = error.__context__
    is_unwrapped = _is_database_error(error) and not isinstance(error, db.Error)
    if not is_unwrapped or earlier is None or isinstance(earlier, OSError):
        return None
    is_interrupt = not _is_database_error(earlier)
    return (
        earlier if is_interrupt and interrupt_inside_driver(earlier, earlier.__context__) else None
    )


def _chain(error: BaseException | None, older: BaseException | None) -> Iterator[BaseException]:
    seen = {id(older)}
    while error is not None:
        yield error
        seen.add(id(error))
        error = error.__cause__ if error.__suppress_context__ else error.__context__
        if id(error) in seen:
            return


def _is_database_error(error: BaseException) -> bool:
    library = type(error).__module__.partition(".")[0]
    return isinstance(error, db.Error) or library in PYTHON_DRIVERS


def _let_interrupt_through(**_: object) -> None:
    raise sys.exception() or RuntimeError("A commit cannot be cancelled.")


def _is_pymysql(kind: type) -> bool:
    return kind.__module__.startswith("pymysql")
