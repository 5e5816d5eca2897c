import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

from django.db.backends.utils import CursorWrapper
from django.db.models import Model

from continuity.conf import config
from continuity.db.dialects.base import (
    Dialect,
    Failure,
    Finding,
    Risk,
    Scope,
    milliseconds,
    untested,
)
from continuity.db.hosts import lists_several_hosts

# A commit waits for the synchronous standby only if it has written to the log. This writes no row.
# On a standby, txid_current() fails as a write does.
WRITE_TO_LOG = "SELECT txid_current(), pg_logical_emit_message(true, 'continuity', '')"
STANDBY_NAME = re.compile(r'"([^"]*)"|([^\s,()"]+)')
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


class PostgreSQL(Dialect):
    """Settings are local to the transaction, so a pooler never hands them to another client."""

    now_ms_sql = "FLOOR(EXTRACT(EPOCH FROM STATEMENT_TIMESTAMP()) * 1000)::bigint"
    tries_lock_first = True
    has_notifications = True
    timeout_options = ("connect_timeout",)
    # Connection, read-only standby, stalled transaction, login, resources, shutdown, I/O.
    AWAY_STATES = ("08", "25006", "25P03", "25P04", "28", "3D", "53", "57", "58")
    _hosts_lock_timeout: str | None = None

    def exact_text_type(self, length: int) -> str:
        # Spelled out, because Django gives a "varchar" key a second index that "C" does not need.
        return f'character varying({length}) COLLATE "C"'

    def begin(self, scope: Scope, enter_atomic: Callable[[], None], lock_wait: float) -> None:
        lock_ms = milliseconds(config().lock_timeout)
        stall_ms = milliseconds(config().stall_timeout)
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
            statements = isolation + timeouts if scope is Scope.OURS else timeouts
            if self.may_be_replaced:
                # In case the write finds nothing to change.
                statements += f"; {WRITE_TO_LOG}"
            self._execute_several(statements)

    @property
    def may_be_replaced(self) -> bool:
        chosen = config().automatic_failover
        return lists_several_hosts(self.connection) if chosen is None else chosen

    def confirm_primary(self) -> None:
        """A failover promotes the synchronous standby, so the old primary's commits never end."""
        self._execute(WRITE_TO_LOG)

    def before_commit(self) -> None:
        if self._hosts_lock_timeout is not None:
            self._swap_setting("lock_timeout", self._hosts_lock_timeout)

    @contextmanager
    def queueing(self, seconds: float) -> Iterator[None]:
        # lock_timeout starts again whenever a waiter moves up the queue.
        previous = self._swap_setting("statement_timeout", milliseconds(seconds))
        yield
        # After an error, the rollback restores it.
        self._swap_setting("statement_timeout", previous)

    def blocks_table_lock(self) -> bool:
        waiting = "SELECT 1 FROM pg_locks WHERE locktype = 'relation' AND NOT granted"
        return bool(self._fetch_all(f"{waiting} AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"))

    def hidden_writers(self, model: type[Model]) -> set[object]:
        return set(
            self._fetch_all(
                "SELECT virtualtransaction FROM pg_locks JOIN pg_database ON oid = database "
                "WHERE datname = current_database() AND mode = 'RowExclusiveLock' "
                f"AND relation = '{model._meta.db_table}'::regclass AND pid <> pg_backend_pid()"
            )
        )

    def listen(self) -> bool:
        # A pooler makes up the pid that it tells the driver. Behind one, LISTEN would stay on a
        # server connection that goes to other clients.
        pid, is_standby = self._fetch("SELECT pg_backend_pid(), pg_is_in_recovery()")
        if is_standby or pid != self.connection.connection.info.backend_pid:
            return False
        self._execute("LISTEN continuity")
        return True

    def notify_about(self, select: str, params: Sequence[object]) -> None:
        self._execute(f"SELECT pg_notify('continuity', identity) FROM ({select}) AS found", params)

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
        """Every replication client that matches a name counts, whatever it is."""
        remedy = "List only physical standbys in synchronous_standby_names, each by its name."
        names = {quoted or bare for quoted, bare in STANDBY_NAME.findall(setting.lower())}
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
