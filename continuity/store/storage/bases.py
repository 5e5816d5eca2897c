"""Keeping a large current snapshot as one delta against a base, so that a save writes little.

A save reads the stored base, never a cached copy, so it cannot build on a damaged base. A base is
removed with its version at the latest, so pruning leaves no bytes that later versions deleted.
"""

from dataclasses import dataclass, field

from continuity.conf import config
from continuity.db.transactions import Transaction, expect_rows
from continuity.errors import Corruption
from continuity.models import SessionSnapshot
from continuity.protocol import deltas
from continuity.store.storage import cipher, codec, payloads, versions
from continuity.store.storage.codec import Base
from continuity.store.storage.history import Head
from continuity.types import Bytes, HistoryEntry

# A smaller snapshot is written whole, which takes less time than reading a base.
SMALLEST = 128 * 1024


@dataclass(frozen=True)
class Decoded:
    """The current version, as a save finds it."""

    data: bytes | None = field(default=None, repr=False)
    """None if the version is damaged."""
    base: Base | None = None
    base_data: bytes | None = field(default=None, repr=False)
    """None unless the next version may be stored against the same base."""


def are_used_for(size: int) -> bool:
    """Whether a version of this size is stored on a base, if it is like the version before."""
    return size >= SMALLEST and config().history_keep != 0


def decode(transaction: Transaction, head: Head) -> Decoded:
    info = head.version.info
    found: tuple[Base, bytes | None] | tuple[()] = ()

    def read_base(base: Base) -> list[Bytes]:
        nonlocal found
        sealed = list(payloads.sealed_base(transaction, info, base))
        data = b"".join(payloads.decode_base(transaction, info, base, sealed))
        # After a change of keys, none of a new version's bytes may stay under the old one.
        found = base, data if all(map(cipher.is_as_configured, sealed)) else None
        return [data]

    try:
        with versions.reading(versions.name_of(info)):
            data = codec.decode(head.version.parts(), info.size, None, read_base)
    except Corruption:
        return Decoded()
    return Decoded(data, *found)


def reuse(current: Decoded, info: HistoryEntry, data: bytes, oldest_entry: int) -> bytes | None:
    """The new version's only part, as a delta against the base. None if a new base is due."""
    base = current.base
    if base is None or current.base_data is None or base.entry < oldest_entry:
        return None
    if (delta := deltas.between(current.base_data, data)) is None:
        return None
    # Each save writes all that has changed since the base, so the deltas grow about linearly.
    # Start a new base once the deltas together exceed its size.
    if len(delta) * (info.entry - base.entry) > 2 * len(data):
        return None
    return codec.encode_on_base(base, delta)


def start(transaction: Transaction, info: HistoryEntry, data: bytes) -> bytes:
    """Makes the new version the base, and returns its only part."""
    base = payloads.store_base(transaction, info, data)
    return codec.encode_on_base(base, deltas.copying_all(len(data)))


def drop_if_pruned(transaction: Transaction, head: Head, data: bytes, oldest_entry: int) -> None:
    """Stores the current version whole, if pruning is about to remove its base's entry."""
    info, first = head.version.info, next(iter(head.version.parts()))
    if not first.startswith(codec.ON_BASE):
        return
    if (base := codec.split_on_base(first)[0]).entry >= oldest_entry:
        return
    payload = payloads.store(transaction, info, payloads.seal(info, codec.encode(data)))
    unchanged = transaction.rows(SessionSnapshot).filter(pk=info.session_id, entry=info.entry)
    expect_rows(unchanged.update(payload=payload))
    payloads.discard_base(transaction, info.session_id, base)
