"""Plain SQL, for what the ORM cannot say. Other frequent statements use db.rows."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Model

from continuity.db.rows.plain import INSERTS_AT_ONCE
from continuity.db.transactions import Transaction


def fetch(transaction: Transaction, sql: str, params: Sequence[Any]) -> list[Sequence[Any]]:
    with transaction.dialect.connection.cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall())


def change(transaction: Transaction, sql: str, params: Sequence[Any]) -> int:
    """Returns the number of rows. Unlike a queryset's delete(), it begins no transaction."""
    with transaction.dialect.connection.cursor() as cursor:
        cursor.execute(sql, params)
        return int(cursor.rowcount)


def defer(
    transaction: Transaction, sql: str, params: Sequence[Any], rows: int | None = None
) -> None:
    """For a statement whose result nobody reads: see Dialect.defer()."""
    transaction.dialect.defer(sql, params, rows)


def insert_missing(
    transaction: Transaction,
    model: type[Model],
    columns: Sequence[str],
    rows: Sequence[Sequence[Any]],
) -> None:
    for start in range(0, len(rows), INSERTS_AT_ONCE):
        transaction.dialect.insert_missing(model, columns, rows[start : start + INSERTS_AT_ONCE])


def placeholders(values: Sequence[Any]) -> str:
    return f"({', '.join(['%s'] * len(values))})"
