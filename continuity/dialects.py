"""Everything that differs between the supported databases."""

import math
import re
import sqlite3
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from enum import Enum, auto
from functools import cached_property
from typing import Any, ClassVar

from django import db
from django.core.exceptions import ImproperlyConfigured
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper
from django.db.models import Model
from django.db.transaction import atomic

from continuity.conf import config
from continuity.turns import Turns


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
    now_ms_sql: ClassVar[str]
    """The database's clock as milliseconds since 1970, whatever the session's time zone."""

    as_bytes_sql: ClassVar[str] = "{}"
    """Selects a payload as bytes, whatever was written into its column."""

    tries_lock_first: ClassVar[bool] = False
    """Whether to try a fence row without waiting, before creating it or queueing for it."""

    def __init__(self, connection: BaseDatabaseWrapper) -> None:
        self.connection = connection

    @abstractmethod
    def exact_text_type(self, length: int) -> str:
        """A column type that compares and sorts by code point."""

    @abstractmethod
    def transaction(self, scope: Scope) -> AbstractContextManager[object]:
        """An atomic block with LOCK_TIMEOUT and STALL_TIMEOUT in force."""

    @staticmethod
    @abstractmethod
    def classify(driver_error: BaseException) -> Failure | None: ...

    def reading(self) -> AbstractContextManager[object]:
        return nullcontext()

    def queueing(self, seconds: float) -> AbstractContextManager[object]:
        """Bounds a statement that may wait for several locks in a row."""
        return nullcontext()

    @contextmanager
    def at_one_moment(self) -> Iterator[None]:
        """Reads that all see the same commits, and lock no row."""
        with atomic(self.connection.alias):
            self._execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield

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

    def _restore(self, sql: str) -> None:
        # Failing to put a setting back must not make a committed write look failed.
        with suppress(db.Error):
            if self.connection.connection is not None:
                self._execute(sql)


def _ms(seconds: float) -> int:
    return round(seconds * 1000)


class SQLite(Dialect):
    now_ms_sql = "CAST(ROUND((JULIANDAY('now') - 2440587.5) * 86400000) AS INTEGER)"
    as_bytes_sql = "CAST({} AS BLOB)"
    _turns: ClassVar[defaultdict[str, Turns]] = defaultdict(Turns)

    def exact_text_type(self, length: int) -> str:
        return f"varchar({length})"

    @contextmanager
    def transaction(self, scope: Scope) -> Iterator[None]:
        patience = config().lock_timeout
        # SQLite's waiters poll, so a thread that writes without a pause would starve renewal.
        # A caller's transaction may have the lock already, and must not queue behind its waiters.
        turns = self._turns[self.connection.alias]
        with ExitStack() as until_the_end:
            with nullcontext(patience) if scope is Scope.JOINED else turns.take(patience) as left:
                until_the_end.enter_context(self._busy_timeout(left))
                until_the_end.enter_context(atomic(self.connection.alias))
                # SQLite's one lock is taken by writing. A transaction that has read may not
                # wait for it, so this comes before anything else.
                self._execute("UPDATE continuity_fence SET fence = fence WHERE 0")
            yield

    def reading(self) -> AbstractContextManager[object]:
        return self._busy_timeout(config().lock_timeout)

    @contextmanager
    def at_one_moment(self) -> Iterator[None]:
        # Not atomic(), which takes the write lock under transaction_mode IMMEDIATE.
        self._execute("BEGIN DEFERRED")
        try:
            yield
        finally:
            self._restore("ROLLBACK")

    @contextmanager
    def _busy_timeout(self, seconds: float) -> Iterator[None]:
        (previous,) = self._fetch("PRAGMA busy_timeout")
        if previous == (wanted := _ms(seconds)):
            yield
            return
        self._execute(f"PRAGMA busy_timeout = {wanted}")
        try:
            yield
        finally:
            self._restore(f"PRAGMA busy_timeout = {previous}")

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

    def exact_text_type(self, length: int) -> str:
        # Spelled out, because Django gives a "varchar" key a second index that "C" does not need.
        return f'character varying({length}) COLLATE "C"'

    @contextmanager
    def transaction(self, scope: Scope) -> Iterator[None]:
        lock_ms = _ms(config().lock_timeout)
        stall_ms = _ms(config().stall_timeout)
        # A worker that freezes while a large reply is on its way does not count as idle.
        stall = (
            f"SET LOCAL idle_in_transaction_session_timeout = {stall_ms}; "
            f"SET LOCAL tcp_user_timeout = {stall_ms}"
        )
        with atomic(self.connection.alias):
            if scope is Scope.JOINED:
                # The row lock outlasts this block, so the stall timeout has to as well.
                self._execute(stall)
                with self._setting("lock_timeout", lock_ms):
                    yield
            else:
                isolation = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
                timeouts = f"SET LOCAL lock_timeout = {lock_ms}; {stall}"
                self._execute(isolation + timeouts if scope is Scope.OURS else timeouts)
                yield

    def queueing(self, seconds: float) -> AbstractContextManager[object]:
        # lock_timeout starts again whenever a waiter moves up the queue.
        return self._setting("statement_timeout", _ms(seconds))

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

    @contextmanager
    def _setting(self, name: str, value: int) -> Iterator[None]:
        previous, _ = self._fetch(
            "SELECT current_setting(%s), set_config(%s, %s, true)", [name, name, str(value)]
        )
        yield
        # After an error, the rollback restores it.
        if not self.connection.needs_rollback:
            self._execute("SELECT set_config(%s, %s, true)", [name, previous])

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

    @contextmanager
    def transaction(self, scope: Scope) -> Iterator[None]:
        with self._session_settings(), self._stall_timeout(scope), atomic(self.connection.alias):
            if scope is Scope.OURS:
                self._execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            yield

    def queueing(self, seconds: float) -> AbstractContextManager[object]:
        def bounded(execute: Callable[..., object], sql: str, *args: object) -> object:
            return execute(self._time_limited(sql, seconds), *args)

        return self.connection.execute_wrapper(bounded)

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

    @contextmanager
    def _session_settings(self) -> Iterator[None]:
        def assign(values: Sequence[int]) -> str:
            pairs = zip(wanted, values, strict=True)
            return "SET " + ", ".join(f"@@session.{name} = {value}" for name, value in pairs)

        wanted = self._wanted_settings()
        previous = self._fetch("SELECT " + ", ".join(f"@@session.{name}" for name in wanted))
        self._execute(assign(list(wanted.values())))
        try:
            yield
        finally:
            self._restore(assign(previous))

    def _stall_timeout(self, scope: Scope) -> AbstractContextManager[object]:
        return nullcontext()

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

    @contextmanager
    def _stall_timeout(self, scope: Scope) -> Iterator[None]:
        # The host's value is kept in the session, where it survives a caller's rollback.
        timeout, kept = "@@session.idle_transaction_timeout", "@continuity_idle_timeout"
        hosts = f"CAST(COALESCE({kept}, {timeout}) AS UNSIGNED)"
        self._execute(f"SET {kept} = {hosts}, {timeout} = {math.ceil(config().stall_timeout)}")

        def restore() -> None:
            self._restore(f"SET {timeout} = {hosts}, {kept} = NULL")

        try:
            yield
        finally:
            if scope is not Scope.JOINED:
                restore()
            elif self.connection.in_atomic_block:
                # The row lock is held until the caller's transaction ends.
                self.connection.on_commit(restore)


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
