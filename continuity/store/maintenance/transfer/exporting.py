"""Reads the whole store in one transaction, so that the export is of one moment."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from continuity.db.transactions import T, Transaction
from continuity.errors import EncryptionKeyMissing, Unavailable
from continuity.store.leases import fences
from continuity.store.maintenance import bundles
from continuity.store.maintenance.transfer.export_writer import ExportWriter
from continuity.store.storage import cipher, encryption

# In seconds. Workers wait about this long behind a migration that waits for the export.
MIGRATION_POLL_INTERVAL = 0.25


def key_id(transaction: Transaction) -> str | None:
    """The id of the key for the file. None if neither this process nor the store has a key."""
    if not (recorded := encryption.state(transaction)).admits_this_process:
        raise EncryptionKeyMissing(
            f"The store is encrypted with the key {' or '.join(recorded.key_ids)}, which is not "
            "in ENCRYPTION_KEYS."
        )
    return next(iter(cipher.configured_ids()), None)


def copy(
    transaction: Transaction,
    writer: ExportWriter,
    prefix: str,
    progress: Callable[[Iterable[str]], Iterable[str]],
) -> None:
    """Writes the file in one transaction too, so that a retry adds nothing twice."""
    connection = transaction.dialect.connection
    with connection.execute_wrapper(_yielding_to_migrations(transaction)), writer.atomic():
        writer.describe(prefix, fences.floor(transaction))
        identities = partial(bundles.identities_in, transaction, prefix)
        for identity in progress(_closing_cursors(transaction, identities)):
            bundle = bundles.read(transaction, identity)
            messages = partial(_closing_cursors, transaction, bundle.messages)
            schedules = partial(_closing_cursors, transaction, bundle.schedules)
            writer.add(replace(bundle, messages=messages, schedules=schedules))


def _closing_cursors(transaction: Transaction, read: Callable[[], Iterable[T]]) -> Iterator[T]:
    """SQLite's dialect would keep every cursor until the transaction ends."""
    for each in read():
        yield each
        transaction.dialect.close_cursors()


def _yielding_to_migrations(transaction: Transaction) -> Callable[..., Any]:
    """A migration waits for the export's transaction, and every worker waits behind it."""
    polled_at = time.monotonic()

    def wrapper(execute: Callable[..., Any], *arguments: Any) -> Any:
        nonlocal polled_at
        if time.monotonic() >= polled_at + MIGRATION_POLL_INTERVAL:
            polled_at = float("inf")  # The poll's own query passes through here too.
            if transaction.dialect.blocks_table_lock():
                raise Unavailable(
                    "A migration or the like needs to lock a table, and workers would wait "
                    "behind it until the export ends. Export again once it is done."
                )
            polled_at = time.monotonic()
        return execute(*arguments)

    return wrapper
