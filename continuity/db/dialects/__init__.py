"""Everything that differs between the supported databases."""

import math
import re
import sqlite3
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from enum import Enum, auto
from typing import Any, ClassVar

from django import db
from django.core.exceptions import ImproperlyConfigured
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper
from django.db.models import Model
from django.utils.functional import cached_property

from continuity.concurrency.arrival_order import Turns
from continuity.conf import config


class Failure(Enum):
    COLLISION = auto()  # A deadlock or the like. Nothing was committed, and a retry may work.
    LOCK_TIMEOUT = auto()
    AWAY = auto()


class Scope(Enum):
    """Whose transaction a change runs in."""

    OURS = auto()  # Read committed: it takes no gap locks, and sees all that preceded the lock.
    SHARED = auto()  # We begin it, the host writes in it: its isolation level is the host's.
    JOINED = auto()  # The caller began it, and will end it.


class Dialect(ABC):
    """One attempt's way of talking to its database.

    What it changes on the connection is noted on it, and never undone by a generator's `finally`.
    After an interrupt, the garbage collector would run that in the middle of a later call.
    """

    now_ms_sql: ClassVar[str]
    """The database's clock as milliseconds since 1970, whatever the session's time zone."""

    as_bytes_sql: ClassVar[str] = "{}"
    """Selects a payload as bytes, whatever was written into its column."""

    tries_lock_first: ClassVar[bool] = False
    """Whether to try a fence row without waiting, before creating it or queueing for it."""

    def __init__(self, connection: BaseDatabaseWrapper) -> None:
        self.connection = connection
        self._restoring: list[str] = []

    @abstractmethod
    def exact_text_type(self, length: int) -> str:
        """A column type that compares and sorts by code point."""

    @abstractmethod
    def begin(self, scope: Scope, enter_atomic: Callable[[], None], lock_wait: float) -> None:
        """Enters the atomic block, with LOCK_TIMEOUT and STALL_TIMEOUT in force.

        `lock_wait` bounds the wait for a lock that the transaction takes as it begins.
        """

    def begin_reading(self, at_one_moment: bool, enter_atomic: Callable[[], None]) -> None:
        """At one moment, the reads all see the same commits. They lock no row."""
        if at_one_moment:
            enter_atomic()
            self._execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def before_commit(self) -> None:  # noqa: B027
        """Undoes the settings that a rollback would undo by itself."""

    def restore_settings(self) -> None:
        """After the commit or the rollback."""
        while self._restoring:
            self._execute(self._restoring.pop())

    def close_cursors(self) -> None:  # noqa: B027
        """After an exception, whose traceback keeps the attempt's cursors alive."""

    def let_go(self) -> None:  # noqa: B027
        """Ends the attempt, without a word to the database. It may be called again."""

    @staticmethod
    @abstractmethod
    def classify(driver_error: BaseException) -> Failure | None: ...

    def queueing(self, seconds: float) -> AbstractContextManager[object]:
        """Bounds a statement that may wait for several locks in a row."""
        return nullcontext()

    def cursor_for_reading_bytes(self) -> CursorWrapper:
        return self.connection.cursor()

    @cached_property
    def largest_payload(self) -> int | None:
        return None

    def now_ms(self) -> int:
        return int(self._fetch(f"SELECT {self.now_ms_sql}")[0])

    def insert_missing(
        self, model: type[Model], columns: Sequence[str], rows: Sequence[Sequence[object]]
    ) -> None:
        """Leaves existing rows as they are. bulk_create() cannot do that safely on MySQL."""
        quote = self.connection.ops.quote_name
        placeholders = f"({', '.join(['%s'] * len(columns))})"
        self._execute(
            f"INSERT INTO {quote(model._meta.db_table)} ({', '.join(map(quote, columns))}) "
            f"VALUES {', '.join([placeholders] * len(rows))} "
            f"{self._keep_existing(quote(columns[0]))}",
            [value for row in rows for value in row],
        )

    def delete_by_key(self, model: type[Model], keys: Sequence[object]) -> int:
        rows = model._default_manager.db_manager(self.connection.alias)
        return rows.filter(pk__in=keys).delete()[0]

    def _keep_existing(self, key_column: str) -> str:
        return "ON CONFLICT DO NOTHING"

    def _execute(self, sql: str, params: Sequence[Any] | None = None) -> None:
        with self.connection.cursor() as cursor:
            cursor.execute(sql, params)

    def _fetch(self, sql: str, params: Sequence[Any] | None = None) -> Sequence[Any]:
        with self.connection.cursor() as cursor:
            cursor.execute(sql, params)
            row: Sequence[Any] = cursor.fetchone()
            return row

    def _remove_wrapper(self, wrapper: Callable[..., object]) -> None:
        if wrapper in self.connection.execute_wrappers:
            self.connection.execute_wrappers.remove(wrapper)


def _ms(seconds: float) -> int:
    return round(seconds * 1000)


class SQLite(Dialect):
    now_ms_sql = "CAST(ROUND((JULIANDAY('now') - 2440587.5) * 86400000) AS INTEGER)"
    as_bytes_sql = "CAST({} AS BLOB)"
    _turns: ClassVar[defaultdict[str, Turns]] = defaultdict(Turns)

    def __init__(self, connection: BaseDatabaseWrapper) -> None:
        super().__init__(connection)
        self._cursors: list[Any] = []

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
            self._turns[self.connection.alias].take(lock_wait, take_lock)

    def begin_reading(self, at_one_moment: bool, enter_atomic: Callable[[], None]) -> None:
        self.connection.execute_wrappers.append(self._note_cursor)
        self._set_busy_timeout(config().lock_timeout)
        if at_one_moment:
            # Not atomic(), which takes the write lock under transaction_mode IMMEDIATE.
            self._execute("BEGIN DEFERRED")
            self._restoring.append("ROLLBACK")

    def let_go(self) -> None:
        self._remove_wrapper(self._note_cursor)

    def close_cursors(self) -> None:
        """One that has rows left keeps its lock, even on a closed connection."""
        while self._cursors:
            with suppress(sqlite3.Error):
                self._cursors[-1].close()
            self._cursors.pop()

    def _note_cursor(self, execute: Callable[..., object], *arguments: Any) -> object:
        self._cursors.append(arguments[-1]["cursor"].cursor)
        return execute(*arguments)

    def _set_busy_timeout(self, seconds: float) -> None:
        (previous,) = self._fetch("PRAGMA busy_timeout")
        if previous != (wanted := _ms(seconds)):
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


class PostgreSQL(Dialect):
    """Settings are local to the transaction, so a pooler never hands them to another client."""

    now_ms_sql = "FLOOR(EXTRACT(EPOCH FROM STATEMENT_TIMESTAMP()) * 1000)::bigint"
    tries_lock_first = True
    # Connection, read-only standby, stalled transaction, login, resources, shutdown, I/O.
    AWAY_STATES = ("08", "25006", "25P03", "25P04", "28", "3D", "53", "57", "58")
    _hosts_lock_timeout: str | None = None

    def exact_text_type(self, length: int) -> str:
        # Spelled out, because Django gives a "varchar" key a second index that "C" does not need.
        return f'character varying({length}) COLLATE "C"'

    def begin(self, scope: Scope, enter_atomic: Callable[[], None], lock_wait: float) -> None:
        lock_ms = _ms(config().lock_timeout)
        stall_ms = _ms(config().stall_timeout)
        # A worker that freezes while a large reply is on its way does not count as idle.
        stall = (
            f"SET LOCAL idle_in_transaction_session_timeout = {stall_ms}; "
            f"SET LOCAL tcp_user_timeout = {stall_ms}"
        )
        enter_atomic()
        if scope is Scope.JOINED:
            # The row lock outlasts this block, so the stall timeout has to as well.
            self._execute_several(stall)
            self._hosts_lock_timeout = self._swap_setting("lock_timeout", lock_ms)
        else:
            isolation = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
            timeouts = f"SET LOCAL lock_timeout = {lock_ms}; {stall}"
            self._execute_several(isolation + timeouts if scope is Scope.OURS else timeouts)

    def before_commit(self) -> None:
        if self._hosts_lock_timeout is not None:
            self._swap_setting("lock_timeout", self._hosts_lock_timeout)

    @contextmanager
    def queueing(self, seconds: float) -> Iterator[None]:
        # lock_timeout starts again whenever a waiter moves up the queue.
        previous = self._swap_setting("statement_timeout", _ms(seconds))
        yield
        # After an error, the rollback restores it.
        self._swap_setting("statement_timeout", previous)

    def cursor_for_reading_bytes(self) -> CursorWrapper:
        """Receives them as they are, and not as hex, which psycopg 2 cannot do.

        Not for sending them: a worker that froze halfway through a bound parameter would not
        count as idle, and would keep its lock.
        """
        wrapper, driver = self.connection.cursor(), self.connection.Database  # type: ignore[attr-defined]
        if driver.__name__ == "psycopg":
            wrapper.cursor = driver.Cursor(self.connection.connection)
            wrapper.cursor.format = driver.pq.Format.BINARY
        return wrapper

    def _execute_several(self, statements: str) -> None:
        with self.connection.cursor() as wrapper:
            driver = self.connection.Database  # type: ignore[attr-defined]
            if driver.__name__ == "psycopg":
                # Under server_side_binding, psycopg may prepare them, which takes only one.
                wrapper.cursor = driver.ClientCursor(self.connection.connection)
            wrapper.execute(statements)

    def _swap_setting(self, name: str, value: object) -> str:
        sql = "SELECT current_setting(%s), set_config(%s, %s, true)"
        return str(self._fetch(sql, [name, name, str(value)])[0])

    @staticmethod
    def classify(driver_error: BaseException) -> Failure | None:
        # psycopg and psycopg2 both have diag, but not on errors from the client's side.
        sqlstate = getattr(getattr(driver_error, "diag", None), "sqlstate", None)
        away = not sqlstate or sqlstate.startswith(PostgreSQL.AWAY_STATES)
        return {
            "40001": Failure.COLLISION,
            "40P01": Failure.COLLISION,
            "55P03": Failure.LOCK_TIMEOUT,
            "57014": Failure.LOCK_TIMEOUT,
        }.get(sqlstate or "", Failure.AWAY if away else None)


class MySQL(Dialect):
    now_ms_sql = "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000)"
    # utf8mb4_bin would ignore a holder's trailing spaces.
    collation: ClassVar[str] = "utf8mb4_0900_bin"
    STATEMENT_OVERHEAD = 8192
    LONGEST_UNION = 250
    # Drivers raise OperationalError for a mistyped column too, so outages have to be listed.
    AWAY_CODES = frozenset(
        {3, 1021, 1030, 1114, 1180}  # Storage is full or failing.
        | {1040, 1044, 1045, 1049, 1129, 1130, 1203, 1226}  # No connection is allowed.
        | {1047, 1053, 1290, 1792, 1836}  # Not ready, shutting down, or read-only.
        | {1317, 1927, 4031, *range(1152, 1162), *range(2000, 3000)}  # The connection broke.
    )

    def exact_text_type(self, length: int) -> str:
        return f"varchar({length}) CHARACTER SET utf8mb4 COLLATE {self.collation}"

    def begin(self, scope: Scope, enter_atomic: Callable[[], None], lock_wait: float) -> None:
        self._apply_session_settings(scope)
        enter_atomic()
        if scope is Scope.OURS:
            self._execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")

    @contextmanager
    def queueing(self, seconds: float) -> Iterator[None]:
        self._longest_statement = seconds
        self.connection.execute_wrappers.append(self._bounded)
        try:
            yield
        finally:
            self.let_go()

    def let_go(self) -> None:
        self._remove_wrapper(self._bounded)

    def _bounded(self, execute: Callable[..., object], sql: str, *arguments: object) -> object:
        return execute(self._time_limited(sql, self._longest_statement), *arguments)

    def _time_limited(self, sql: str, seconds: float) -> str:
        return re.sub("^SELECT", f"SELECT /*+ MAX_EXECUTION_TIME({_ms(seconds)}) */", sql)

    @cached_property
    def largest_payload(self) -> int:
        (packet,) = self._fetch("SELECT @@max_allowed_packet")
        # Drivers send bytes as text, at up to two characters for each.
        return (int(packet) - self.STATEMENT_OVERHEAD) // 2

    def delete_by_key(self, model: type[Model], keys: Sequence[Any]) -> int:
        # A DELETE waits for each locked row that it scans, and for IN it scans a small table whole.
        quote = self.connection.ops.quote_name
        table, key = quote(model._meta.db_table), quote(str(model._meta.pk.column))
        deleted = 0
        with self.connection.cursor() as cursor:
            for start in range(0, len(keys), self.LONGEST_UNION):
                some = keys[start : start + self.LONGEST_UNION]
                wanted = " UNION ALL ".join(["SELECT %s AS pk"] * len(some))
                cursor.execute(
                    f"DELETE {table} FROM ({wanted}) AS wanted "
                    f"STRAIGHT_JOIN {table} FORCE INDEX (PRIMARY) ON {table}.{key} = wanted.pk",
                    some,
                )
                deleted += cursor.rowcount
        return deleted

    def _keep_existing(self, key_column: str) -> str:
        # INSERT IGNORE would take a shared lock, and two callers upgrading theirs deadlock.
        return f"ON DUPLICATE KEY UPDATE {key_column} = {key_column}"

    def _wanted_settings(self) -> dict[str, int]:
        whole_seconds = max(1, int(config().lock_timeout))
        return {"innodb_lock_wait_timeout": whole_seconds, "lock_wait_timeout": whole_seconds}

    def _apply_session_settings(self, scope: Scope) -> None:
        def assign(values: Sequence[int]) -> str:
            pairs = zip(wanted, values, strict=True)
            return "SET " + ", ".join(f"@@session.{name} = {value}" for name, value in pairs)

        wanted = self._wanted_settings()
        previous = self._fetch("SELECT " + ", ".join(f"@@session.{name}" for name in wanted))
        self._restoring.append(assign(previous))
        self._execute(assign(list(wanted.values())))

    @staticmethod
    def classify(driver_error: BaseException) -> Failure | None:
        code = driver_error.args[0] if driver_error.args else None
        away = not code or not isinstance(code, int) or code in MySQL.AWAY_CODES
        return {
            1020: Failure.COLLISION,  # The row changed since the transaction's snapshot.
            1205: Failure.LOCK_TIMEOUT,
            1213: Failure.COLLISION,
            1969: Failure.LOCK_TIMEOUT,  # max_statement_time
            3024: Failure.LOCK_TIMEOUT,  # MAX_EXECUTION_TIME
        }.get(code or 0, Failure.AWAY if away else None)


class MariaDB(MySQL):
    collation = "utf8mb4_nopad_bin"

    def _time_limited(self, sql: str, seconds: float) -> str:
        return f"SET STATEMENT max_statement_time = {seconds:.3f} FOR {sql}"

    def _wanted_settings(self) -> dict[str, int]:
        # A long IN list would become a join, which locks rows in any order.
        return super()._wanted_settings() | {"in_predicate_conversion_threshold": 0}

    def _apply_session_settings(self, scope: Scope) -> None:
        def restore_after_commit() -> None:
            # Failing to put a setting back must not make a committed write look failed.
            with suppress(db.Error):
                self._execute(restore)

        super()._apply_session_settings(scope)
        # The host's value is kept in the session, where it survives a caller's rollback.
        timeout, kept = "@@session.idle_transaction_timeout", "@continuity_idle_timeout"
        hosts = f"CAST(COALESCE({kept}, {timeout}) AS UNSIGNED)"
        restore = f"SET {timeout} = {hosts}, {kept} = NULL"
        self._execute(f"SET {kept} = {hosts}, {timeout} = {math.ceil(config().stall_timeout)}")
        if scope is not Scope.JOINED:
            self._restoring.append(restore)
        elif self.connection.in_atomic_block:
            # The row lock is held until the caller's transaction ends.
            self.connection.on_commit(restore_after_commit)


DIALECTS: dict[str, type[Dialect]] = {"sqlite": SQLite, "postgresql": PostgreSQL, "mysql": MySQL}


def dialect_of(connection: BaseDatabaseWrapper) -> Dialect:
    if connection.vendor not in DIALECTS:
        raise ImproperlyConfigured(f"Continuity does not support {connection.display_name}.")
    if getattr(connection, "mysql_is_mariadb", False):
        return MariaDB(connection)
    return DIALECTS[connection.vendor](connection)


def classify(connection: BaseDatabaseWrapper, error: BaseException | None) -> Failure | None:
    """None for an error that says nothing about availability, such as a missing table."""
    if isinstance(error, db.OperationalError | db.InterfaceError | db.InternalError):
        # Not through dialect_of(), which may have to connect to tell MariaDB from MySQL.
        return DIALECTS[connection.vendor].classify(error.__cause__ or error)
    return None
