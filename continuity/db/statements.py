"""Statements as plain SQL that is the same on every database.

Building a queryset takes longer than running one, and these statements vary too much in length to
be compiled once.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from django.db.models import Model

from continuity.db.transactions import Transaction

# Keeps a statement of small rows below any max_allowed_packet, and SQLite's limit on parameters.
INSERTS_AT_ONCE = 100

Values = Sequence[Sequence[Any]]


def select(
    transaction: Transaction,
    model: type[Model],
    key: Sequence[str],
    wanted: Mapping[str, Sequence[Any]],
    rest: str = "",
    params: Sequence[Any] = (),
    also: Sequence[str] = (),
) -> list[Sequence[Any]]:
    """The key and payload of each row that has one of the wanted values in each of the columns.

    `wanted` has to name the `identity` column, which every row is checked against. `rest` and its
    `params` end the statement. The SQL expressions in `also` are selected after the payload.
    """
    quote = transaction.dialect.connection.ops.quote_name
    payload = transaction.dialect.as_bytes_sql.format("payload")
    columns = [*map(quote, ("identity", *key)), payload, *also]
    conditions = [f"{quote(name)} IN {placeholders(each)}" for name, each in wanted.items()]
    with transaction.dialect.connection.cursor() as cursor:
        cursor.execute(
            f"SELECT {', '.join(columns)} FROM {quote(model._meta.db_table)} "
            f"WHERE {' AND '.join(conditions)} {rest}",
            [*(value for each in wanted.values() for value in each), *params],
        )
        rows = cursor.fetchall()
    return [row[1:] for row in rows]


def insert(
    transaction: Transaction, model: type[Model], columns: Sequence[str], rows: Values
) -> None:
    quote = transaction.dialect.connection.ops.quote_name
    into = f"{quote(model._meta.db_table)} ({', '.join(map(quote, columns))})"
    for some in _batches(rows):
        with transaction.dialect.connection.cursor() as cursor:
            cursor.execute(
                f"INSERT INTO {into} VALUES {', '.join(map(placeholders, some))}",
                [value for row in some for value in row],
            )


def insert_missing(
    transaction: Transaction, model: type[Model], columns: Sequence[str], rows: Values
) -> None:
    for some in _batches(rows):
        transaction.dialect.insert_missing(model, columns, some)


def fetch(transaction: Transaction, sql: str, params: Sequence[Any]) -> list[Sequence[Any]]:
    with transaction.dialect.connection.cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall())


def change(transaction: Transaction, sql: str, params: Sequence[Any]) -> int:
    """Returns the number of rows. Unlike a queryset's delete(), it begins no transaction."""
    with transaction.dialect.connection.cursor() as cursor:
        cursor.execute(sql, params)
        return int(cursor.rowcount)


def locking(transaction: Transaction, *, skip_locked: bool = False) -> str:
    """Ends a SELECT that locks its rows."""
    connection = transaction.dialect.connection
    if not connection.features.has_select_for_update:
        return ""
    skips = skip_locked and connection.features.has_select_for_update_skip_locked
    return connection.ops.for_update_sql(skip_locked=skips)


def _batches(rows: Values) -> Iterator[Values]:
    return (rows[at : at + INSERTS_AT_ONCE] for at in range(0, len(rows), INSERTS_AT_ONCE))


def placeholders(values: Sequence[Any]) -> str:
    return f"({', '.join(['%s'] * len(values))})"
