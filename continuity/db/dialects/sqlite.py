import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from django.db import OperationalError
from django.db.backends.base.base import BaseDatabaseWrapper

from continuity.conf import config
from continuity.db.dialects.base import EMPTY_WRITE, Dialect, Failure, Finding, Risk, Scope
from continuity.db.dialects.sqlite_locks import BusyTimeout, Writers, is_busy, pragma
from continuity.errors import Unavailable


class SQLite(Dialect):
    now_ms_sql = "CAST(ROUND((JULIANDAY('now') - 2440587.5) * 86400000) AS INTEGER)"
    as_bytes_sql = "CAST({} AS BLOB)"
    is_embedded = True
    _writers: ClassVar[defaultdict[str, Writers]] = defaultdict(Writers)

    def __init__(self, connection: BaseDatabaseWrapper) -> None:
        super().__init__(connection)
        self._cursors: list[Any] = []
        self._busy_timeout: BusyTimeout | None = None
        self._only_reads = False
        self._locked_at: float | None = None

    @staticmethod
    def is_in_memory(connection: Any) -> bool:
        return bool(connection.is_in_memory_db())

    def exact_text_type(self, length: int) -> str:
        return f"varchar({length})"

    def begin(self, scope: Scope, enter_atomic: Callable[[], None], lock_wait: float) -> None:
        def try_lock() -> None:
            if scope is not Scope.JOINED and not self.connection.in_atomic_block:
                self._commit_durably_from_now_on()
                enter_atomic()
            # SQLite's one lock is taken by writing. A transaction that has already read
            # cannot wait for the lock, so this is the first statement.
            self._execute(EMPTY_WRITE)

        def take_lock(time_left: float) -> None:
            writers.leave_gap()
            timeout.poll(try_lock, time_left, by_age=True)
            self._locked_at = time.perf_counter()

        writers, timeout = self._writers[self.connection.alias], self._wrap_statements()
        if scope is Scope.JOINED:
            # The caller may have the lock already, and must not queue behind its waiters.
            enter_atomic()
            timeout.poll(try_lock, lock_wait, by_age=True)
        else:
            writers.run(lock_wait, take_lock)
        # The commit waits for readers. It blocks new readers meanwhile, so it need not poll.
        timeout.set(config().lock_timeout)

    def begin_reading(self, at_one_moment: bool, enter_atomic: Callable[[], None]) -> None:
        self._wrap_statements()
        if at_one_moment:
            # Not atomic(), which takes the write lock under transaction_mode IMMEDIATE.
            self._execute("BEGIN DEFERRED")
            self._restoring.append("ROLLBACK")
        self._only_reads = True

    def commit_durably(self) -> None:
        """Removing a rollback journal is what commits, and only EXTRA waits for the disk then."""
        pragma(self.connection, "synchronous = EXTRA")

    def check_writable(self) -> None:
        assert self._busy_timeout
        if (file := self._file()) and not os.access(os.path.dirname(file), os.W_OK):
            raise Unavailable("SQLite cannot create its journal in a read-only directory.")
        self._only_reads = False
        self._busy_timeout.set(0)
        try:
            super().check_writable()
        except OperationalError as error:
            # SQLite refuses a read-only file before it asks for the lock.
            if not is_busy(error):
                raise

    def restore_settings(self) -> None:
        self._only_reads = False
        if self._locked_at is not None:
            self._writers[self.connection.alias].note_unlocked(self._locked_at)
        super().restore_settings()
        if self._busy_timeout:
            self._busy_timeout.restore()

    def remove_wrappers(self) -> None:
        self._remove_wrapper(self._run_statement)

    def close_cursors(self) -> None:
        """A cursor with unread rows keeps its lock, even on a closed connection."""
        while self._cursors:
            with suppress(sqlite3.Error):
                self._cursors[-1].close()
            self._cursors.pop()

    def _file(self) -> str:
        """Empty for a database in memory."""
        return str(self._fetch("SELECT file FROM pragma_database_list WHERE name = 'main'")[0])

    def _wrap_statements(self) -> BusyTimeout:
        """Has the attempt's statements pass through _run_statement()."""
        self.connection.execute_wrappers.append(self._run_statement)
        self._busy_timeout = BusyTimeout(self.connection)
        return self._busy_timeout

    def _run_statement(self, execute: Callable[..., object], sql: str, *arguments: Any) -> object:
        self._cursors.append(arguments[-1]["cursor"].cursor)
        if self._only_reads and self._busy_timeout:
            if sql.lstrip("( \n").startswith(("SELECT", "WITH")):
                statement = partial(execute, sql, *arguments)
                return self._busy_timeout.poll(statement, config().lock_timeout)
            # A commit may follow, which no wrapper could retry.
            self._only_reads = False
            self._busy_timeout.set(config().lock_timeout)
        return execute(sql, *arguments)

    def _commit_durably_from_now_on(self) -> None:
        """For a connection that durable_commits.py left out, or that was changed as it opened."""
        known, driver = vars(self.connection), self.connection.connection
        if known.get("_continuity_durable") is not driver:
            self.commit_durably()
            known["_continuity_durable"] = driver

    @staticmethod
    def classify(driver_error: BaseException) -> Failure | None:
        primary_code = getattr(driver_error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
        return {
            sqlite3.SQLITE_ERROR: None,
            sqlite3.SQLITE_BUSY: Failure.LOCK_TIMEOUT,
            # A shared in-memory database refuses at once instead of waiting.
            sqlite3.SQLITE_LOCKED: Failure.COLLISION,
        }.get(primary_code, Failure.UNAVAILABLE)

    def durability_findings(self, tables: Collection[str]) -> Iterator[Finding]:
        if not self._file():
            yield Finding(Risk.VOLATILE, "it is in memory", "Give it a file as its NAME.")
            return
        [(synchronous,)] = self._fetch_all("PRAGMA synchronous")
        [(journal,)] = self._fetch_all("PRAGMA journal_mode")
        level = ("OFF", "NORMAL", "FULL", "EXTRA")[synchronous]
        if level != "EXTRA" and (level, journal) != ("FULL", "wal"):
            remedy = "Do not lower PRAGMA synchronous, which the store sets to EXTRA."
            yield Finding(Risk.UNFLUSHED, f"synchronous is {level}", remedy)
        if journal in ("off", "memory"):
            remedy = "Set PRAGMA journal_mode to DELETE or WAL."
            yield Finding(Risk.NO_TRANSACTIONS, f"journal_mode is {journal.upper()}", remedy)
