"""Asks each database what could make it forget a commit."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper


class Risk(Enum):
    UNFLUSHED = auto()
    NO_TRANSACTIONS = auto()
    VOLATILE = auto()
    UNREPLICATED = auto()


@dataclass(frozen=True)
class Finding:
    risk: Risk
    cause: str
    remedy: str


Query = Callable[[str], list[Any]]


def findings(connection: BaseDatabaseWrapper, tables: Collection[str]) -> list[Finding]:
    """As this connection sees it, so with the settings of its role and its OPTIONS."""
    inspect = {"sqlite": _sqlite, "postgresql": _postgresql, "mysql": _mysql}[connection.vendor]
    with connection.cursor() as cursor:

        def query(sql: str) -> list[Any]:
            cursor.execute(sql)
            return list(cursor.fetchall())

        return list(inspect(query, tables))


def _sqlite(query: Query, tables: Collection[str]) -> Iterator[Finding]:
    [(file,)] = query("SELECT file FROM pragma_database_list WHERE name = 'main'")
    if not file:
        yield Finding(Risk.VOLATILE, "it is in memory", "Give it a file as its NAME.")
        return
    [(synchronous,)] = query("PRAGMA synchronous")
    if level := {0: "OFF", 1: "NORMAL"}.get(synchronous):
        yield Finding(Risk.UNFLUSHED, f"synchronous is {level}", "Set PRAGMA synchronous = EXTRA.")
    [(journal,)] = query("PRAGMA journal_mode")
    if journal in ("off", "memory"):
        remedy = "Set PRAGMA journal_mode to DELETE or WAL."
        yield Finding(Risk.NO_TRANSACTIONS, f"journal_mode is {journal.upper()}", remedy)


def _postgresql(query: Query, tables: Collection[str]) -> Iterator[Finding]:
    settings = dict(query("SELECT name, setting FROM pg_settings"))
    for name in ("fsync", "synchronous_commit"):
        if settings[name] == "off":
            yield Finding(Risk.UNFLUSHED, f"{name} is off", f"Set {name} = on.")
    level = settings["synchronous_commit"]
    if settings["synchronous_standby_names"] and level in ("local", "remote_write"):
        remedy = "Set synchronous_commit = on."
        yield Finding(Risk.UNREPLICATED, f"synchronous_commit is {level}", remedy)
    unlogged = "SELECT relname FROM pg_class WHERE relpersistence = 'u'"
    for (table,) in query(f"{unlogged} AND pg_table_is_visible(oid) ORDER BY 1"):
        if table in tables:
            remedy = f"Run ALTER TABLE {table} SET LOGGED."
            yield Finding(Risk.VOLATILE, f"{table} is unlogged", remedy)


def _mysql(query: Query, tables: Collection[str]) -> Iterator[Finding]:
    [(flush, log_bin, sync_binlog, default_engine)] = query(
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
    engines = dict(
        query(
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
