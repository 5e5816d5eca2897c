"""Encrypting stored payloads with the first key, one row at a time."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db.models import Model, QuerySet
from django.db.models.functions import Substr

from continuity.conf import config
from continuity.db.transactions import Database, Transaction, expect_rows
from continuity.errors import Corruption
from continuity.fields import PayloadField
from continuity.models import MessagePart, PastSnapshot, SessionSnapshot, SnapshotPart
from continuity.store import listing
from continuity.store.leases import fences
from continuity.store.messages import parts
from continuity.store.storage import adapter_tables, cipher, codec, encryption, payloads

PLAIN, DAMAGED = "plain", "damaged"


@dataclass(frozen=True)
class PayloadTable:
    """A model with an `identity` and a `payload`."""

    model: type[Model]
    place: Callable[[Any], cipher.Place]

    def rows(self, alias: str) -> QuerySet[Any]:
        """Includes hidden snapshots, which may be unhidden later."""
        return QuerySet(self.model, using=alias)


TABLES = [
    PayloadTable(SessionSnapshot, lambda row: payloads.place(row, 0)),
    PayloadTable(PastSnapshot, lambda row: payloads.place(row, 0)),
    PayloadTable(SnapshotPart, lambda row: payloads.place(row, row.number)),
    PayloadTable(MessagePart, lambda row: parts.place(row.identity, row.message, row.slot)),
]


@dataclass(frozen=True)
class FoundPayload:
    table: PayloadTable
    pk: object
    identity: str
    key_id: str
    """A key's id, or PLAIN, or DAMAGED."""


def tables() -> list[PayloadTable]:
    return [*TABLES, *(PayloadTable(each.model, each.place_of) for each in adapter_tables.tables())]


def count(database: Database) -> int:
    return database.read(lambda txn: sum(table.rows(database.alias).count() for table in tables()))


def rows(database: Database) -> Iterator[FoundPayload]:
    header = Substr("payload", 1, cipher.HEADER_SIZE, output_field=PayloadField())
    for table in tables():
        headed = table.rows(database.alias).annotate(header=header)
        for pk, identity, start in listing.in_pages(database, headed, "pk", "identity", "header"):
            yield FoundPayload(table, pk, identity, _label(bytes(start or b"")))


def begin(database: Database) -> bool:
    """Records the first key. Returns whether it is certain that no plain row can still arrive."""

    def record(transaction: Transaction) -> bool:
        is_admitted = encryption.state(transaction).admits_this_process
        if not is_admitted and not encryption.has_rows(transaction, encrypted=True):
            # Everything that was encrypted with the lost keys has been deleted.
            encryption.keep_only_first_key(transaction)
        encryption.admit_write(transaction)
        return encryption.state(transaction).plain_rows == encryption.REFUSED

    if database.write(record):
        return True
    if database.has_several_primaries:
        # Writers on other Galera nodes cannot be seen, so wait until their calls have timed out.
        time.sleep(config().longest_attempt)
    return encryption.wait_for_keyless_writers(database, config().lock_timeout)


def encrypt_again(
    transaction: Transaction, found: FoundPayload, accept_plain: bool = False
) -> bool:
    """False if a write has replaced or removed the payload since it was found."""
    fences.lock(transaction, found.identity)
    same = {"pk": found.pk, "identity": found.identity}
    # The fence's lock does not keep an expired message from being removed.
    stored = found.table.rows(transaction.dialect.connection.alias).filter(**same)
    row: Any = stored.select_for_update().first()
    if row is None or _label(payload := bytes(row.payload)) != found.key_id:
        return False
    place = found.table.place(row)
    unseal = cipher.unseal if accept_plain else partial(encryption.unseal, transaction)
    try:
        sealed = cipher.seal(unseal(payload, place), place)
    except codec.Damage as damage:
        raise Corruption(f"The payload of {str(row)!r} {damage}.") from None
    expect_rows(stored.update(payload=payloads.check_fits(transaction, sealed)))
    return True


def _label(payload: bytes) -> str:
    try:
        return cipher.key_id_in(payload) or PLAIN
    except codec.Damage:
        return DAMAGED
