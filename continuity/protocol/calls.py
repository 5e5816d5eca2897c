"""The calls that the store and the client both offer. Each call runs one operation."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from continuity.concurrency.logs import logger
from continuity.errors import ContinuityError
from continuity.protocol import operations, validation
from continuity.protocol.backend import Backend
from continuity.protocol.operations import HistoryPage, Item, ListPage
from continuity.protocol.watch import Watch
from continuity.types import (
    Busy,
    Bytes,
    Duration,
    Event,
    FencedRecord,
    GrantReference,
    HistoryEntry,
    Key,
    LeaseGrant,
    LeaseInfo,
    Position,
    Record,
    Snapshot,
    SnapshotInfo,
    Stats,
)


class Calls:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def acquire_leases(
        self, identities: Iterable[Key], holder: str, *, ttl: Duration | None = None
    ) -> dict[str, LeaseGrant | Busy]:
        """Take each identity that no other holder has a live lease on, raising its fence."""
        batch = validation.identities(identities, self._backend.max_batch)
        name, ttl_ms = validation.holder(holder), validation.optional_ttl_ms(ttl)
        return self._backend.run(operations.Acquire(batch, name, ttl_ms))

    def renew_leases(
        self,
        grants: Iterable[LeaseGrant | GrantReference],
        *,
        ttl: Duration | None = None,
        lock_wait: Duration | None = None,
    ) -> dict[str, LeaseGrant | None]:
        """Extend each lease that still stands. None means that it is lost.

        With `lock_wait`, an identity that is still locked after that long is left out.
        """
        tokens = validation.grants(grants, self._backend.max_batch)
        ttl_ms = validation.optional_ttl_ms(ttl)
        lock_wait_ms = None if lock_wait is None else validation.lock_wait_ms(lock_wait)
        return self._backend.run(operations.Renew(tokens, ttl_ms, lock_wait_ms))

    def release_leases(self, grants: Iterable[LeaseGrant | GrantReference]) -> None:
        """End each lease that still stands."""
        self._backend.run(operations.Release(validation.grants(grants, self._backend.max_batch)))

    def revoke_lease(self, identity: Key, *, fencing_token: int) -> bool:
        """Invalidate that token, if its lease still stands."""
        checked = validation.key(identity, "identity")
        return self._backend.run(operations.Revoke(checked, validation.token(fencing_token)))

    def max_fencing_token(self) -> int:
        """The highest fence, or the floor if that is higher."""
        return self._backend.run(operations.HighestFence())

    def resolve_many(self, identities: Iterable[Key]) -> dict[str, Record | None]:
        """Each identity's record, or None if it has none."""
        batch = validation.identities(identities, self._backend.max_batch)
        return self._backend.run(operations.Resolve(batch))

    def upsert_continuity_record(self, record: Record, *, fencing_token: int) -> Record:
        """Bind the identity to a session. Returns the record as stored."""
        checked = validation.record(record)
        return self._backend.run(operations.UpsertRecord(checked, validation.token(fencing_token)))

    def delete_continuity_record(self, identity: Key, *, fencing_token: int) -> None:
        """Remove the record and all of the identity's snapshots. Its fence and lease stay."""
        checked = validation.key(identity, "identity")
        self._backend.run(operations.DeleteRecord(checked, validation.token(fencing_token)))

    def erase(self, identity: Key) -> bool:
        """Remove all of the identity's data, and invalidate its tokens. False if it had no data."""
        return self._backend.run(operations.Erase(validation.key(identity, "identity")))

    def stats(self, *, prefix: str = "") -> Stats:
        """Counts for the identities with that prefix that the caller may monitor."""
        return self._backend.run(operations.ReadStats(validation.prefix(prefix)))

    def save_session_snapshot(
        self,
        identity: Key,
        session_id: Key,
        data: Bytes,
        *,
        generation: int,
        checkpoint_version: int,
        fencing_token: int,
    ) -> SnapshotInfo:
        """Replace the session's snapshot, if the token, binding and version are all current."""
        at = Position(
            validation.key(identity, "identity"),
            validation.key(session_id, "session_id"),
            validation.number(generation, "generation"),
            validation.number(checkpoint_version, "checkpoint_version"),
        )
        token = validation.token(fencing_token)
        checked = validation.snapshot_data(data, self._backend.max_snapshot_bytes)
        return self._backend.run(operations.Save(at, checked, token))

    def load_session_snapshot(
        self, session_id: Key, *, entry: int | None = None
    ) -> Snapshot | None:
        """The exact bytes last saved, or those of an entry. None means that there are none."""
        wanted = None if entry is None else validation.number(entry, "entry")
        return self._backend.run(operations.Load(validation.key(session_id, "session_id"), wanted))

    def load_current(self, identity: Key) -> Snapshot | None:
        """The snapshot of the session that the identity is bound to, if it has one."""
        return self._backend.run(operations.LoadCurrent(validation.key(identity, "identity")))

    def watch(self, identity: Key, *, timeout: Duration | None = None) -> Iterator[Snapshot | None]:
        """What load_current() gives now, and after each change. It may skip all but the last."""
        return iter(Watch(self._backend, identity, timeout))

    def delete_session_snapshot_if_current_revision(
        self, session_id: Key, revision: str, *, fencing_token: int | None = None
    ) -> bool:
        """Remove the snapshot if it still has that revision. The record stays."""
        delete = operations.DeleteSnapshot(
            validation.key(session_id, "session_id"),
            validation.revision(revision),
            validation.optional_token(fencing_token),
        )
        return self._backend.run(delete)

    def list_records(
        self, *, prefix: str | None = None, session_id: Key | None = None
    ) -> Iterator[FencedRecord]:
        return self._list(FencedRecord, prefix=prefix, session_id=session_id)

    def list_leases(
        self, *, prefix: str | None = None, holder: str | None = None, live: bool | None = None
    ) -> Iterator[LeaseInfo]:
        return self._list(LeaseInfo, prefix=prefix, holder=holder, live=live)

    def list_snapshots(
        self, *, identity: Key | None = None, session_id: Key | None = None
    ) -> Iterator[SnapshotInfo]:
        return self._list(SnapshotInfo, identity=identity, session_id=session_id)

    def list_history(self, session_id: Key) -> Iterator[HistoryEntry]:
        """The versions that are kept, newest first, starting with the current one."""
        first = HistoryPage(validation.key(session_id, "session_id"))
        return all_pages(self._backend.pinned(), first)

    def list_events(
        self, *, identity: Key | None = None, kind: str | None = None
    ) -> Iterator[Event]:
        """Newest first."""
        return self._list(Event, identity=identity, kind=kind)

    def _list(self, item: type[Item], **filters: object) -> Iterator[Item]:
        return all_pages(self._backend.pinned(), ListPage(item, validation.filters(**filters)))


def backend_of(calls: Calls) -> Backend:
    """A function, because an attribute would be part of what the store and the client promise."""
    return calls._backend


def release_quietly(backend: Backend, grants: Sequence[LeaseGrant]) -> None:
    """Only logs a failure: the leases expire anyway, and an error would hide the holder's own."""
    if not grants:
        return
    longest_ttl = max(grant.ttl_ms for grant in grants) / 1000
    try:
        Calls(backend.giving_up_after(longest_ttl)).release_leases(grants)
    except ContinuityError as error:
        logger.warning("Could not release %r: %s", [grant.identity for grant in grants], error)


def all_pages(backend: Backend, operation: ListPage[Any] | HistoryPage) -> Iterator[Any]:
    """Keeps nothing open between pages, so each page may be read in another thread."""
    while True:
        page = backend.run(operation)
        yield from page.items
        if page.next is None:
            return
        operation = replace(operation, after=page.next)
