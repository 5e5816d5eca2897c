"""The store's encryption record: which keys may write, and whether plain rows load.

No process caches the record, because a restore or a test's rollback can undo it. The statement
that locks a fence or a mailbox also reads the record, and so do the frequent reads of payloads.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from django import db

from continuity.conf import config
from continuity.db import barrier, statements
from continuity.db.libraries.django_state import is_in_test_case
from continuity.db.transactions import Database, Transaction
from continuity.errors import EncryptionKeyMissing, Unavailable
from continuity.models import AwaitedReply, Encryption, Fence, Mailbox
from continuity.models.encryption import EncryptionColumn
from continuity.store.storage import cipher
from continuity.store.storage.codec import Damage

ACCEPTED, UNCERTAIN, REFUSED = Encryption.PlainRows.values
COLUMN, LOCKING_COLUMN = EncryptionColumn(), EncryptionColumn(shared_lock=True)
# By name, because a process that has not installed an adapter's app must not overlook its rows.
PAYLOAD_TABLES = (
    "continuity_sessionsnapshot",
    "continuity_pastsnapshot",
    "continuity_snapshotpart",
    "continuity_messagepart",
    "continuity_langgraph_checkpoint",
    "continuity_langgraph_write",
    "continuity_langgraph_part",
)
# In seconds: how long a write to a new store waits, after its commit, for concurrent writers.
BRIEF_WAIT = 1

_settle_at: dict[str, float] = {}
"""By alias, when this process may next try to resolve a record that says UNCERTAIN."""


@dataclass(frozen=True)
class State:
    plain_rows: str = ACCEPTED
    key_ids: tuple[str, ...] = ()
    """Empty if the store is not encrypted."""

    @property
    def admits_this_process(self) -> bool:
        return not self.key_ids or not set(self.key_ids).isdisjoint(cipher.configured_ids())


def column_for_lock(transaction: Transaction) -> EncryptionColumn:
    """For a statement that locks a fence or a mailbox. Give its value to note_locked()."""
    may_be_stale = not transaction.is_read_committed and not config().encryption_keys
    return LOCKING_COLUMN if may_be_stale else COLUMN


def note_locked(transaction: Transaction, column: str | None) -> None:
    transaction.notes[State] = _parse(column)


def note_read(transaction: Transaction, column: str | None) -> None:
    """Read the column in the payload's own statement.

    Otherwise a re-encryption between the two reads would make a valid plain payload look forged.
    """
    transaction.notes.setdefault(State, _parse(column))


def state(transaction: Transaction) -> State:
    if State not in transaction.notes:
        sql = f"SELECT {column_for_lock(transaction).sql(transaction.dialect.connection)}"
        note_read(transaction, statements.fetch(transaction, sql, [])[0][0])
    found: State = transaction.notes[State]
    return found


def check_keys(transaction: Transaction) -> None:
    """Raises unless this process may write content. It changes nothing."""
    if not (found := state(transaction)).admits_this_process:
        has = "only other keys" if config().encryption_keys else "no key"
        raise EncryptionKeyMissing(
            f"The store is encrypted with the key {' or '.join(found.key_ids)}, and "
            f"ENCRYPTION_KEYS has {has}, so this process may not write to it."
        )


def admit_write(transaction: Transaction) -> None:
    """Call this before storing each payload, with a fence, mailbox or awaited reply locked."""
    own = cipher.configured_ids()
    if own and not state(transaction).key_ids:
        _begin(transaction, own[0])
    check_keys(transaction)
    if own and own[0] not in state(transaction).key_ids:
        _add_key(transaction, own[0])
    if state(transaction).plain_rows == UNCERTAIN:
        _settle_after_commit(transaction)


def admits_write_unchanged(transaction: Transaction) -> bool:
    """Whether admit_write() would neither raise nor have anything to do."""
    own, found = cipher.configured_ids(), state(transaction)
    has_our_key = own[0] in found.key_ids if own else not found.key_ids
    return has_our_key and found.plain_rows != UNCERTAIN


def refuses_plain_rows(transaction: Transaction) -> bool:
    if config().encryption_required:
        return True
    # A process without keys does not query the record, or every read of a plain store would pay.
    may_ask = bool(config().encryption_keys) or State in transaction.notes
    return may_ask and state(transaction).plain_rows == REFUSED


def unseal(transaction: Transaction, payload: bytes, place: cipher.Place) -> bytes:
    return opener(transaction, payload, place)()


def opener(transaction: Transaction, payload: bytes, place: cipher.Place) -> Callable[[], bytes]:
    """A function that decrypts the payload. It can be called after the transaction has ended."""
    if not payload.startswith(cipher.SEALED) and refuses_plain_rows(transaction):
        return _refuse
    return partial(cipher.unseal, payload, place)


def has_rows(transaction: Transaction, *, encrypted: bool) -> bool:
    present = transaction.dialect.connection.introspection.table_names()
    first_byte = f"SUBSTR({transaction.dialect.as_bytes_sql.format('payload')}, 1, 1)"
    where = f"WHERE {first_byte} {'=' if encrypted else '<>'} %s LIMIT 1"
    return any(
        statements.fetch(transaction, f"SELECT 1 FROM {table} {where}", [cipher.SEALED])
        for table in PAYLOAD_TABLES
        if table in present
    )


def wait_for_keyless_writers(database: Database, wait: float) -> bool:
    """Once the record is committed, only a transaction that is open already can add a plain row."""
    locked = [model._meta.db_table for model in (Fence, Mailbox, AwaitedReply)]
    return barrier.wait_for_writers(database, Encryption._meta.db_table, locked, wait)


def settle(transaction: Transaction) -> None:
    """Records whether plain rows are left. Call wait_for_keyless_writers() first."""
    plain_rows = ACCEPTED if has_rows(transaction, encrypted=False) else REFUSED
    transaction.rows(Encryption).exclude(plain_rows=REFUSED).update(plain_rows=plain_rows)


def keep_only_first_key(transaction: Transaction) -> None:
    transaction.rows(Encryption).update(key_ids=cipher.configured_ids()[0])
    transaction.notes.pop(State, None)


def _parse(column: str | None) -> State:
    plain_rows, *key_ids = (column or ACCEPTED).split()
    return State(plain_rows, tuple(key_ids))


def _refuse() -> bytes:
    why = "ENCRYPTION_REQUIRED is set" if config().encryption_required else "its store is"
    raise Damage(f"is not encrypted, although {why}")


def _begin(transaction: Transaction, key_id: str) -> None:
    dialect = transaction.dialect
    if has_rows(transaction, encrypted=False):
        plain_rows = ACCEPTED
    else:
        is_only_writer = dialect.is_embedded or is_in_test_case(dialect.connection)
        plain_rows = REFUSED if is_only_writer else UNCERTAIN
    columns = ["id", "key_ids", "plain_rows"]
    dialect.insert_missing(Encryption, columns, [[Encryption.ONLY_ROW, key_id, plain_rows]])
    # Another process may have been first, even with another key.
    row = transaction.latest(Encryption).get()
    transaction.notes[State] = State(row.plain_rows, tuple(row.key_ids.split()))
    _settle_at.pop(dialect.connection.alias, None)


def _add_key(transaction: Transaction, key_id: str) -> None:
    """Never waits. If the row is locked, a later write adds the key."""
    features = transaction.dialect.connection.features
    rows = transaction.rows(Encryption)
    for row in rows.select_for_update(skip_locked=features.has_select_for_update_skip_locked):
        if key_id not in row.key_ids.split():
            rows.update(key_ids=f"{row.key_ids} {key_id}")
    found = state(transaction)
    transaction.notes[State] = replace(found, key_ids=(*found.key_ids, key_id))


def _settle_after_commit(transaction: Transaction) -> None:
    def try_to_settle() -> None:
        database = Database(connection.alias)
        # The write has been committed, and a later one tries again.
        with suppress(Unavailable, db.Error):
            if wait_for_keyless_writers(database, BRIEF_WAIT):
                database.write(settle)

    connection, now = transaction.dialect.connection, time.monotonic()
    later = now + config().longest_attempt
    # Writers on other Galera nodes cannot be seen, so wait until their calls must have timed out.
    first = later if transaction.dialect.has_several_primaries else now
    # Django has no hooks for a transaction that is managed by hand.
    if connection.in_atomic_block and _settle_at.setdefault(connection.alias, first) <= now:
        _settle_at[connection.alias] = later
        connection.on_commit(try_to_settle)
