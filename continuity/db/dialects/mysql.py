import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

from django.db import DatabaseError, Error
from django.db.models import Model
from django.utils.functional import cached_property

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
from continuity.db.libraries.django_state import after_transaction
from continuity.errors import Unavailable

RUNNING_CHANNELS = (
    "SELECT 1 FROM performance_schema.replication_applier_status "
    "WHERE service_state = 'ON' AND LOCATE('group_replication_', channel_name) <> 1"
)


def _lock_wait(seconds: float) -> int:
    """InnoDB counts lock waits in whole seconds."""
    return max(1, int(seconds))


def _assigning(settings: Mapping[str, int]) -> str:
    return ", ".join(f"@@session.{name} = {value}" for name, value in settings.items())


def _hosts_value(name: str) -> str:
    """SQL for the host's setting. A variable keeps it across joined writes, without a query."""
    return f"CAST(COALESCE(@continuity_{name}, @@session.{name}) AS UNSIGNED)"


def _replacing(settings: Mapping[str, int]) -> str:
    keeping = ", ".join(f"@continuity_{name} = {_hosts_value(name)}" for name in settings)
    return f"{keeping}, {_assigning(settings)}"


def _putting_back(names: Iterable[str]) -> str:
    return ", ".join(
        f"@@session.{name} = {_hosts_value(name)}, @continuity_{name} = NULL" for name in names
    )


class MySQL(Dialect):
    now_ms_sql = "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000)"
    # utf8mb4_bin would ignore a holder's trailing spaces.
    collation: ClassVar[str] = "utf8mb4_0900_bin"
    # With "=", and many deleted rows not yet purged, MariaDB ignores the range and reads all rows.
    equal_before_range_sql = "{0} >= {1} AND {0} <= {1}"
    # INSERT IGNORE would take a shared lock, and two callers upgrading theirs deadlock.
    keep_existing_sql = "ON DUPLICATE KEY UPDATE {0} = {0}"
    locks_past_snapshot = True
    timeout_options = ("connect_timeout", "read_timeout")
    idle_timeout: ClassVar[str] = "wait_timeout"
    """The session variable that ends a stalled transaction. MySQL has no dedicated one."""
    STATEMENT_OVERHEAD = 8192
    LONGEST_UNION = 250
    UNKNOWN_VARIABLE = 1193
    # Drivers raise OperationalError for a mistyped column too, so outages have to be listed.
    UNAVAILABLE_CODES = frozenset(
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

    def check_writable(self) -> None:
        super().check_writable()
        # An administrator's write passes read_only. Newer MariaDB gives its value as a word.
        if self._variable("read_only") not in (0, "OFF"):
            raise Unavailable("The server has read_only set.")

    @contextmanager
    def queueing(self, seconds: float) -> Iterator[None]:
        self._longest_statement = seconds
        self.connection.execute_wrappers.append(self._bounded)
        try:
            yield
        finally:
            self._remove_wrapper(self._bounded)

    def remove_wrappers(self) -> None:
        self._remove_wrapper(self._bounded)

    def _bounded(self, execute: Callable[..., object], sql: str, *arguments: object) -> object:
        hint = f"/*+ MAX_EXECUTION_TIME({milliseconds(self._longest_statement)}) */"
        shorter, usual = _lock_wait(self._longest_statement), _lock_wait(config().lock_timeout)
        # The SET statements below pass through this wrapper too.
        if sql.startswith(("SELECT", "SET")) or shorter >= usual:
            return execute(re.sub("^SELECT", f"SELECT {hint}", sql), *arguments)
        # MySQL ignores that hint in a write, which only the session's setting can bound.
        self._set_lock_wait(shorter)
        try:
            result = execute(sql, *arguments)
        except DatabaseError as error:
            # Any other error ends the attempt, which then restores the host's setting.
            if self.classify(error) is Failure.LOCK_TIMEOUT:
                self._set_lock_wait(usual)
            raise
        self._set_lock_wait(usual)
        return result

    def _set_lock_wait(self, seconds: int) -> None:
        self._execute(f"SET @@session.innodb_lock_wait_timeout = {seconds}")

    @cached_property
    def largest_payload(self) -> int:
        (packet,) = self._fetch("SELECT @@max_allowed_packet")
        # Drivers send bytes as text, at up to two characters a byte.
        return (int(packet) - self.STATEMENT_OVERHEAD) // 2

    def blocks_table_lock(self) -> bool:
        # Without the PROCESS privilege this shows only our user's sessions, such as the workers'.
        return bool(
            self._fetch_all(
                "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() "
                "AND state = 'Waiting for table metadata lock' AND LOCATE('continuity_', info)"
            )
        )

    def deletions(
        self, model: type[Model], keys: Sequence[object]
    ) -> Iterator[tuple[str, Sequence[object]]]:
        # A DELETE waits for each locked row that it scans, and for IN it scans a small table whole.
        table, key = self._table_and_key(model)
        join = f"STRAIGHT_JOIN {table} FORCE INDEX (PRIMARY) ON {table}.{key} = wanted.pk"
        for start in range(0, len(keys), self.LONGEST_UNION):
            some = keys[start : start + self.LONGEST_UNION]
            wanted = " UNION ALL ".join(["SELECT %s AS pk"] * len(some))
            yield f"DELETE {table} FROM ({wanted}) AS wanted {join}", some

    def _ask(self, expressions: str, prefix: str = "") -> Sequence[Any]:
        return self._fetch(f"{prefix} SELECT {expressions}")

    def _variable(self, name: str) -> Any:
        """None if the server has no such variable."""
        try:
            return self._ask(f"@@global.{name}")[0]
        except DatabaseError as error:
            if error.args[:1] != (self.UNKNOWN_VARIABLE,):
                raise
        return None

    def _wanted_settings(self) -> dict[str, int]:
        whole_seconds = _lock_wait(config().lock_timeout)
        return {"innodb_lock_wait_timeout": whole_seconds, "lock_wait_timeout": whole_seconds}

    def _apply_session_settings(self, scope: Scope) -> None:
        wanted = self._wanted_settings()
        idle = {self.idle_timeout: math.ceil(config().stall_timeout)}
        if scope is not Scope.JOINED:
            self._restoring.append(f"SET {_putting_back(wanted | idle)}")
            self._execute(f"SET {_replacing(wanted | idle)}")
            return
        previous = self._fetch("SELECT " + ", ".join(f"@@session.{name}" for name in wanted))
        self._restoring.append(f"SET {_assigning(dict(zip(wanted, previous, strict=True)))}")
        # The row lock lasts until the caller's transaction ends, so the timeout has to as well.
        after_transaction(self.connection, lambda: self._try(f"SET {_putting_back(idle)}"))
        self._execute(f"SET {_assigning(wanted)}, {_replacing(idle)}")

    def _try(self, sql: str) -> None:
        """Failing to put a setting back must not make a committed write look failed."""
        with suppress(Error):
            try:
                self._execute(sql)
            except BaseException:
                # No attempt covers this statement, and an interrupt may leave its reply unread.
                with suppress(Error):
                    self.connection.close()
                raise

    @staticmethod
    def ends_transaction(driver_error: BaseException) -> bool:
        match driver_error.args:
            # A deadlock, or a conflict with another node of Galera or of a replication group.
            case (1213 | 3101, *_):
                return True
            case (1180, str(text)):
                return " 149 " in text  # InnoDB's own number for a deadlock.
            # After those errors, Django fails to roll back to a savepoint, and raises 1305 instead.
            case (1305, *_) if driver_error.__context__:
                return MySQL.ends_transaction(driver_error.__context__)
        return False

    @staticmethod
    def classify(driver_error: BaseException) -> Failure | None:
        if MySQL.ends_transaction(driver_error):
            return Failure.COLLISION
        code = driver_error.args[0] if driver_error.args else None
        is_outage = not code or not isinstance(code, int) or code in MySQL.UNAVAILABLE_CODES
        return {
            1020: Failure.COLLISION,  # The row changed since the transaction's snapshot.
            1205: Failure.LOCK_TIMEOUT,
            1969: Failure.LOCK_TIMEOUT,  # max_statement_time
            3024: Failure.LOCK_TIMEOUT,  # MAX_EXECUTION_TIME
        }.get(code or 0, Failure.UNAVAILABLE if is_outage else None)

    def durability_findings(self, tables: Collection[str]) -> Iterator[Finding]:
        [(flush, log_bin, sync_binlog, default_engine)] = self._fetch_all(
            "SELECT @@innodb_flush_log_at_trx_commit, @@log_bin, @@sync_binlog, "
            "@@default_storage_engine"
        )
        # With a binary log, recovery undoes the transactions that are missing from it.
        flushes = {
            "innodb_flush_log_at_trx_commit": flush,
            "sync_binlog": sync_binlog if log_bin else 1,
        }
        for name, value in flushes.items():
            if value != 1:
                yield Finding(Risk.UNFLUSHED, f"{name} is {value}", f"Set {name} = 1.")
        if not log_bin:
            # A retried save would find its first copy before that is on disk, and be acknowledged.
            cause = "log_bin is off, and InnoDB then shows a commit before it is on disk"
            yield Finding(Risk.UNFLUSHED, cause, "Set log_bin, and sync_binlog = 1.")
        engines = dict(
            self._fetch_all(
                "SELECT table_name, engine FROM information_schema.tables "
                "WHERE table_schema = DATABASE()"
            )
        )
        for table in sorted(tables):
            if table in engines and engines[table] != "InnoDB":
                remedy = f"Run ALTER TABLE {table} ENGINE = InnoDB."
                yield Finding(Risk.NO_TRANSACTIONS, f"{table} uses {engines[table]}", remedy)
        if default_engine != "InnoDB":
            cause = f"migrations would create tables with {default_engine}"
            yield Finding(Risk.NO_TRANSACTIONS, cause, "Set default_storage_engine = InnoDB.")

    def other_engine(self) -> str | None:
        names = " ".join(self._fetch("SELECT VERSION(), @@version_comment"))
        found = re.search("TiDB|Vitess|PlanetScale|OceanBase|SingleStore|MemSQL|Xpand|Dolt", names)
        return found[0] if found else None

    def topology_findings(self, tables: Collection[str]) -> Iterator[Finding]:
        if self._variable("aurora_version"):
            yield untested("Amazon Aurora")
        if self._is_replica() and not self._variable("read_only"):
            yield untested("a replica that also takes writes")
        yield from self._cluster_findings()

    def _is_replica(self) -> bool:
        with suppress(DatabaseError):  # This user may not read that table.
            return bool(self._fetch_all(RUNNING_CHANNELS))
        return False

    def _cluster_findings(self) -> Iterator[Finding]:
        if self._variable("wsrep_on"):
            remedy = "Use MariaDB's Galera, or a single server."
            yield Finding(Risk.OTHER_WRITERS, "it is a Galera cluster of MySQL servers", remedy)
