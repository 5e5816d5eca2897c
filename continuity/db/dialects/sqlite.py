import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any, ClassVar

from django.db.backends.base.base import BaseDatabaseWrapper

from continuity.concurrency.arrival_order import ArrivalOrder
from continuity.conf import config
from continuity.db.dialects.base import Dialect, Failure, Finding, Risk, Scope, milliseconds


class SQLite(Dialect):
    now_ms_sql = "CAST(ROUND((JULIANDAY('now') - 2440587.5) * 86400000) AS INTEGER)"
    as_bytes_sql = "CAST({} AS BLOB)"
    is_embedded = True
    _writers: ClassVar[defaultdict[str, ArrivalOrder]] = defaultdict(ArrivalOrder)

    def __init__(self, connection: BaseDatabaseWrapper) -> None:
        super().__init__(connection)
        self._cursors: list[Any] = []

    @staticmethod
    def is_in_memory(connection: Any) -> bool:
        return bool(connection.is_in_memory_db())

    def exact_text_type(self, length: int) -> str:
        return f"varchar({length})"

    def begin(self, scope: Scope, enter_atomic: Callable[[], None], lock_wait: float) -> None:
        def take_lock(patience: float) -> None:
            self._set_busy_timeout(patience)
            enter_atomic()
            # SQLite's one lock is taken by writing. A transaction that has read may not
            # wait for it, so this comes before anything else.
            self._execute("UPDATE continuity_fence SET fence = fence WHERE 0")
            if lock_wait < config().lock_timeout:
                # The commit waits for readers, which is no reason to give up early.
                self._set_busy_timeout(config().lock_timeout)

        self.connection.execute_wrappers.append(self._note_cursor)
        if scope is Scope.JOINED:
            # The caller may have the lock already, and must not queue behind its waiters.
            take_lock(lock_wait)
        else:
            # SQLite's waiters poll, so a thread that writes without a pause would starve renewal.
            self._writers[self.connection.alias].run(lock_wait, take_lock)

    def begin_reading(self, at_one_moment: bool, enter_atomic: Callable[[], None]) -> None:
        self.connection.execute_wrappers.append(self._note_cursor)
        self._set_busy_timeout(config().lock_timeout)
        if at_one_moment:
            # Not atomic(), which takes the write lock under transaction_mode IMMEDIATE.
            self._execute("BEGIN DEFERRED")
            self._restoring.append("ROLLBACK")

    def remove_wrappers(self) -> None:
        self._remove_wrapper(self._note_cursor)

    def close_cursors(self) -> None:
        """A cursor with unread rows keeps its lock, even on a closed connection."""
        while self._cursors:
            with suppress(sqlite3.Error):
                self._cursors[-1].close()
            self._cursors.pop()

    def _note_cursor(self, execute: Callable[..., object], *arguments: Any) -> object:
        self._cursors.append(arguments[-1]["cursor"].cursor)
        return execute(*arguments)

    def _set_busy_timeout(self, seconds: float) -> None:
        (previous,) = self._fetch("PRAGMA busy_timeout")
        if previous != (wanted := milliseconds(seconds)):
            self._restoring.append(f"PRAGMA busy_timeout = {previous}")
            self._execute(f"PRAGMA busy_timeout = {wanted}")

    @staticmethod
    def classify(driver_error: BaseException) -> Failure | None:
        primary_code = getattr(driver_error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
        return {
            sqlite3.SQLITE_ERROR: None,
            sqlite3.SQLITE_BUSY: Failure.LOCK_TIMEOUT,
            # A shared in-memory database refuses at once instead of waiting.
            sqlite3.SQLITE_LOCKED: Failure.COLLISION,
        }.get(primary_code, Failure.AWAY)

    def durability_findings(self, tables: Collection[str]) -> Iterator[Finding]:
        [(file,)] = self._fetch_all("SELECT file FROM pragma_database_list WHERE name = 'main'")
        if not file:
            yield Finding(Risk.VOLATILE, "it is in memory", "Give it a file as its NAME.")
            return
        [(synchronous,)] = self._fetch_all("PRAGMA synchronous")
        [(journal,)] = self._fetch_all("PRAGMA journal_mode")
        level = ("OFF", "NORMAL", "FULL", "EXTRA")[synchronous]
        # Removing a rollback journal is what commits, and only EXTRA waits for the disk then.
        if level != "EXTRA" and (level, journal) != ("FULL", "wal"):
            remedy = "Set PRAGMA synchronous = EXTRA."
            yield Finding(Risk.UNFLUSHED, f"synchronous is {level}", remedy)
        if journal in ("off", "memory"):
            remedy = "Set PRAGMA journal_mode to DELETE or WAL."
            yield Finding(Risk.NO_TRANSACTIONS, f"journal_mode is {journal.upper()}", remedy)
