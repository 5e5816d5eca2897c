"""Copies an SQLite store as of one moment, without keeping its writers waiting.

Outside WAL mode a reader blocks every commit. SQLite's own backup either reads the whole file at
once, or starts again after every write. So this copies the rows in many short transactions. If
somebody writes meanwhile, triggers log the rows that change, and those are copied again.
"""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from django.apps import apps
from django.db import connections

from continuity.conf import config
from continuity.db.transactions import Database, Transaction
from continuity.errors import Unavailable
from continuity.store.maintenance.transfer import sealing
from continuity.store.maintenance.transfer.scratch import scratch_directory
from continuity.store.storage import adapter_tables

# In seconds. The store is read for one slice, and then left to its writers for as long.
SLICE = 0.02
POLL_EVERY = 0.001
# A row may have 2 MiB.
ROWS_AT_ONCE = 4
LOG = "continuity_export_log"
# The triggers trim the log, because a killed export leaves its triggers until the next export.
LOG_LENGTH = 100_000
MAX_TRIES = 10
CHANGED_ROWS = {"INSERT": ["NEW"], "UPDATE": ["OLD", "NEW"], "DELETE": ["OLD"]}


class _UnloggedChange(Exception):
    """The store has changed in a way that the log does not show."""


@contextmanager
def without_blocking_writers(database: Database, directory: Path) -> Iterator[None]:
    """If reads would block writers, this thread's alias leads to a copy until the block ends."""
    if not (source := database.read(_file_locked_by_readers)) or database.joined:
        yield
        return
    original = connections[database.alias]
    with scratch_directory(".continuity-export-", directory) as scratch:
        copy = connections.create_connection(database.alias)
        copy.settings_dict = {**copy.settings_dict, "NAME": scratch / "copy", "OPTIONS": {}}
        copy.execute_wrappers = original.execute_wrappers
        file = sqlite3.connect(scratch / "copy", timeout=POLL_EVERY, isolation_level=None)
        with closing(file):
            _Copier(file, source).run()
        try:
            copy.ensure_connection()
            _decrypt_when_read(copy.connection)
            connections[database.alias] = copy
            yield
        finally:
            connections[database.alias] = original
            copy.close()


def _file_locked_by_readers(transaction: Transaction) -> str:
    if not transaction.dialect.is_embedded:
        return ""
    with transaction.dialect.connection.cursor() as cursor:
        cursor.execute(
            "SELECT file FROM pragma_database_list, pragma_journal_mode "
            "WHERE name = 'main' AND journal_mode <> 'wal'"
        )
        return next((file for (file,) in cursor.fetchall()), "")


class _Copier:
    def __init__(self, copy: sqlite3.Connection, source: str) -> None:
        self._copy = copy
        self._columns: dict[str, list[str]] = {}
        self._has_log = False
        self._logged_up_to = 0
        self._locked_at = 0.0
        copy.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        copy.create_function("seal", 1, _seal)
        self._execute_with_retries("ATTACH ? AS store", source)

    def run(self) -> None:
        try:
            for tries in range(MAX_TRIES):
                with suppress(_UnloggedChange):
                    # A store that nobody writes to needs no log, and may be read-only.
                    return self._try_once(needs_log=tries > 0)
        finally:
            self._remove_log()
        raise Unavailable("The store kept changing faster than it could be copied.")

    def _try_once(self, needs_log: bool) -> None:
        with self._locking_store(to_write=needs_log):
            indexes = self._create_tables()
            if needs_log:
                self._add_log()
            self._has_log = bool(self._schema_of(LOG))
            if self._has_log:
                self._logged_up_to = self._end_of(LOG)
            version = self._version()
            batches = self._batches({table: self._end_of(table) for table in self._columns})
            is_done = self._copy_for_one_slice(batches)
        while not is_done:
            # On a slow disk or a busy machine, a slice takes longer than planned.
            time.sleep(time.monotonic() - self._locked_at)
            with self._locking_store():
                if self._version() != version:
                    raise _UnloggedChange
                if self._has_log:
                    self._copy_changed_rows()
                is_done = self._copy_for_one_slice(batches)
        for statement in indexes:
            self._copy.execute(statement)

    def _version(self) -> int:
        """Changes with any write that the log would miss. VACUUM counts as a change of schema."""
        return self._number(f"PRAGMA store.{'schema' if self._has_log else 'data'}_version")

    def _create_tables(self) -> list[str]:
        """Returns the statements for their indexes, which can wait until the store is unlocked."""
        models = [*apps.get_app_config("continuity").get_models()]
        models += [table.model for table in adapter_tables.tables()]
        indexes = []
        for table in {model._meta.db_table for model in models}:
            self._copy.execute(f'DROP TABLE IF EXISTS main."{table}"')
            for kind, statement in self._schema_of(table):
                if kind == "table":
                    self._copy.execute(statement)
                    self._columns[table] = _columns_of(self._copy, table)
                elif kind == "index":
                    indexes.append(statement)
        return indexes

    def _batches(self, last_rows: dict[str, int]) -> Iterator[tuple[str, list[int]]]:
        """Rows that are added later are in the log."""
        for table, last in last_rows.items():
            query = (
                f'SELECT rowid FROM store."{table}" WHERE rowid > ? AND rowid <= {last} '
                f"ORDER BY rowid LIMIT {ROWS_AT_ONCE}"
            )
            after = -(2**63)
            while rows := [row for (row,) in self._copy.execute(query, [after])]:
                yield table, rows
                after = rows[-1]

    def _copy_for_one_slice(self, batches: Iterator[tuple[str, list[int]]]) -> bool:
        """Returns whether nothing is left."""
        ends_at = time.monotonic() + SLICE
        for table, rows in batches:
            self._copy_rows(table, ", ".join(map(str, rows)))
            if time.monotonic() >= ends_at:
                return False
        return True

    def _copy_changed_rows(self) -> None:
        after, self._logged_up_to = self._logged_up_to, self._end_of(LOG)
        if self._logged_up_to - after > LOG_LENGTH:
            raise _UnloggedChange
        for table in self._columns:
            changed = f"SELECT changed FROM store.{LOG} WHERE rowid > {after} AND name = '{table}'"
            self._copy.execute(f'DELETE FROM main."{table}" WHERE rowid IN ({changed})')
            self._copy_rows(table, changed)

    def _copy_rows(self, table: str, rowids: str) -> None:
        columns = self._columns[table]
        values = _with_payload(columns, "seal(CAST(payload AS BLOB))")
        self._copy.execute(
            f'INSERT OR REPLACE INTO main."{table}" (rowid, {", ".join(columns)}) '
            f'SELECT rowid, {values} FROM store."{table}" WHERE rowid IN ({rowids})'
        )

    def _add_log(self) -> None:
        """Exports share the log. The first to finish drops it, and the others start again."""
        self._copy.execute(f"CREATE TABLE IF NOT EXISTS store.{LOG} (name TEXT, changed INTEGER)")
        for table in self._columns:
            for event, rows in CHANGED_ROWS.items():
                entries = " UNION ".join(f"SELECT '{table}', {row}.rowid" for row in rows)
                self._copy.execute(
                    f'CREATE TRIGGER IF NOT EXISTS store."{LOG}_{event}_{table}" '
                    f'AFTER {event} ON "{table}" BEGIN INSERT INTO {LOG} {entries}; '
                    f"DELETE FROM {LOG} WHERE rowid <= last_insert_rowid() - {LOG_LENGTH}; END"
                )

    def _remove_log(self) -> None:
        if not self._has_log:
            return
        # The copy is valid even if this fails, and the next export removes the log.
        with suppress(sqlite3.Error, Unavailable), self._locking_store(to_write=True):
            query = "SELECT type, name FROM store.sqlite_master WHERE name GLOB ?"
            for kind, name in self._copy.execute(query, [f"{LOG}*"]).fetchall():
                self._copy.execute(f'DROP {kind} store."{name}"')

    @contextmanager
    def _locking_store(self, to_write: bool = False) -> Iterator[None]:
        try:
            self._execute_with_retries("BEGIN IMMEDIATE" if to_write else "BEGIN")
            self._execute_with_retries("SELECT 1 FROM store.sqlite_master LIMIT 1")
            self._locked_at = time.monotonic()
            yield
            self._execute_with_retries("COMMIT")
        except _UnloggedChange:
            # Without a journal, the copy cannot be rolled back.
            self._execute_with_retries("COMMIT")
            raise
        finally:
            self._copy.rollback()

    def _execute_with_retries(self, statement: str, *values: object) -> None:
        """SQLite's busy handler backs off, and would miss the short gaps between writes."""
        give_up_at = time.monotonic() + config().longest_attempt
        while time.monotonic() < give_up_at:
            try:
                self._copy.execute(statement, values).fetchall()
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
        raise Unavailable("A lock could not be taken in time.")

    def _schema_of(self, table: str) -> list[Any]:
        query = "SELECT type, sql FROM store.sqlite_master WHERE tbl_name = ? AND sql IS NOT NULL"
        return self._copy.execute(query, [table]).fetchall()

    def _end_of(self, table: str) -> int:
        return self._number(f'SELECT MAX(rowid) FROM store."{table}"')

    def _number(self, query: str) -> int:
        [(number,)] = self._copy.execute(query).fetchall()
        return int(number or 0)


def _seal(payload: bytes | None) -> bytes:
    """A store with keys may still have plain rows, which must not reach the export's disk."""
    return sealing.seal(payload or b"", ["copy"])


def _decrypt_when_read(copy: sqlite3.Connection) -> None:
    """A temporary view hides the table of the same name."""
    copy.create_function("unseal", 1, lambda payload: sealing.unseal(payload, ["copy"]))
    for (table,) in copy.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        if '"payload"' in (columns := _columns_of(copy, table)) and config().encryption_keys:
            values = _with_payload(columns, "unseal(payload)")
            copy.execute(f'CREATE TEMP VIEW "{table}" AS SELECT {values} FROM main."{table}"')


def _columns_of(copy: sqlite3.Connection, table: str) -> list[str]:
    return [f'"{column[1]}"' for column in copy.execute(f'PRAGMA main.table_info("{table}")')]


def _with_payload(columns: Sequence[str], payload: str) -> str:
    if not config().encryption_keys:
        return ", ".join(columns)
    return ", ".join(f"{payload} AS payload" if each == '"payload"' else each for each in columns)
