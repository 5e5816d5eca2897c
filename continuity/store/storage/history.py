"""Reading a session's versions. Most earlier versions are deltas against their successor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Expression, OuterRef, QuerySet, Subquery

from continuity.db.transactions import Transaction
from continuity.db.values import as_values, field_names, first_value
from continuity.errors import Corruption
from continuity.fields import DatabaseNow
from continuity.models import ContinuityRecord, PastSnapshot, SessionSnapshot, SnapshotPart
from continuity.models.snapshots import IS_SHOWN
from continuity.store.storage import codec, encryption, payloads
from continuity.store.storage.versions import LONGEST_CHAIN, Version
from continuity.types import HistoryEntry

COLUMNS = field_names(HistoryEntry)
VERSIONS_AT_ONCE = 256
PARTS_AT_ONCE = 2


@dataclass(frozen=True)
class HistoryBounds:
    """Stored in the current snapshot's row, so that a save need not query the history."""

    oldest_entry: int
    whole_entry: int
    """The newest earlier version that is not a delta, or 0."""


@dataclass(frozen=True)
class Head:
    version: Version
    bounds: HistoryBounds
    payload: bytes
    read_at: datetime
    """By the database's clock, which spares a save a statement."""
    last_request: str
    record_version: int | None = None
    """Only from head_and_record(): of the record, if it binds this session in this generation."""


HEAD_COLUMNS = "payload", "last_request", *field_names(HistoryBounds), *COLUMNS
NOW = DatabaseNow()
# A session has several bases only after damage. The newest belongs to the current version.
BASE_START: Any = Subquery(
    QuerySet(SnapshotPart)
    .filter(session_id=OuterRef("pk"), number=payloads.FIRST_OF_BASE)
    .order_by("-entry")
    .values("payload")[:1]
)
RECORD_VERSION: Any = Subquery(
    QuerySet(ContinuityRecord)
    .filter(pk=OuterRef("identity"), session_id=OuterRef("pk"), generation=OuterRef("generation"))
    .values("checkpoint_version")
)


def head(transaction: Transaction, session_id: str) -> Head | None:
    return _heads(transaction, pk=session_id).get(session_id)


def head_and_record(transaction: Transaction, session_id: str) -> Head | None:
    """Needs read committed, because it does not lock the record."""
    return _heads(transaction, RECORD_VERSION, pk=session_id).get(session_id)


def heads(transaction: Transaction, session_ids: Sequence[str]) -> dict[str, Head]:
    return _heads(transaction, pk__in=session_ids)


def _heads(transaction: Transaction, *extras: Expression, **lookups: object) -> dict[str, Head]:
    # One statement, so that the payload and its revision are of the same save.
    rows, found = transaction.compiled(SessionSnapshot).filter(**lookups), {}
    for payload, request, oldest, whole, *rest in rows.values_list(*HEAD_COLUMNS, NOW, *extras):
        info, (now, *extra) = HistoryEntry(*rest[: len(COLUMNS)]), rest[len(COLUMNS) :]
        version = payloads.as_version(transaction, info, False, payload)
        bounds = HistoryBounds(oldest, whole)
        found[info.session_id] = Head(version, bounds, bytes(payload), now, request or "", *extra)
    return found


def for_loading(transaction: Transaction, session_id: str) -> Version | None:
    """The current version. The same statement reads the first part of its base, if it has one."""
    rows = transaction.compiled(SessionSnapshot).filter(IS_SHOWN, pk=session_id)
    wanted = "payload", BASE_START, encryption.COLUMN, *COLUMNS
    for payload, base_start, recorded, *columns in rows.values_list(*wanted):
        encryption.note_read(transaction, recorded)
        return payloads.as_version(transaction, HistoryEntry(*columns), False, payload, base_start)
    return None


def newest(transaction: Transaction, session_id: str) -> HistoryEntry | None:
    return first_value(HistoryEntry, transaction.latest(SessionSnapshot).filter(pk=session_id))


def page(
    transaction: Transaction, current: HistoryEntry, below: int | None, size: int
) -> list[HistoryEntry]:
    entries = [current] if below is None or current.entry < below else []
    rows = _earlier(transaction, current)
    if below is not None:
        rows = rows.filter(entry__lt=below)
    return [*entries, *as_values(HistoryEntry, rows.order_by("-entry")[: size - len(entries)])]


def chain_to(transaction: Transaction, current: HistoryEntry, entry: int) -> Iterator[Version]:
    """The versions from the nearest whole one back to `entry`. Empty if `entry` is not kept."""
    upwards = _earlier(transaction, current).filter(entry__gte=entry).order_by("entry")
    links = list(upwards.values_list("entry", "size", "is_delta")[:LONGEST_CHAIN])
    if not links or links[0][0] != entry:
        return
    whole = next((at for at, (_, _, is_delta) in enumerate(links) if not is_delta), None)
    if whole is None:
        if (found := head(transaction, current.session_id)) is None:
            raise _gone(current)
        yield found.version
    yield from _fetch(transaction, current, links[whole::-1])


def all_of(transaction: Transaction, session_id: str) -> Iterator[Version]:
    """Newest first."""
    if (found := head(transaction, session_id)) is None:
        return
    yield found.version
    current = found.version.info
    rows = (
        _earlier(transaction, current).order_by("-entry").values_list("entry", "size", "is_delta")
    )
    below = current.entry
    while below > 1 and (links := list(rows.filter(entry__lt=below)[:VERSIONS_AT_ONCE])):
        yield from _fetch(transaction, current, links)
        below = links[-1][0]


def _earlier(transaction: Transaction, current: HistoryEntry) -> QuerySet[PastSnapshot]:
    # Filter by identity too: a session that is deleted meanwhile may get another owner.
    return transaction.latest(PastSnapshot).filter(
        session_id=current.session_id, identity=current.identity, entry__lt=current.entry
    )


def _fetch(
    transaction: Transaction, current: HistoryEntry, links: Sequence[tuple[int, int, bool]]
) -> Iterator[Version]:
    """Each query reads as many versions as are sure to fit into the size of PARTS_AT_ONCE parts."""
    largest = min(codec.PART_SIZE, max(1, *(size for _, size, _ in links)))
    step = PARTS_AT_ONCE * codec.PART_SIZE // largest
    for start in range(0, len(links), step):
        entries = [entry for entry, _, _ in links[start : start + step]]
        rows = _earlier(transaction, current).filter(entry__in=entries).order_by("-entry")
        found = list(rows.values_list("payload", "is_delta", *COLUMNS))
        if len(found) != len(entries):
            raise _gone(current)
        for payload, is_delta, *columns in found:
            yield payloads.as_version(transaction, HistoryEntry(*columns), is_delta, payload)


def _gone(current: HistoryEntry) -> Corruption:
    """Only a read without the fence's lock can get this error, and that read is retried."""
    return Corruption(f"The history of session {current.session_id!r} changed while it was read.")
