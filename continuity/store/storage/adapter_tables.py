"""The registry of adapters' own tables, through which the store's commands cover them.

An adapter's rows are deleted with their identity's record. They are also verified, re-encrypted,
exported, imported and pruned.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from django.db.models import Count, Max, Model

from continuity.db import statements
from continuity.db.transactions import Transaction
from continuity.errors import InvalidRequest
from continuity.store.storage import cipher, codec, encryption, payloads

LARGEST_PAYLOAD = codec.PART_SIZE + 64
ROWS_AT_ONCE = 32
# The apps that have such tables, by label. The tables may exist though this process lacks the app.
APPS = {"continuity_langgraph": "continuity.contrib.langgraph"}

RowKey = tuple[str | int, ...]


@dataclass(frozen=True)
class AdapterTable:
    """A model with a rising `id`, an `identity`, the text or integer `key` columns and a `payload`.

    Rows are written under the fence's lock. No plain payload may start with cipher.SEALED.
    """

    model: type[Model]
    key: tuple[str, ...]

    @property
    def label(self) -> str:
        return self.model._meta.label_lower

    @property
    def columns(self) -> tuple[str, ...]:
        return "identity", *self.key, "payload"

    def place(self, identity: str, key: RowKey) -> cipher.Place:
        return self.label, identity, *key

    def place_of(self, row: Model) -> cipher.Place:
        return self.place(vars(row)["identity"], tuple(vars(row)[name] for name in self.key))

    def sealed(
        self, transaction: Transaction, identity: str, key: RowKey, plain: bytes
    ) -> tuple[object, ...]:
        """What to store in each of the columns."""
        payload = cipher.seal(plain, self.place(identity, key))
        return identity, *key, payloads.check_fits(transaction, payload)

    def named(self, values: Sequence[object]) -> dict[str, object]:
        return dict(zip(self.columns, values, strict=True))


@dataclass(frozen=True)
class AdapterRow:
    table: AdapterTable
    identity: str
    key: RowKey
    read: Callable[[], bytes]
    """Decrypts the payload."""

    def __str__(self) -> str:
        return f"Row {list(self.key)} of {self.table.label}"

    def salvage(self) -> bytes:
        """The payload to copy. Empty if it cannot be decrypted, which verification reports."""
        try:
            return self.read()
        except codec.Damage:
            return b""


@dataclass(frozen=True)
class Surplus:
    """What pruning would remove of one identity's rows."""

    versions: int
    remove_some: Callable[[], bool]
    """Returns True if nothing is left. Call it under the lock, in the transaction that found it."""


@dataclass(frozen=True)
class AdapterApp:
    tables: Sequence[AdapterTable]
    """The first table has a row for each version of an identity's state."""
    problems: Callable[[Callable[[], Iterable[AdapterRow]]], Iterable[str]]
    """Describes each problem in one identity's rows. It may read the rows twice."""
    surplus: Callable[[Transaction, str, int, datetime | None], Surplus | None]
    """Takes an identity, how many earlier versions to keep, and the time from which to keep all."""


_installed: dict[str, AdapterApp] = {}


def register(app_label: str, app: AdapterApp) -> None:
    _installed[app_label] = app


def apps() -> list[AdapterApp]:
    return list(_installed.values())


def tables() -> list[AdapterTable]:
    return [table for _, each in sorted(_installed.items()) for table in each.tables]


def keeps_rows_of(transaction: Transaction, identity: str) -> bool:
    """Whether an adapter has state for the identity, which its snapshots know nothing of."""
    return any(
        transaction.latest(table.model).filter(identity=identity).exists() for table in tables()
    )


def extent(transaction: Transaction, identity: str) -> list[dict[str, int]]:
    """A fingerprint that changes whenever one of the identity's rows is added or removed."""
    found = (
        transaction.rows(table.model).filter(identity=identity).aggregate(Count("pk"), Max("pk"))
        for table in tables()
    )
    return [each for each in found if each["pk__count"]]


def counts(transaction: Transaction, identity: str) -> dict[type[Model], int]:
    """How many rows the identity has in each table that has any."""
    models = [table.model for table in tables()]
    found = {each: transaction.rows(each).filter(identity=identity).count() for each in models}
    return {model: count for model, count in found.items() if count}


def version_counts(
    transaction: Transaction, identities: Sequence[str]
) -> dict[str, tuple[type[Model], int]]:
    """For each identity that an adapter keeps: the table of its versions, and their number."""
    return {
        identity: (model, count)
        for model in (app.tables[0].model for app in _installed.values())
        for identity, count in transaction.rows(model)
        .filter(identity__in=identities)
        .values_list("identity")
        .annotate(Count("pk"))
    }


def rows_of(transaction: Transaction, identity: str) -> Iterator[AdapterRow]:
    return (row for table in tables() for row in rows_in(transaction, table, identity))


def rows_in(transaction: Transaction, table: AdapterTable, identity: str) -> Iterator[AdapterRow]:
    """In the order in which they were written."""
    rows = transaction.latest(table.model).order_by("pk")
    ids = list(rows.filter(identity=identity).values_list("pk", flat=True))
    for start in range(0, len(ids), ROWS_AT_ONCE):
        some = rows.filter(pk__in=ids[start : start + ROWS_AT_ONCE])
        for *key, payload in some.values_list(*table.key, "payload"):
            yield stored_row(transaction, table, identity, tuple(key), payload)


def stored_row(
    transaction: Transaction, table: AdapterTable, identity: str, key: RowKey, payload: bytes
) -> AdapterRow:
    unseal = encryption.opener(transaction, bytes(payload), table.place(identity, key))
    return AdapterRow(table, identity, key, unseal)


def problems(rows: Callable[[], Iterable[AdapterRow]]) -> Iterator[str]:
    if not _installed:
        # Reading an export's rows raises if their app is not installed.
        list(rows())
    for app in _installed.values():
        yield from app.problems(partial(_only_in, app.tables, rows))


def insert(transaction: Transaction, rows: Iterable[AdapterRow]) -> None:
    for row in rows:
        encryption.admit_write(transaction)
        values = row.table.sealed(transaction, row.identity, row.key, row.salvage())
        transaction.rows(row.table.model).create(**row.table.named(values))


def erase(transaction: Transaction, identity: str) -> None:
    for table in tables():
        transaction.delete(table.model, identity=identity)
    for _, name in _tables_without_app(transaction):
        statements.change(transaction, f"DELETE FROM {name} WHERE identity = %s", [identity])


def may_lack_an_app() -> bool:
    return not _installed.keys() >= APPS.keys()


def check_apps_are_installed(transaction: Transaction) -> None:
    """Without the app, an export would lack its rows, and re-encrypting would skip them."""
    for app, name in _tables_without_app(transaction):
        if statements.fetch(transaction, f"SELECT 1 FROM {name} LIMIT 1", []):
            raise InvalidRequest(
                f"The store has rows of {app!r}, which this command cannot read. "
                "Add that app to INSTALLED_APPS."
            )


def _tables_without_app(transaction: Transaction) -> list[tuple[str, str]]:
    """The app and the quoted name of each table whose app is not installed."""
    connection = transaction.dialect.connection
    return [
        (app, connection.ops.quote_name(name))
        for label, app in APPS.items()
        if label not in _installed
        for name in connection.introspection.table_names()
        if name.startswith(f"{label}_")
    ]


def _only_in(
    wanted: Sequence[AdapterTable], rows: Callable[[], Iterable[AdapterRow]]
) -> Iterator[AdapterRow]:
    return (row for row in rows() if row.table in wanted)
