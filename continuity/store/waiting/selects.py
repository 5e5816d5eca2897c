"""Runs unrelated selects as one query."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeVar

from continuity.db import statements
from continuity.db.transactions import MOST_PARAMETERS, Transaction

T = TypeVar("T")
Row = tuple[Any, ...]

# Below SQLite's limits of 500 terms in a compound select and 1,000 levels in an expression.
KEYS_PER_SELECT = 400


@dataclass(frozen=True)
class Select:
    """The columns are listed by type, so that a union can line them up. A row has texts first."""

    texts: Sequence[str]
    integers: Sequence[str]
    rest: str
    """The FROM and WHERE clauses. An ORDER BY or a LIMIT has to be inside a subquery."""
    params: Sequence[object] = ()

    def fetch(self, transaction: Transaction) -> list[Row]:
        return fetch_together(transaction, [self])[0]


def chunked(keys: Sequence[T]) -> Iterator[Sequence[T]]:
    """The keys for each select. A select may have two parameters for a key."""
    return (keys[at : at + KEYS_PER_SELECT] for at in range(0, len(keys), KEYS_PER_SELECT))


def fetch_together(transaction: Transaction, selects: Sequence[Select]) -> list[list[Row]]:
    """The rows of each select. It takes one query, unless that would have too many parameters."""
    return [rows for some in _batches(transaction, selects) for rows in _union(transaction, some)]


def _batches(transaction: Transaction, selects: Sequence[Select]) -> Iterator[list[Select]]:
    limit, driver = MOST_PARAMETERS, transaction.dialect.connection.connection
    if isinstance(driver, sqlite3.Connection):
        # Django 5.2 reports 999, which has not been SQLite's limit since 3.32.
        limit = min(limit, driver.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER))
    batch: list[Select] = []
    for select in selects:
        if batch and sum(len(each.params) for each in (*batch, select)) > limit:
            yield batch
            batch = []
        batch.append(select)
    if batch:
        yield batch


def _union(transaction: Transaction, selects: Sequence[Select]) -> list[list[Row]]:
    def padded(number: int, select: Select) -> str:
        columns = [str(number), *select.texts, *["''"] * (text_count - len(select.texts))]
        columns += [*select.integers, *["0"] * (integer_count - len(select.integers))]
        return f"SELECT {', '.join(columns)} {select.rest}"

    text_count = max(len(each.texts) for each in selects)
    integer_count = max(len(each.integers) for each in selects)
    sql = " UNION ALL ".join(padded(*each) for each in enumerate(selects))
    params = [value for each in selects for value in each.params]
    found: list[list[Row]] = [[] for _ in selects]
    for row in statements.fetch(transaction, sql, params):
        select, first_integer = selects[row[0]], 1 + text_count
        integers = row[first_integer : first_integer + len(select.integers)]
        # MySQL makes decimals of a union's signed and unsigned integers.
        if Decimal in map(type, integers):
            integers = [None if each is None else int(each) for each in integers]
        found[row[0]].append((*row[1 : 1 + len(select.texts)], *integers))
    return found
