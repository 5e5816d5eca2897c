"""Where parts are stored: the first in its version's own row, and any others in SnapshotPart.

A base is a second copy of a version, and all of its parts are in SnapshotPart under that entry. So
whatever trims, erases or re-encrypts a version's parts does the same to its base.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from continuity.db.transactions import Transaction
from continuity.errors import TooLarge
from continuity.models import SnapshotPart
from continuity.store.storage import cipher, codec, encryption
from continuity.store.storage.codec import Base
from continuity.store.storage.versions import Version
from continuity.types import Bytes, HistoryEntry, Position, SnapshotInfo

# What a stored part may have besides the snapshot's bytes.
OVERHEAD = len(codec.PLAIN) + cipher.OVERHEAD
# Stored bases depend on this number for ever. No version has this many parts of its own.
FIRST_OF_BASE = 2**30

HasPosition = Position | SnapshotInfo | SnapshotPart


def place(at: HasPosition, number: int) -> cipher.Place:
    return at.identity, at.session_id, at.generation, at.checkpoint_version, number


def seal(at: HasPosition, parts: Iterable[bytes], first: int = 0) -> Iterator[bytes]:
    return (cipher.seal(part, place(at, number)) for number, part in enumerate(parts, first))


def as_version(
    transaction: Transaction,
    info: HistoryEntry,
    is_delta: bool,
    payload: bytes,
    base_start: bytes | None = None,
) -> Version:
    """`base_start` is the first part of the version's base, if it has been read already."""

    def read_base(base: Base) -> Iterator[Bytes]:
        read = [] if base_start is None else [bytes(base_start)]
        rest = sealed_base(transaction, info, base, len(read))
        return decode_base(transaction, info, base, chain(read, rest))

    return Version(info, is_delta, partial(_parts, transaction, info, bytes(payload)), read_base)


def store(transaction: Transaction, info: HistoryEntry, sealed: Iterable[bytes]) -> bytes:
    """Stores all but the first part, which it returns for the version's row."""
    encryption.admit_write(transaction)
    parts = iter(sealed)
    first = check_fits(transaction, next(parts, b""))
    _insert(transaction, info, parts, 1)
    return first


def discard(transaction: Transaction, info: HistoryEntry) -> None:
    """Removes the version's further parts, but not its base."""
    if info.size > codec.PART_SIZE:
        _delete(transaction, info.session_id, info.entry, number__lt=FIRST_OF_BASE)


def store_base(transaction: Transaction, info: HistoryEntry, data: bytes) -> Base:
    encryption.admit_write(transaction)
    _insert(transaction, info, seal(info, codec.encode(data), FIRST_OF_BASE), FIRST_OF_BASE)
    return Base(info.entry, info.generation, info.checkpoint_version, info.size)


def sealed_base(
    transaction: Transaction, info: HistoryEntry, base: Base, skip: int = 0
) -> Iterator[bytes]:
    numbers = range(FIRST_OF_BASE + skip, FIRST_OF_BASE + len(codec.offsets(base.size)))
    return _fetch(transaction, info.session_id, base.entry, numbers, "is missing some of its base")


def decode_base(
    transaction: Transaction, info: HistoryEntry, base: Base, sealed: Iterable[bytes]
) -> Iterator[Bytes]:
    at = Position(info.identity, info.session_id, base.generation, base.checkpoint_version)
    return codec.decode_each(_unseal(transaction, at, sealed, FIRST_OF_BASE), base.size)


def discard_base(transaction: Transaction, session_id: str, base: Base) -> None:
    _delete(transaction, session_id, base.entry, number__gte=FIRST_OF_BASE)


def check_fits(transaction: Transaction, payload: bytes, what: str = "a snapshot") -> bytes:
    largest = transaction.dialect.largest_payload
    if largest is not None and len(payload) > largest:
        limit = max(0, largest - OVERHEAD)
        raise TooLarge(
            f"The database's max_allowed_packet only leaves room for {what} of {limit} bytes.",
            limit=limit,
        )
    return payload


def _parts(transaction: Transaction, info: HistoryEntry, sealed_first: bytes) -> Iterator[bytes]:
    yield (first := encryption.unseal(transaction, sealed_first, place(info, 0)))
    if not codec.is_only_part(first):
        numbers, missing = range(1, len(codec.offsets(info.size))), "is missing some of its bytes"
        others = _fetch(transaction, info.session_id, info.entry, numbers, missing)
        yield from _unseal(transaction, info, others, 1)


def _unseal(
    transaction: Transaction, at: HasPosition, sealed: Iterable[bytes], first: int
) -> Iterator[bytes]:
    for number, part in enumerate(sealed, first):
        yield encryption.unseal(transaction, part, place(at, number))


def _fetch(
    transaction: Transaction, session_id: str, entry: int, numbers: range, if_missing: str
) -> Iterator[bytes]:
    rows = transaction.compiled(SnapshotPart).filter(session_id=session_id, entry=entry)
    for number in numbers:
        if not (found := rows.filter(number=number).values_list("payload")):
            raise codec.Damage(if_missing)
        yield bytes(found[0][0])


def _insert(
    transaction: Transaction, info: HistoryEntry, sealed: Iterable[bytes], first: int
) -> None:
    for number, part in enumerate(sealed, first):
        transaction.compiled(SnapshotPart).create(
            session_id=info.session_id,
            entry=info.entry,
            number=number,
            identity=info.identity,
            generation=info.generation,
            checkpoint_version=info.checkpoint_version,
            payload=check_fits(transaction, part),
        )


def _delete(transaction: Transaction, session_id: str, entry: int, **numbers: int) -> None:
    transaction.delete(SnapshotPart, session_id=session_id, entry=entry, **numbers)
