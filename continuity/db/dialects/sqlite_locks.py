"""Waits for SQLite's file locks so that every process gets its turn.

SQLite has no queue between processes, and its own waiters back off to ten tries a second. They
would hardly ever find the short gaps that a busy process leaves between its transactions.
"""

import random
import sqlite3
import time
from collections.abc import Callable
from typing import Any, TypeVar

from django.db import OperationalError

from continuity.concurrency.arrival_order import ArrivalOrder
from continuity.db.dialects.base import milliseconds

T = TypeVar("T")

# In seconds.
POLL_EVERY = 0.001
# A new writer pauses up to this long between polls, and less as it ages, so older writers win.
LONGEST_BACKOFF, FULL_PRIORITY_AFTER = 0.02, 0.5
# After a write, a process leaves the lock free for this share of the time it held the lock.
SHARE_LEFT_FREE, LONGEST_GAP = 0.05, 3 * POLL_EVERY


class Writers(ArrivalOrder):
    """One process's writers to one database."""

    _gap_ends_at = 0.0

    def note_unlocked(self, locked_at: float) -> None:
        now = time.perf_counter()
        self._gap_ends_at = now + min((now - locked_at) * SHARE_LEFT_FREE, LONGEST_GAP)

    def leave_gap(self) -> None:
        if (left := self._gap_ends_at - time.perf_counter()) > 0:
            time.sleep(left)


class BusyTimeout:
    """The connection's busy timeout, for the length of one attempt."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._current_ms: int | None = pragma(connection, "busy_timeout")
        self.hosts_seconds = (self._current_ms or 0) / 1000

    def set(self, seconds: float) -> None:
        if (wanted := milliseconds(seconds)) != self._current_ms:
            self._current_ms = None
            pragma(self._connection, f"busy_timeout = {wanted}")
            self._current_ms = wanted

    def restore(self) -> None:
        self.set(self.hosts_seconds)

    def poll(self, statement: Callable[[], T], seconds: float, *, by_age: bool = False) -> T:
        """Retries a statement for up to `seconds` while the file is locked."""
        began_at = time.perf_counter()
        while (tried_at := time.perf_counter()) + POLL_EVERY < began_at + seconds:
            self.set(POLL_EVERY)
            try:
                return statement()
            except OperationalError as error:
                if not is_busy(error):
                    raise
            if time.perf_counter() < tried_at + POLL_EVERY:
                # SQLite did not wait, as when this transaction's read lock blocks the other writer.
                break
            if by_age and (youth := 1 - (tried_at - began_at) / FULL_PRIORITY_AFTER) > 0:
                time.sleep(random.uniform(0, youth * min(LONGEST_BACKOFF, seconds / 10)))
        self.set(max(0, began_at + seconds - time.perf_counter()))
        return statement()


def is_busy(error: BaseException) -> bool:
    return getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def pragma(connection: Any, text: str) -> Any:
    """Bypasses Django, which is slower and refuses queries in a failed transaction."""
    if (driver := connection.connection) is None:
        return None
    with connection.wrap_database_errors:
        rows = driver.execute(f"PRAGMA {text}").fetchall()
    return rows[0][0] if rows else None
