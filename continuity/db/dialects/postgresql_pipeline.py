"""Sends the statements of one of our own transactions together, on psycopg 3.

Values are bound on the client, so one query string can carry several statements. A statement whose
result nobody reads is deferred, and travels in front of the next one. The server runs them in
order, and skips the rest of the string after an error, so a COMMIT can travel last.

STATEMENT_TIMESTAMP() is the time at which the whole string arrived.
"""

from collections.abc import Callable, Sequence
from typing import Any

from django import db
from django.db.backends.utils import CursorWrapper
from django.db.transaction import TransactionManagementError

from continuity.db.row_counts import ROW_CHANGED
from continuity.errors import Unavailable

# The driver copies a query several times, so larger writes are sent at once.
MOST_DEFERRED_BYTES = 256 * 1024
# The line break ends a comment that one of the project's execute wrappers may have appended.
SEPARATOR = "\n; "
STALLED = "25P03"

Execute = Callable[[Any, Any, bool, dict[str, Any]], Any]


def _expecting_rows(write: str, count: int) -> str:
    """The same write, which fails on the server unless it matches that many rows."""
    verdict = f"CASE WHEN COUNT(*) <> {count:d} THEN '{ROW_CHANGED}' END"
    return f"WITH changed AS ({write}\nRETURNING 1) SELECT CAST({verdict} AS integer) FROM changed"


class Pipeline:
    """The innermost execute wrapper, so the project's own wrappers see each statement alone."""

    def __init__(
        self, connection: Any, opening: Sequence[str], hear: Callable[[Any], None] | None
    ) -> None:
        """`opening` begins the transaction. `hear` gets the value that its last statement gives."""
        self.has_begun = False
        self.missed_commit = False
        """Whether the server has shown that it never reached the COMMIT."""
        self._connection = connection
        self._driver = connection.connection
        self._client_cursor = connection.Database.ClientCursor
        self._statuses = connection.Database.pq.TransactionStatus
        self._opening = opening
        self._hear = hear
        self._statements = ["; ".join(opening)]
        self._binder = self._client_cursor(self._driver)
        self._size = 0
        self._has_lost_statements = False
        self._deferring: dict[CursorWrapper, tuple[str, int | None]] = {}
        """The statements that pass through the project's wrappers, with their expected rows."""

    def start(self) -> None:
        """Call this inside atomic(). The driver would spend a round trip on its own BEGIN."""
        self._connection.execute_wrappers.append(self)
        self._driver.autocommit = True

    def defer(self, sql: str, params: Sequence[object] | None, rows: int | None) -> None:
        if self._connection.execute_wrappers == [self]:
            self._add(sql if rows is None else _expecting_rows(sql, rows), params)
        else:
            # Not a debug cursor: the query log gets the string that is sent.
            with self._connection.wrap_database_errors:
                cursor = CursorWrapper(self._client_cursor(self._driver), self._connection)
            self._deferring[cursor] = sql.strip(), rows
            cursor.execute(sql, params)  # type: ignore[arg-type]
        if self._size > MOST_DEFERRED_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._statements:
            self._send("SELECT 1")

    def commit(self) -> None:
        """Commits along with the deferred statements. If there are none, the driver commits."""
        if self._has_lost_statements or self._is_aborted():
            raise _aborted()
        if self._statements:
            try:
                self._send("COMMIT")
            except db.Error as error:
                was_stalled = getattr(error.__cause__, "sqlstate", None) == STALLED
                self.missed_commit = was_stalled or self._is_aborted()
                raise

    def __call__(
        self, execute: Execute, sql: Any, params: Any, many: bool, context: dict[str, Any]
    ) -> Any:
        if self._has_lost_statements:
            raise _aborted()
        cursor = context["cursor"].cursor
        if context["cursor"] in self._deferring:
            ours, rows = self._deferring[context["cursor"]]
            if rows is not None:
                # A wrapper may have put a statement or a comment beside ours.
                ours = ours if ours in sql else sql.rstrip("; ")
                sql = sql.replace(ours, _expecting_rows(ours, rows))
            self._add(sql, params)
            return cursor
        is_plain = isinstance(sql, str) and isinstance(params, list | tuple | None) and not many
        if not (is_plain and isinstance(cursor, self._client_cursor)):
            self.flush()
        if not self._statements:
            return execute(sql, params, many, context)
        self._add(sql, params)
        self._run_together(execute, context)
        return cursor

    def _add(self, sql: str, params: Sequence[object] | None) -> None:
        # One by one, because psycopg caches the parsing only of a short query.
        had_lost, self._has_lost_statements = self._has_lost_statements, True
        with self._connection.wrap_database_errors:
            self._statements.append(bound := self._binder.mogrify(sql, params))
        self._has_lost_statements = had_lost
        self._size += len(bound)

    def _run_together(self, execute: Execute, context: dict[str, Any]) -> None:
        """Leaves the cursor at the last statement's result."""
        self._has_lost_statements = True
        sql = SEPARATOR.join(self._statements)
        is_first, self.has_begun = not self.has_begun, True
        self._statements, self._size = [], 0
        try:
            execute(sql, None, False, context)
        except db.Error as error:
            # An aborted transaction refuses everything until a rollback has undone its statements.
            self._has_lost_statements = not self._is_aborted()
            if isinstance(error, db.DataError) and ROW_CHANGED in _message_of(error):
                raise Unavailable(ROW_CHANGED) from None
            raise
        self._has_lost_statements = False
        cursor = context["cursor"].cursor
        if is_first and self._hear:
            for _ in self._opening[1:]:
                cursor.nextset()
            self._hear(cursor.fetchone()[0])
        while cursor.nextset():
            pass

    def _send(self, sql: str) -> None:
        with self._connection.cursor() as wrapper:
            if not isinstance(wrapper.cursor, self._client_cursor):
                wrapper.cursor = self._client_cursor(self._driver)
            wrapper.execute(sql)

    def _is_aborted(self) -> bool:
        return bool(self._driver.pgconn.transaction_status == self._statuses.INERROR)


def _message_of(error: db.Error) -> str:
    """Without the excerpt of the query, which may have any statement's text."""
    return getattr(getattr(error.__cause__, "diag", None), "message_primary", None) or ""


def _aborted() -> TransactionManagementError:
    return TransactionManagementError("An earlier error aborted the transaction.")
