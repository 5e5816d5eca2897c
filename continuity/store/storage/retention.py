"""Moving the current snapshot into the history, and trimming the history."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from django.db.models import Subquery

from continuity.conf import config
from continuity.db.transactions import Transaction, expect_rows
from continuity.errors import Corruption
from continuity.models import PastSnapshot, SessionSnapshot, SnapshotPart
from continuity.store.storage import bases, cipher, codec, history, payloads, versions
from continuity.store.storage.history import Head, HistoryBounds
from continuity.types import HistoryEntry, revision_of

# Below this size, sending a payload again is quicker than building a subquery to copy it.
WORTH_COPYING = 32 * 1024


def supersede(
    transaction: Transaction,
    head: Head,
    data: bytes | None,
    successor: bytes,
    reverse_delta: bytes | None,
) -> HistoryBounds:
    """Moves the current version into the history, trims the history, and returns its new bounds.

    `data` is the current version's bytes, or None if it is damaged. `reverse_delta` makes those
    bytes from the successor, and is None if no such delta was computed.
    """
    info, keep = head.version.info, config().history_keep
    bounds = head.bounds
    # Whole versions are at most `keep` entries apart, so that trimming always leaves one.
    spacing = min(versions.LONGEST_CHAIN, keep or versions.LONGEST_CHAIN)
    must_be_whole = not bounds.whole_entry or info.entry - bounds.whole_entry >= spacing
    if must_be_whole:
        parts = _encode(info, data)
    elif reverse_delta:
        parts = [codec.encode_copy_delta(reverse_delta)]
    else:
        parts = _encode(info, data, successor)
    if parts is None:
        # Keep the payload unchanged, so that loading it raises the same error. Encoding it again
        # would encrypt a refused plain payload, or lose a format that a newer release knows.
        _insert(transaction, info, False, head.payload)
    else:
        _move_to_history(transaction, head, parts)
        if not codec.is_delta(parts):
            bounds = replace(bounds, whole_entry=info.entry)
    if keep and (trimmed := trimmed_by_next_save(bounds.oldest_entry, info.entry)):
        # Keep the newest whole version, unless damage has left it over 2 * keep entries back.
        oldest = max(min(trimmed.stop, bounds.whole_entry), info.entry - 2 * keep + 1)
        bounds = trim(transaction, info.session_id, bounds, oldest)
    return bounds


def forget(transaction: Transaction, head: Head) -> HistoryBounds:
    """In place of supersede(): keeps nothing of the current version or its history."""
    info = head.version.info
    # Raise for a missing key, although the bytes are not needed: the settings are wrong.
    with suppress(Corruption), versions.reading(versions.name_of(info)):
        cipher.key_for(head.payload)
    if head.bounds.oldest_entry < info.entry or info.size >= bases.SMALLEST:
        return trim(transaction, info.session_id, head.bounds, info.entry + 1)
    payloads.discard(transaction, info)
    return HistoryBounds(info.entry + 1, 0)


def trimmed_by_next_save(oldest_entry: int, current_entry: int) -> range:
    """The entries that the next save removes. It removes fewer if the history is damaged."""
    keep = config().history_keep
    if keep is None or current_entry - oldest_entry < 2 * keep:
        return range(0)
    return range(oldest_entry, current_entry - keep + 1)


def insert(
    transaction: Transaction, info: HistoryEntry, is_delta: bool, parts: Iterable[bytes]
) -> None:
    """Stores an earlier version."""
    first = payloads.store(transaction, info, payloads.seal(info, parts))
    _insert(transaction, info, is_delta, first)


def trim(
    transaction: Transaction, session_id: str, bounds: HistoryBounds, oldest_entry: int
) -> HistoryBounds:
    """Always from the old end, because each delta needs the versions after it."""
    for model in (PastSnapshot, SnapshotPart):
        transaction.delete(model, session_id=session_id, entry__lt=oldest_entry)
    return HistoryBounds(
        oldest_entry, bounds.whole_entry if bounds.whole_entry >= oldest_entry else 0
    )


def make_newest_whole(transaction: Transaction, current: HistoryEntry) -> int:
    """Stores the newest earlier version whole, and returns its entry.

    Pruning calls this before it removes the history's last whole version.
    """
    chain = list(history.chain_to(transaction, current, current.entry - 1))
    if not chain:
        raise Corruption(f"Entry {current.entry - 1} of {current.session_id!r} is missing.")
    parts, info = list(codec.encode(versions.load(chain[0], chain[1:]).data)), chain[-1].info
    expect_rows(transaction.delete(PastSnapshot, session_id=info.session_id, entry=info.entry))
    payloads.discard(transaction, info)
    insert(transaction, info, False, parts)
    return info.entry


def erase(transaction: Transaction, session_ids: list[str]) -> None:
    """Removes the sessions' snapshots with all their history."""
    for chunk in transaction.chunks(session_ids):
        for model in (SessionSnapshot, PastSnapshot, SnapshotPart):
            transaction.delete(model, session_id__in=chunk)


def _encode(
    info: HistoryEntry, data: bytes | None, successor: bytes | None = None
) -> list[bytes] | None:
    """None if the version is damaged. A whole version is hashed now, and a delta when it loads."""
    if data is None:
        return None
    parts = list(codec.encode(data, successor))
    return parts if codec.is_delta(parts) or revision_of(data) == info.revision else None


def _move_to_history(transaction: Transaction, head: Head, parts: list[bytes]) -> None:
    """Copies the payload within the database if it would not change."""
    info = head.version.info
    if parts == [head.payload] and len(parts[0]) > WORTH_COPYING and not config().encryption_keys:
        same = transaction.latest(SessionSnapshot).filter(pk=info.session_id).values("payload")
        transaction.rows(PastSnapshot).create(**vars(info), is_delta=False, payload=Subquery(same))
    else:
        payloads.discard(transaction, info)
        insert(transaction, info, codec.is_delta(parts), parts)


def _insert(transaction: Transaction, info: HistoryEntry, is_delta: bool, payload: bytes) -> None:
    transaction.compiled(PastSnapshot).create(**vars(info), is_delta=is_delta, payload=payload)
