"""What an adapter can do with its tables inside one transaction. Payloads are encrypted here."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Self, TypeVar
from uuid import uuid4

from django.db.models import F, QuerySet

from continuity.db import statements
from continuity.db.rows.plain import Rows
from continuity.db.transactions import Transaction, expect_rows
from continuity.models import AuditEvent, InboxMessage
from continuity.models.messages import EXPIRING_STATES
from continuity.store.leases import fences
from continuity.store.monitoring import events
from continuity.store.sessions import late_copies, records
from continuity.store.storage import adapter_tables, encryption
from continuity.store.storage.adapter_tables import AdapterRow, AdapterTable, RowKey
from continuity.types import Record

T = TypeVar("T")

Payloads = Iterable[tuple[RowKey, bytes]]


class IdentityRows:
    """One identity's rows. Change them only inside gateway.write()."""

    def __init__(self, transaction: Transaction, identity: str) -> None:
        self._transaction = transaction
        self.identity = identity

    def of(self, other_identity: str) -> Self:
        """The rows of another identity, which gateway.write() has locked as `also_reading`."""
        return type(self)(self._transaction, other_identity)

    def chunks(self, values: Sequence[T]) -> Iterator[Sequence[T]]:
        """As many values at a time as one statement can take."""
        return self._transaction.chunks(values)

    def select(self, table: AdapterTable, **lookups: object) -> QuerySet[Any]:
        return self._transaction.rows(table.model).filter(identity=self.identity, **lookups)

    def fetch(
        self, table: AdapterTable, *, newest: bool = False, **wanted: Sequence[object]
    ) -> list[AdapterRow]:
        """The rows that have one of the wanted values in each column, or the newest of them."""
        rows = self._compiled(table, {f"{name}__in": each for name, each in wanted.items()})
        return self._fetch(table, rows.order_by("-id")[:1] if newest else rows)

    def fetch_from(
        self, table: AdapterTable, column: str, lowest: object, limit: int, **equal: object
    ) -> list[AdapterRow]:
        """The first rows, in the order of that column, from its lowest value on."""
        rows = self._compiled(table, {**equal, f"{column}__gte": lowest})
        return self._fetch(table, rows.order_by(column)[:limit])

    def as_rows(self, table: AdapterTable, selected: Iterable[Sequence[Any]]) -> list[AdapterRow]:
        """Each selected row has the table's key columns, and then the payload."""
        return [
            adapter_tables.stored_row(self._transaction, table, self.identity, tuple(key), payload)
            for *key, payload in selected
        ]

    def all_of(self, table: AdapterTable) -> Iterator[AdapterRow]:
        return adapter_tables.rows_in(self._transaction, table, self.identity)

    def insert(self, table: AdapterTable, payloads: Payloads) -> None:
        new = [table.named(each) for each in self._sealed(table, payloads)]
        self._transaction.compiled(table.model).create_many(new)

    def insert_missing(self, table: AdapterTable, payloads: Payloads) -> None:
        new = self._sealed(table, payloads)
        statements.insert_missing(self._transaction, table.model, table.columns, new)

    def replace(self, table: AdapterTable, old: RowKey, key: RowKey, payload: bytes) -> None:
        """The row keeps its place in the order."""
        stored = self.select(table, **dict(zip(table.key, old, strict=True)))
        (new,) = self._sealed(table, [(key, payload)])
        expect_rows(stored.update(**table.named(new)))

    def move_to_old_end(self, table: AdapterTable, key: RowKey) -> bool:
        """Negates the row's id, which makes the last row the oldest. False if already negated."""
        row = self.select(table, id__gt=0, **dict(zip(table.key, key, strict=True)))
        return bool(row.update(id=-F("id")))

    def delete(self, table: AdapterTable, ids: Sequence[int]) -> None:
        self._transaction.delete_by_key(table.model, ids)

    def refuse_late_copies(self) -> None:
        """After a delete, so that no copy of an earlier request can write those rows again."""
        late_copies.note_deletion(self._transaction, fences.lock(self._transaction, self.identity))

    def ensure_record(self) -> None:
        """The admin and the API show an identity only if it has a record."""
        if records.current(self._transaction, self.identity) is None:
            record = Record(self.identity, str(uuid4()), str(uuid4()), 0, 0)
            records.upsert(self._transaction, record, self._fence())

    def delete_everything(self) -> None:
        """Deletes the record, the snapshots, and the rows of every adapter."""
        records.delete(self._transaction, self.identity, self._fence())

    def was_deleted(self) -> bool:
        """A fence without a record shows a deletion. With a new record, only an event shows it."""
        if records.current(self._transaction, self.identity) is None:
            return bool(fences.peek(self._transaction, [self.identity]))
        past = self._transaction.rows(AuditEvent).filter(identity=self.identity)
        return past.filter(kind=events.Kind.RECORD_DELETED).exists()

    def unfinished_messages(self, message_ids: Sequence[str]) -> list[tuple[str, datetime]]:
        """The id and time of each message that may run again, which includes a failed message."""
        own = self._transaction.rows(InboxMessage).filter(identity=self.identity)
        unfinished = own.exclude(state__in=EXPIRING_STATES).values_list("message_id", "sent_at")
        return [
            each
            for ids in self.chunks(message_ids)
            for each in unfinished.filter(message_id__in=ids)
        ]

    def _compiled(self, table: AdapterTable, lookups: Mapping[str, object]) -> Rows:
        rows = self._transaction.compiled(table.model).without_lock()
        return rows.filter(identity=self.identity, **lookups)

    def _fetch(self, table: AdapterTable, rows: Rows) -> list[AdapterRow]:
        if found := rows.values_list(*table.key, "payload", encryption.COLUMN):
            encryption.note_read(self._transaction, found[0][-1])
        return self.as_rows(table, (row[:-1] for row in found))

    def _fence(self) -> int:
        return fences.lock(self._transaction, self.identity).fence

    def _sealed(self, table: AdapterTable, payloads: Payloads) -> list[tuple[object, ...]]:
        encryption.admit_write(self._transaction)
        return [table.sealed(self._transaction, self.identity, *each) for each in payloads]


class PrefixRows:
    """The rows of all identities that start with one of the prefixes, for reading."""

    def __init__(self, transaction: Transaction, prefixes: Sequence[str]) -> None:
        self._transaction = transaction
        self._prefixes = tuple(prefixes)
        # Ask before any row is read, or a re-encryption meanwhile could make a row look forged.
        encryption.refuses_plain_rows(transaction)

    def of(self, identity: str) -> IdentityRows:
        return IdentityRows(self._transaction, identity)

    def chunks(self, values: Sequence[T]) -> Iterator[Sequence[T]]:
        return self._transaction.chunks(values)

    def select(self, table: AdapterTable) -> QuerySet[Any]:
        rows = self._transaction.rows(table.model)
        return rows.filter(identity__has_prefix=self._prefixes) if self._prefixes else rows.none()
