"""Where parts are stored: the first in its version's own row, and any others in SnapshotPart."""

from collections.abc import Iterable, Iterator
from functools import partial

from continuity.db.transactions import Transaction
from continuity.errors import TooLarge
from continuity.models import SnapshotPart
from continuity.store.storage import cipher, codec
from continuity.store.storage.versions import Version
from continuity.types import HistoryEntry, Position, SnapshotInfo

# What a stored part may have besides the snapshot's bytes.
OVERHEAD = len(codec.PLAIN) + cipher.OVERHEAD

HasPosition = Position | SnapshotInfo | SnapshotPart


def place(at: HasPosition, number: int) -> cipher.Place:
    return at.identity, at.session_id, at.generation, at.checkpoint_version, number


def seal(at: HasPosition, parts: Iterable[bytes]) -> Iterator[bytes]:
    return (cipher.seal(part, place(at, number)) for number, part in enumerate(parts))


def as_version(
    transaction: Transaction, info: HistoryEntry, is_delta: bool, payload: bytes
) -> Version:
    return Version(info, is_delta, partial(_parts, transaction, info, bytes(payload)))


def store(transaction: Transaction, info: HistoryEntry, sealed: Iterable[bytes]) -> bytes:
    """Stores all but the first part, which it returns for the version's row."""
    parts = (check_fits(transaction, part) for part in sealed)
    first = next(parts, b"")
    for number, part in enumerate(parts, 1):
        transaction.rows(SnapshotPart).create(
            session_id=info.session_id,
            entry=info.entry,
            number=number,
            identity=info.identity,
            generation=info.generation,
            checkpoint_version=info.checkpoint_version,
            payload=part,
        )
    return first


def discard(transaction: Transaction, info: HistoryEntry) -> None:
    if info.size > codec.PART_SIZE:
        transaction.delete(SnapshotPart, session_id=info.session_id, entry=info.entry)


def check_fits(transaction: Transaction, payload: bytes, what: str = "a snapshot") -> bytes:
    largest = transaction.dialect.largest_payload
    if largest is not None and len(payload) > largest:
        limit = max(0, largest - OVERHEAD)
        raise TooLarge(
            f"The database's max_allowed_packet only leaves room for {what} of {limit} bytes.",
            limit=limit,
        )
    return payload


def _parts(transaction: Transaction, info: HistoryEntry, first: bytes) -> Iterator[bytes]:
    yield cipher.unseal(first, place(info, 0))
    others = transaction.compiled(SnapshotPart).filter(session_id=info.session_id, entry=info.entry)
    for number in range(1, len(codec.offsets(info.size))):
        if not (found := others.filter(number=number).values_list("payload")):
            raise codec.Damage("is missing some of its bytes")
        yield cipher.unseal(bytes(found[0][0]), place(info, number))
