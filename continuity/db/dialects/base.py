"""What each supported database has to provide, and the SQL that they share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper
from django.db.models import Model
from django.db.transaction import mark_for_rollback_on_error
from django.utils.functional import cached_property

from continuity.db.row_counts import expect_rows

AT_ONE_MOMENT = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
EMPTY_WRITE = "UPDATE continuity_fence SET fence = fence WHERE 1 = 0"


class Failure(Enum):
    """Why the database could not serve a call that was sound in itself."""

    COLLISION = auto()  # A deadlock or the like. Nothing was committed, and a retry may work.
    LOCK_TIMEOUT = auto()
    UNAVAILABLE = auto()


class Scope(Enum):
    """Whose transaction a write runs in."""

    OURS = auto()  # Read committed: it takes no gap locks, and sees all that preceded the lock.
    SHARED = auto()  # We begin it, the host writes in it: its isolation level is the host's.
    JOINED = auto()  # The caller began it, and will end it.


class Risk(Enum):
    """A way in which a database can break the guarantees."""

    UNFLUSHED = auto()
    NO_TRANSACTIONS = auto()
    VOLATILE = auto()
    UNREPLICATED = auto()
    OTHER_WRITERS = auto()
    UNTESTED = auto()


@dataclass(frozen=True)
class Finding:
    risk: Risk
    cause: str
    remedy: str


def untested(what: str) -> Finding:
    remedy = "Use a database that the manual lists, or test this one and silence the check."
    return Finding(Risk.UNTESTED, f"it is {what}", remedy)


class Dialect(ABC):
    """One attempt's way of talking to its database.

    It remembers what it changes on the connection, and undoes that when the attempt asks. Never
    undo a change in a generator's `finally`: after an interrupt, the garbage collector would run
    that in the middle of a later call.
    """

    now_ms_sql: ClassVar[str]
    """The database's clock as milliseconds since 1970, whatever the session's time zone."""

    as_bytes_sql: ClassVar[str] = "{}"
    """Selects a payload as bytes, whatever was written into its column."""

    equal_before_range_sql: ClassVar[str] = "{0} = {1}"
    """Compares an index's first column with a constant, where the next column has a range."""

    equal_before_order_sql: ClassVar[str] = "{0} = {1}"
    """Compares an index's first column with a value, to read the first row in the index's order."""

    keep_existing_sql: ClassVar[str] = "ON CONFLICT DO NOTHING"
    """Ends an INSERT that leaves existing rows as they are. It is given one of the columns."""

    tries_lock_first: ClassVar[bool] = False
    """Whether to try a fence row without waiting, before creating it or queueing for it."""

    locks_past_snapshot: ClassVar[bool] = False
    """Whether repeatable read can lock a row that is newer than its snapshot, without an error."""

    is_embedded: ClassVar[bool] = False
    """Whether the database runs inside this process, so that there is no server and no socket."""

    has_arrays: ClassVar[bool] = False
    """Whether a statement can take its rows as arrays, with unnest() and a lateral join."""

    has_notifications: ClassVar[bool] = False

    timeout_options: ClassVar[tuple[str, ...]] = ()
    """The driver's options that limit how long it waits for a silent server."""

    has_several_primaries: ClassVar[bool] = False
    """Whether other nodes write too. They know nothing of this one's locks and clock."""

    node = ""
    """With several primaries, the name of the connected one. catch_up() sets it."""

    def __init__(self, connection: BaseDatabaseWrapper) -> None:
        self.connection = connection
        self._restoring: list[str] = []

    @staticmethod
    def recognises(connection: BaseDatabaseWrapper) -> bool:
        """Tells apart servers that share one Django vendor. It may connect."""
        return True

    @staticmethod
    def is_in_memory(connection: Any) -> bool:
        """Whether closing the connection would destroy the database."""
        return False

    def is_in_use(self) -> bool:
        """Whether the server is in this dialect's cluster. Asked once for each connection."""
        return True

    def catch_up(self) -> None:  # noqa: B027
        """Runs before each attempt, so that its reads see every acknowledged write."""

    def watch_for_writes(self) -> Callable[[], bool]:
        """Returns a function that stops watching, and says whether a row may have been written."""
        return lambda: True

    def rewrite(self, model: type[Model], counter: str, keys: Sequence[str]) -> None:  # noqa: B027
        """Makes locks on these rows count on every primary. `counter` is any integer column."""

    def is_still_member(self) -> bool:
        """A node that leaves its cluster may report a conflict for a commit that got through."""
        return True

    @staticmethod
    def ends_transaction(driver_error: BaseException) -> bool:
        """Whether the server has rolled back the whole transaction, and would begin a new one."""
        return False

    def other_engine(self) -> str | None:
        """The server's product name, if it only imitates this database."""
        return None

    def topology_findings(self, tables: Collection[str]) -> Iterator[Finding]:
        """Other servers that can change these tables, and clusters that we have not tested."""
        return iter(())

    @abstractmethod
    def durability_findings(self, tables: Collection[str]) -> Iterator[Finding]:
        """Unsafe settings, including those of this connection's role and OPTIONS."""

    @abstractmethod
    def exact_text_type(self, length: int) -> str:
        """A column type that compares and sorts by code point."""

    @abstractmethod
    def begin(self, scope: Scope, enter_atomic: Callable[[], None], lock_wait: float) -> None:
        """Enters the atomic block, with LOCK_TIMEOUT and STALL_TIMEOUT in force.

        `lock_wait` bounds the wait for a lock that the transaction takes as it begins.
        """

    def begin_reading(self, at_one_moment: bool, enter_atomic: Callable[[], None]) -> None:
        """With `at_one_moment`, all of the reads see the same commits. They lock no row."""
        if at_one_moment:
            enter_atomic()
            self._execute(AT_ONE_MOMENT)

    @property
    def may_be_replaced(self) -> bool:
        """Whether another server can become the primary while this one still answers.

        If so, begin() also makes sure that its transaction commits only on the primary.
        """
        return False

    def confirm_primary(self) -> None:  # noqa: B027
        """Returns only if this server has every write that was acknowledged before now."""

    def confirm_primary_if_needed(self) -> None:  # noqa: B027
        """If only the server knows whether it may be replaced, the first query confirms it."""

    @property
    def expects_standby(self) -> bool:
        """Whether has_lost_standby() is worth its query."""
        return False

    def has_lost_standby(self) -> bool:
        """Whether a commit would hang now, as on a replaced primary. This commits nothing."""
        return False

    def check_writable(self) -> None:
        """Raises a database error if a write would be refused. It changes and locks no row."""
        self._execute(EMPTY_WRITE)

    def change(self, sql: str, params: Sequence[Any] | None = None) -> int:
        """Runs a write now, and returns the number of rows that it matched."""
        with mark_for_rollback_on_error(self.connection.alias), self.connection.cursor() as cursor:
            cursor.execute(sql, params)
            return int(cursor.rowcount)

    def defer(self, sql: str, params: Sequence[Any] | None = None, rows: int | None = None) -> None:
        """Runs a statement before the next one, which may then be the one to raise its error.

        With `rows`, it is a write that must match that many.
        """
        changed = self.change(sql, params)
        if rows is not None:
            expect_rows(changed, rows)

    def flush(self) -> None:  # noqa: B027
        """Runs the deferred statements now."""

    def savepoint(self) -> str:
        return str(self.connection.savepoint())

    def confirm_begun(self) -> None:  # noqa: B027
        """Runs before a commit's outcome can be unknown, so that a dead connection is retried."""

    def before_commit(self) -> None:  # noqa: B027
        """Undoes the settings that a rollback would undo by itself."""

    def commit_with_deferred(self) -> None:  # noqa: B027
        """If statements are still deferred, sends them and the COMMIT together."""

    @property
    def missed_commit(self) -> bool:
        """Whether the error of commit_with_deferred() certainly came before the COMMIT."""
        return False

    def restore_settings(self) -> None:
        """After the commit or the rollback."""
        while self._restoring:
            self._execute(self._restoring.pop())

    def close_cursors(self) -> None:  # noqa: B027
        """Needed after an exception, whose traceback keeps the attempt's cursors alive."""

    def remove_wrappers(self) -> None:  # noqa: B027
        """Takes our execute wrappers and cursors off the connection. It is idempotent."""

    @staticmethod
    @abstractmethod
    def classify(driver_error: BaseException) -> Failure | None: ...

    def queueing(self, seconds: float) -> AbstractContextManager[object]:
        """Bounds a statement that may wait for several locks in a row."""
        return nullcontext()

    def blocks_table_lock(self) -> bool:
        """Whether something like a migration waits to lock a table that this transaction read."""
        return False

    def listen(self) -> bool:
        """Has this connection receive notifications, and returns whether it will."""
        return False

    def notify_about(self, select: str, params: Sequence[object]) -> None:  # noqa: B027
        """Tells the listeners each `identity` that the query finds. Never in a transaction."""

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
        self.defer(
            f"INSERT INTO {quote(model._meta.db_table)} ({', '.join(map(quote, columns))}) "
            f"VALUES {', '.join([placeholders] * len(rows))} "
            f"{self.keep_existing_sql.format(quote(columns[0]))}",
            [value for row in rows for value in row],
        )

    def deletions(
        self, model: type[Model], keys: Sequence[object]
    ) -> Iterator[tuple[str, Sequence[object]]]:
        """The statements that delete these rows, each with its parameters."""
        table, key = self._table_and_key(model)
        yield f"DELETE FROM {table} WHERE {key} IN ({', '.join(['%s'] * len(keys))})", keys

    def _table_and_key(self, model: type[Model]) -> tuple[str, str]:
        quote = self.connection.ops.quote_name
        return quote(model._meta.db_table), quote(str(model._meta.pk.column))

    def _execute(self, sql: str, params: Sequence[Any] | None = None) -> None:
        with self.connection.cursor() as cursor:
            cursor.execute(sql, params)

    def _fetch(self, sql: str, params: Sequence[Any] | None = None) -> Sequence[Any]:
        with self.connection.cursor() as cursor:
            cursor.execute(sql, params)
            row: Sequence[Any] = cursor.fetchone()
            return row

    def _fetch_all(self, sql: str) -> list[Any]:
        with self.connection.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())

    def _remove_wrapper(self, wrapper: Callable[..., object]) -> None:
        if wrapper in self.connection.execute_wrappers:
            self.connection.execute_wrappers.remove(wrapper)


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
