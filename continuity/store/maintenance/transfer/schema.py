"""Keeps SQLite from evaluating a file's schema, where a few bytes can expand to gigabytes.

Views and triggers never run, because only tables are read and no row is written.
"""

import sqlite3
from collections.abc import Collection

from continuity.store.maintenance.transfer.source import BadFile, brief

LONGEST_DEFAULT = 255
# LIKE compares as SQLite does when it loads a schema: in any case, and only up to a NUL.
IS_TABLE = "CAST(type AS TEXT) LIKE 'table'"
# SQLite starts every ordinary table's statement with exactly these words.
IS_VIRTUAL_TABLE = f"{IS_TABLE} AND CAST(sql AS TEXT) NOT LIKE 'CREATE TABLE %'"
# How table_xinfo marks a generated column that is not stored, and index_xinfo an expression.
COMPUTED_COLUMN, EXPRESSION = 2, -2


def remove_computations(copy: sqlite3.Connection, needed: Collection[str]) -> list[str]:
    """Drops whatever an integrity check would evaluate. Raises if that is in a needed table.

    Returns the names of the tables that it dropped.
    """
    copy.execute("PRAGMA trusted_schema = OFF")
    copy.execute("PRAGMA ignore_check_constraints = ON")
    copy.execute("PRAGMA foreign_keys = OFF")
    virtual = _names(copy, IS_VIRTUAL_TABLE)
    for table in virtual:
        _refuse_if_needed(table, needed, "is virtual")
    if virtual:
        # DROP TABLE would run the table's module, or fail if this SQLite lacks it.
        copy.executescript(
            f"PRAGMA writable_schema = ON; DELETE FROM sqlite_master WHERE {IS_VIRTUAL_TABLE}; "
            "PRAGMA writable_schema = RESET"
        )
    dropped = list(virtual)
    for table in _names(copy, IS_TABLE):
        if problem := _computation_in(copy, table):
            _refuse_if_needed(table, needed, problem)
            copy.execute(f"DROP TABLE {_quoted(table)}")
            dropped.append(table)
        for index in _computed_indexes(copy, table):
            copy.execute(f"DROP INDEX {_quoted(index)}")
    return dropped


def count_rows(copy: sqlite3.Connection, table: str) -> int:
    return int(copy.execute(f"SELECT COUNT(*) FROM {_quoted(table)}").fetchone()[0])


def _refuse_if_needed(table: str, needed: Collection[str], problem: str) -> None:
    if table.lower() in needed:
        raise BadFile(f"Its table {table} {problem}. Only values that rows store can be imported.")


def _computation_in(copy: sqlite3.Connection, table: str) -> str | None:
    # SQLite lets a column's name, type and default be any bytes.
    copy.text_factory = lambda text: text.decode(errors="replace")
    columns = _pragma(copy, "table_xinfo", table)
    copy.text_factory = str
    for _, name, _, _, default, _, kind in columns:
        if kind == COMPUTED_COLUMN:
            return f"has the generated column {brief(name)}"
        # A default is stored once, but read for each row that is older than the column.
        if len(default or "") > LONGEST_DEFAULT:
            return f"has a default of {len(default)} characters for {brief(name)}"
    return None


def _computed_indexes(copy: sqlite3.Connection, table: str) -> list[str]:
    return [
        index
        for _, index, _, _, is_partial in _pragma(copy, "index_list", table)
        if is_partial or any(each[1] == EXPRESSION for each in _pragma(copy, "index_xinfo", index))
    ]


def _names(copy: sqlite3.Connection, condition: str) -> list[str]:
    query = f"SELECT CAST(name AS TEXT) FROM sqlite_master WHERE {condition}"
    return [name for (name,) in copy.execute(query)]


def _pragma(copy: sqlite3.Connection, pragma: str, name: str) -> list[sqlite3.Row]:
    return copy.execute(f"PRAGMA {pragma}({_quoted(name)})").fetchall()


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))
