import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

from django.db.backends.utils import CursorWrapper

from continuity.conf import config
from continuity.db.dialects.base import (
    AT_ONE_MOMENT,
    Dialect,
    Failure,
    Finding,
    Risk,
    Scope,
    milliseconds,
    untested,
)
from continuity.db.dialects.postgresql_pipeline import Pipeline
from continuity.db.dialects.postgresql_standby import (
    REPLICATION,
    WRITE_TO_LOG,
    WRITE_TO_LOG_IF_NAMED,
    confirming,
    names_in,
)
from continuity.db.hosts import lists_several_hosts

# Any user may read these columns.
CANNOT_BE_PROMOTED = """
    SELECT DISTINCT application_name FROM pg_stat_replication
    LEFT JOIN pg_replication_slots ON active_pid = pid
    WHERE slot_type = 'logical' OR application_name IN ('pg_receivewal', 'barman_receive_wal')
"""
SUBSCRIBED = """
    SELECT relname FROM pg_subscription_rel JOIN pg_class ON pg_class.oid = srrelid
    JOIN pg_subscription ON pg_subscription.oid = srsubid
    WHERE subenabled AND pg_table_is_visible(srrelid)
"""
# Patroni does not tell the server its version, but since 3.2 it names its sessions for their job.
UNDER_OLD_PATRONI = """
    SELECT bool_or(application_name = 'Patroni')
        AND NOT bool_or(application_name = 'Patroni heartbeat')
    FROM pg_stat_activity
"""
# A commit that notifies holds a lock for the whole server until it ends. So this commit waits
# for no disk or standby, and only briefly for the lock.
NOTIFY = """
    pg_notify('continuity', identity), set_config('synchronous_commit', 'off', true),
    set_config('lock_timeout', '250', true)
"""


class PostgreSQL(Dialect):
    """Settings are local to the transaction, so a pooler never hands them to another client."""

    now_ms_sql = "FLOOR(EXTRACT(EPOCH FROM STATEMENT_TIMESTAMP()) * 1000)::bigint"
    # Where most values have one row, the planner expects one row for "=", and may sort all of a
    # value's rows from another index. For a range it expects many, and reads only the first.
    equal_before_order_sql = "{0} BETWEEN {1} AND {1}"
    tries_lock_first = True
    has_arrays = True
    has_notifications = True
    timeout_options = ("connect_timeout",)
    # Connection, read-only standby, stalled transaction, login, resources, shutdown, I/O.
    UNAVAILABLE_STATES = ("08", "25006", "25P03", "25P04", "28", "3D", "53", "57", "58")
    _hosts_lock_timeout: str | None = None
    _hosts_cursors: tuple[Any, type] | None = None
    _pipeline: Pipeline | None = None
    _savepoints = 0
    _timeouts_kept = 0
    _found_standby: bool | None = False
    """None while the question is unanswered."""
    _confirms_at_commit = False
    _has_yet_to_ask = False
    _last_had_standby: ClassVar[dict[object, bool]] = {}
    """Whether each server named a standby in this process's last transaction. Only for polls."""

    def exact_text_type(self, length: int) -> str:
        # Spelled out, because Django gives a "varchar" key a second index that "C" does not need.
        return f'character varying({length}) COLLATE "C"'

    def begin(self, scope: Scope, enter_atomic: Callable[[], None], lock_wait: float) -> None:
        lock_ms = milliseconds(config().lock_timeout)
        stall_ms = milliseconds(config().stall_timeout)
        # A worker that freezes while a large reply is on its way does not count as idle.
        stall = [
            f"SET LOCAL idle_in_transaction_session_timeout = {stall_ms}",
            f"SET LOCAL tcp_user_timeout = {stall_ms}",
        ]
        enter_atomic()
        if scope is not Scope.SHARED:
            self._bind_on_the_client()
        if scope is Scope.JOINED:
            # The row lock outlasts this block, so the stall timeout has to as well.
            self._execute_several("; ".join(stall))
            self._hosts_lock_timeout = self._swap_setting("lock_timeout", lock_ms)
            return
        opening, hear = [f"SET LOCAL lock_timeout = {lock_ms}", *stall], None
        # Write to the log, so that the commit waits for the standby even if no row changes.
        if self._must_ask_server:
            opening.append(f"SELECT {WRITE_TO_LOG_IF_NAMED}")
            self._found_standby, hear = None, self._hear_of_standby
        elif self.may_be_replaced:
            opening.append(f"SELECT {WRITE_TO_LOG}")
        # psycopg 2 keeps only the last result, and would skip the COMMIT after our own BEGIN.
        if scope is Scope.OURS and hasattr(self.connection.connection, "pgconn"):
            opening.insert(0, "BEGIN ISOLATION LEVEL READ COMMITTED")
            self._pipeline = Pipeline(self.connection, opening, hear)
            self._pipeline.start()
            return
        if scope is Scope.OURS:
            opening.insert(0, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        answer = self._execute_several("; ".join(opening))
        if hear:
            hear(answer)

    def defer(self, sql: str, params: Sequence[Any] | None = None, rows: int | None = None) -> None:
        if self._pipeline:
            self._pipeline.defer(sql, params, rows)
        else:
            super().defer(sql, params, rows)

    def flush(self) -> None:
        if self._pipeline:
            self._pipeline.flush()

    def savepoint(self) -> str:
        if not self._pipeline:
            return super().savepoint()
        self._savepoints += 1
        self.defer(f"SAVEPOINT continuity_{self._savepoints}")
        return f"continuity_{self._savepoints}"

    def confirm_begun(self) -> None:
        if self._pipeline and not self._pipeline.has_begun:
            self._pipeline.flush()

    def commit_with_deferred(self) -> None:
        if self._pipeline:
            self._pipeline.commit()

    @property
    def missed_commit(self) -> bool:
        return bool(self._pipeline and self._pipeline.missed_commit)

    def begin_reading(self, at_one_moment: bool, enter_atomic: Callable[[], None]) -> None:
        if at_one_moment and self._has_yet_to_ask:
            self._has_yet_to_ask = False
            enter_atomic()
            # Unlike a SELECT, SHOW does not take the transaction's snapshot.
            names = self._execute_several(f"{AT_ONE_MOMENT}; SHOW synchronous_standby_names")
            self._note_standby(bool(names))
            self._confirms_at_commit = bool(names)
        else:
            super().begin_reading(at_one_moment, enter_atomic)

    @property
    def may_be_replaced(self) -> bool:
        chosen = config().automatic_failover
        if chosen is None:
            return self._found_standby is not False or lists_several_hosts(self.connection)
        return chosen

    def confirm_primary(self) -> None:
        write = WRITE_TO_LOG_IF_NAMED if self._found_standby is None else WRITE_TO_LOG
        self._execute(f"SELECT {write}")

    def confirm_primary_if_needed(self) -> None:
        if self._must_ask_server:
            self._has_yet_to_ask = True
            self.connection.execute_wrappers.append(self._ask_with_first_query)

    def remove_wrappers(self) -> None:
        self._remove_wrapper(self._ask_with_first_query)
        if self._pipeline:
            self._remove_wrapper(self._pipeline)
        if self._hosts_cursors:
            driver, factory = self._hosts_cursors
            driver.cursor_factory = factory
            self._hosts_cursors = None

    @property
    def expects_standby(self) -> bool:
        return self.may_be_replaced or (
            self._must_ask_server and self._last_had_standby.get(self._server, False)
        )

    def has_lost_standby(self) -> bool:
        if config().automatic_failover is False:
            return False
        setting, does_not_wait, is_standby, attached = self._fetch(REPLICATION)
        self._last_had_standby[self._server] = bool(names := names_in(setting))
        is_attached = bool(attached) and not names.isdisjoint(["*", *attached])
        return is_standby or (bool(names) and not does_not_wait and not is_attached)

    @property
    def _must_ask_server(self) -> bool:
        """Whether only the server's own settings can tell if it may be replaced."""
        return config().automatic_failover is None and not lists_several_hosts(self.connection)

    @property
    def _server(self) -> object:
        given = self.connection.settings_dict
        return self.connection.alias, given["HOST"], given["PORT"]

    def _hear_of_standby(self, answer: object) -> None:
        self._note_standby(answer is not None)

    def _note_standby(self, is_named: bool) -> None:
        self._found_standby = self._last_had_standby[self._server] = is_named

    def _ask_with_first_query(self, execute: Callable[..., object], sql: str, *rest: Any) -> object:
        if self._has_yet_to_ask and sql.lstrip("( \n").startswith(("SELECT", "WITH")):
            self._has_yet_to_ask, sql = False, confirming(sql)
        return execute(sql, *rest)

    def before_commit(self) -> None:
        if self._confirms_at_commit:
            self.confirm_primary()
        if self._hosts_lock_timeout is not None:
            self._swap_setting("lock_timeout", self._hosts_lock_timeout)

    @contextmanager
    def queueing(self, seconds: float) -> Iterator[None]:
        # lock_timeout starts again whenever a waiter moves up the queue.
        # The server keeps the previous value, so that nothing has to be read.
        self._timeouts_kept += 1
        kept = f"continuity.statement_timeout_{self._timeouts_kept}"
        self.defer(
            f"SELECT set_config('{kept}', current_setting('statement_timeout'), true), "
            f"set_config('statement_timeout', '{milliseconds(seconds)}', true)"
        )
        yield
        # After an error, the rollback restores it.
        self.defer(f"SELECT set_config('statement_timeout', current_setting('{kept}'), true)")
        self._timeouts_kept -= 1

    def blocks_table_lock(self) -> bool:
        waiting = "SELECT 1 FROM pg_locks WHERE locktype = 'relation' AND NOT granted"
        return bool(self._fetch_all(f"{waiting} AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"))

    def listen(self) -> bool:
        # A pooler makes up the pid that it tells the driver. Behind one, LISTEN would stay on a
        # server connection that goes to other clients.
        pid, is_standby = self._fetch("SELECT pg_backend_pid(), pg_is_in_recovery()")
        if is_standby or pid != self.connection.connection.info.backend_pid:
            return False
        # The server's queue of notifications cannot shrink while a frozen listener is connected.
        self._execute(f"SET tcp_user_timeout = {milliseconds(config().stall_timeout)}")
        self._execute("LISTEN continuity")
        return True

    def notify_about(self, select: str, params: Sequence[object]) -> None:
        self._execute(f"SELECT {NOTIFY} FROM ({select}) AS found", params)

    def cursor_for_reading_bytes(self) -> CursorWrapper:
        """Receives bytes in binary instead of hex. psycopg 2 only has hex.

        Do not send bytes this way: a worker that froze halfway through a bound parameter would not
        count as idle, and would keep its lock.
        """
        wrapper, driver = self.connection.cursor(), self.connection.Database  # type: ignore[attr-defined]
        if driver.__name__ == "psycopg":
            wrapper.cursor = driver.Cursor(self.connection.connection)
            wrapper.cursor.format = driver.pq.Format.BINARY
        return wrapper

    def _bind_on_the_client(self) -> None:
        """A worker that froze halfway through a bound parameter would not count as idle."""
        driver, options = self.connection.connection, self.connection.settings_dict["OPTIONS"]
        if options.get("server_side_binding") and hasattr(driver, "pgconn"):
            # Django's backend needs its driver, which other databases' hosts do not have.
            from django.db.backends.postgresql.base import Cursor

            self._hosts_cursors = driver, driver.cursor_factory
            driver.cursor_factory = Cursor

    def _execute_several(self, statements: str) -> Any:
        """Returns the last statement's first value, if it has one."""
        with self.connection.cursor() as wrapper:
            driver = self.connection.Database  # type: ignore[attr-defined]
            if driver.__name__ == "psycopg":
                # Under server_side_binding, psycopg may prepare the SQL as a single statement.
                wrapper.cursor = driver.ClientCursor(self.connection.connection)
            wrapper.execute(statements)
            # psycopg 2 keeps only the last result.
            while driver.__name__ == "psycopg" and wrapper.nextset():
                pass
            return wrapper.fetchone()[0] if wrapper.description else None

    def _swap_setting(self, name: str, value: object) -> str:
        sql = "SELECT current_setting(%s), set_config(%s, %s, true)"
        return str(self._fetch(sql, [name, name, str(value)])[0])

    @staticmethod
    def classify(driver_error: BaseException) -> Failure | None:
        # psycopg and psycopg2 both have diag, but not on errors from the client's side.
        sqlstate = getattr(getattr(driver_error, "diag", None), "sqlstate", None)
        is_outage = not sqlstate or sqlstate.startswith(PostgreSQL.UNAVAILABLE_STATES)
        return {
            "40001": Failure.COLLISION,
            "40P01": Failure.COLLISION,
            "55P03": Failure.LOCK_TIMEOUT,
            "57014": Failure.LOCK_TIMEOUT,
        }.get(sqlstate or "", Failure.UNAVAILABLE if is_outage else None)

    def durability_findings(self, tables: Collection[str]) -> Iterator[Finding]:
        settings = dict(self._fetch_all("SELECT name, setting FROM pg_settings"))
        for name in ("fsync", "synchronous_commit"):
            if settings[name] == "off":
                yield Finding(Risk.UNFLUSHED, f"{name} is off", f"Set {name} = on.")
        level = settings["synchronous_commit"]
        if settings["synchronous_standby_names"] and level in ("local", "remote_write"):
            remedy = "Set synchronous_commit = on."
            yield Finding(Risk.UNREPLICATED, f"synchronous_commit is {level}", remedy)
        yield from self._unpromotable_standbys(settings["synchronous_standby_names"])
        unlogged = "SELECT relname FROM pg_class WHERE relpersistence = 'u'"
        for (table,) in self._fetch_all(f"{unlogged} AND pg_table_is_visible(oid) ORDER BY 1"):
            if table in tables:
                remedy = f"Run ALTER TABLE {table} SET LOGGED."
                yield Finding(Risk.VOLATILE, f"{table} is unlogged", remedy)

    def _unpromotable_standbys(self, setting: str) -> Iterator[Finding]:
        """PostgreSQL counts any replication client with a listed name as a standby."""
        remedy = "List only physical standbys in synchronous_standby_names, each by its name."
        names = names_in(setting)
        if "*" in names:
            cause = "synchronous_standby_names has '*', which also counts logical subscribers"
            yield Finding(Risk.UNREPLICATED, cause, remedy)
        for (name,) in self._fetch_all(CANNOT_BE_PROMOTED):
            if names & {"*", name.lower()}:
                cause = f"the synchronous standby {name!r} cannot be promoted"
                yield Finding(Risk.UNREPLICATED, cause, remedy)

    def other_engine(self) -> str | None:
        (version,) = self._fetch("SELECT version()")
        found = re.search("CockroachDB|-YB-|Redshift|Greenplum|Materialize|RisingWave", version)
        if found:
            return "YugabyteDB" if found[0] == "-YB-" else found[0]
        return None if version.startswith("PostgreSQL") else str(version)

    def topology_findings(self, tables: Collection[str]) -> Iterator[Finding]:
        for (name,) in self._fetch_all("SELECT extname FROM pg_extension ORDER BY 1"):
            if name in ("bdr", "pgactive", "spock"):
                remedy = "Keep the store in a database with one primary."
                yield Finding(Risk.OTHER_WRITERS, f"{name} gives it several primaries", remedy)
            elif name in ("citus", "neon"):
                yield untested(f"PostgreSQL with {name}")
        if self._fetch("SELECT to_regproc('aurora_version') IS NOT NULL")[0]:
            yield untested("Amazon Aurora")
        if self._fetch(UNDER_OLD_PATRONI)[0]:
            remedy = (
                "Upgrade Patroni. Up to 3.0.2, a leader that wakes from a freeze can take over "
                "again, and what its successor acknowledged is lost."
            )
            yield Finding(Risk.UNTESTED, "it is run by a Patroni older than 3.2", remedy)
        if fed := sorted({name for (name,) in self._fetch_all(SUBSCRIBED)} & set(tables)):
            remedy = "Write on the publisher, or disable the subscription before you move here."
            yield Finding(Risk.OTHER_WRITERS, f"a subscription writes to {fed[0]}", remedy)
