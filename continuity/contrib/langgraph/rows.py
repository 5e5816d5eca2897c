"""One thread's rows. Each payload has a format version, and a checksum that covers its place."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from continuity.contrib.langgraph.models import DIGEST_LENGTH, Checkpoint, Part, Write
from continuity.db import statements
from continuity.db.transactions import Transaction, expect_rows
from continuity.store.storage import adapter_tables, codec, versions
from continuity.store.storage.adapter_tables import AdapterRow, AdapterTable, RowKey

# Stored rows depend on this for ever. Another layout needs another version.
FORMAT_VERSION = b"\x01"
HEADER_SIZE = 5

CHECKPOINTS = AdapterTable(Checkpoint, ("checkpoint_id", "namespace", "run"))
WRITES = AdapterTable(Write, ("checkpoint_id", "namespace", "task", "number"))
PARTS = AdapterTable(Part, ("blob", "number"))
TABLES = (CHECKPOINTS, WRITES, PARTS)


@dataclass(frozen=True)
class ThreadRows:
    """A thread's rows, as one transaction sees them."""

    transaction: Transaction
    identity: str

    def select(self, table: AdapterTable, **lookups: object) -> QuerySet[Any]:
        return self.transaction.rows(table.model).filter(identity=self.identity, **lookups)

    def fetch(
        self, table: AdapterTable, *, newest: bool = False, **wanted: Sequence[object]
    ) -> list[AdapterRow]:
        """The rows that have one of the wanted values in each column, or the newest of them."""
        where = {"identity": [self.identity], **wanted}
        return self.as_rows(table, statements.select(self.transaction, table, where, newest))

    def as_rows(self, table: AdapterTable, selected: Iterable[Sequence[Any]]) -> list[AdapterRow]:
        return [
            adapter_tables.stored_row(table, self.identity, tuple(key), payload)
            for *key, payload in selected
        ]

    def all_of(self, table: AdapterTable) -> Iterator[AdapterRow]:
        return adapter_tables.rows_in(self.transaction, table, self.identity)

    def insert(self, table: AdapterTable, bodies: Iterable[tuple[RowKey, bytes]]) -> None:
        new = [self._sealed(table, key, body) for key, body in bodies]
        statements.insert(self.transaction, table, new)

    def insert_missing(self, table: AdapterTable, bodies: Iterable[tuple[RowKey, bytes]]) -> None:
        new = [self._sealed(table, key, body) for key, body in bodies]
        statements.insert_missing(self.transaction, table, new)

    def replace(self, table: AdapterTable, old: RowKey, key: RowKey, body: bytes) -> None:
        """The row keeps its place in the order."""
        stored = self.select(table, **dict(zip(table.key, old, strict=True)))
        expect_rows(stored.update(**table.named(self._sealed(table, key, body))))

    def _sealed(self, table: AdapterTable, key: RowKey, body: bytes) -> tuple[object, ...]:
        plain = FORMAT_VERSION + _checksum(table, self.identity, key, body) + body
        return table.sealed(self.transaction, self.identity, key, plain)


def digest(name: str) -> str:
    return hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:DIGEST_LENGTH]


def body_of(row: AdapterRow) -> bytes:
    with versions.reading(str(row)):
        plain = row.read()
        if not plain.startswith(FORMAT_VERSION):
            raise codec.Damage("is in no known format: it is damaged, or a newer release wrote it")
        body = plain[HEADER_SIZE:]
        if plain[1:HEADER_SIZE] != _checksum(row.table, row.identity, row.key, body):
            raise codec.Damage("does not match its checksum")
        return body


def _checksum(table: AdapterTable, identity: str, key: RowKey, body: bytes) -> bytes:
    place = json.dumps(table.place(identity, key), separators=(",", ":"))
    return codec.checksum(place.encode(), body)
