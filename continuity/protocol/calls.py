"""The calls that the store and the client both offer. Each is checked whole before it goes on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Self, TypeVar

from continuity.holding.background import Background
from continuity.holding.block import HoldOptions
from continuity.holding.hold import Hold
from continuity.protocol import validation
from continuity.protocol.aio import AsyncCalls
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
    Tokens,
)

Listed = TypeVar("Listed", FencedRecord, LeaseInfo, SnapshotInfo, Event)

DEFAULT_LOCK_TIMEOUT = 5


class Portable(ABC):
    @property
    def aio(self) -> AsyncCalls:
        """The same calls as coroutines."""
        return AsyncCalls(self)

    def hold(
        self,
        identity: Key,
        *,
        holder: str | None = None,
        ttl: Duration | None = None,
        wait: Duration = 0,
        max_duration: Duration | None = None,
    ) -> Hold:
        """Own the identity for a block. Raises LeaseHeld if it stays taken for `wait`."""
        return Hold(self, HoldOptions.checked(identity, holder, ttl, wait, max_duration))

    def acquire_leases(
        self, identities: Iterable[Key], holder: str, *, ttl: Duration | None = None
    ) -> dict[str, LeaseGrant | Busy]:
        """Take each identity that no other holder has a live lease on, raising its fence."""
        return self._acquire_checked(identities, holder, ttl)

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
        tokens = validation.grants(grants, self._max_batch)
        return self._renew(tokens, _optional_ttl_ms(ttl), _optional_lock_wait_ms(lock_wait))

    def release_leases(self, grants: Iterable[LeaseGrant | GrantReference]) -> None:
        """End each lease that still stands."""
        self._release(validation.grants(grants, self._max_batch))

    def revoke_lease(self, identity: Key, *, fencing_token: int) -> bool:
        """Shut out the holder of that token, if its lease still stands."""
        checked = validation.key(identity, "identity")
        return self._revoke(checked, validation.token(fencing_token), None)

    def resolve_many(self, identities: Iterable[Key]) -> dict[str, Record | None]:
        """Each identity's record, or None if it has none."""
        return self._resolve(validation.identities(identities, self._max_batch))

    def upsert_continuity_record(self, record: Record, *, fencing_token: int) -> Record:
        """Bind the identity to a session. Returns the record as stored."""
        return self._upsert(validation.record(record), validation.token(fencing_token))

    def delete_continuity_record(self, identity: Key, *, fencing_token: int) -> None:
        """Remove the record and all of the identity's snapshots. Its fence and lease stay."""
        self._delete_record(validation.key(identity, "identity"), validation.token(fencing_token))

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
        return self._save(at, validation.snapshot_data(data, self._max_snapshot_bytes), token)

    def load_session_snapshot(
        self, session_id: Key, *, entry: int | None = None
    ) -> Snapshot | None:
        """The exact bytes last saved, or those of an entry. None only ever means there are none."""
        wanted = None if entry is None else validation.number(entry, "entry")
        return self._load(validation.key(session_id, "session_id"), wanted)

    def delete_session_snapshot_if_current_revision(
        self, session_id: Key, revision: str, *, fencing_token: int | None = None
    ) -> bool:
        """Remove the snapshot if it still has that revision. The record stays."""
        return self._delete_snapshot(
            validation.key(session_id, "session_id"),
            validation.revision(revision),
            validation.optional_token(fencing_token),
        )

    @abstractmethod
    def max_fencing_token(self) -> int:
        """The highest fence, or the floor if that is higher."""

    def list_records(
        self, *, prefix: str | None = None, session_id: Key | None = None
    ) -> Iterator[FencedRecord]:
        return self._list(FencedRecord, validation.filters(prefix=prefix, session_id=session_id))

    def list_leases(
        self, *, prefix: str | None = None, holder: str | None = None, live: bool | None = None
    ) -> Iterator[LeaseInfo]:
        return self._list(LeaseInfo, validation.filters(prefix=prefix, holder=holder, live=live))

    def list_snapshots(
        self, *, identity: Key | None = None, session_id: Key | None = None
    ) -> Iterator[SnapshotInfo]:
        wanted = validation.filters(identity=identity, session_id=session_id)
        return self._list(SnapshotInfo, wanted)

    def list_history(self, session_id: Key) -> Iterator[HistoryEntry]:
        """The versions that are kept, newest first, starting with the current one."""
        return self._list_history(validation.key(session_id, "session_id"))

    def list_events(
        self, *, identity: Key | None = None, kind: str | None = None
    ) -> Iterator[Event]:
        """Newest first."""
        return self._list(Event, validation.filters(identity=identity, kind=kind))

    def _acquire_checked(
        self,
        identities: Iterable[Key],
        holder: str,
        ttl: Duration | None = None,
        lock_wait: Duration | None = None,
    ) -> dict[str, LeaseGrant | Busy]:
        batch = validation.identities(identities, self._max_batch)
        name, ttl_ms = validation.holder(holder), _optional_ttl_ms(ttl)
        return self._acquire(batch, name, ttl_ms, _optional_lock_wait_ms(lock_wait))

    def _joins_a_transaction(self) -> bool:
        """Whether a write made now could still be rolled back by the caller."""
        return False

    def _open_transaction(self) -> Callable[[], bool] | None:
        """If a write would join a transaction, a function that tells whether that is still open."""
        return None

    def _pinned(self) -> Self:
        """One that stays on the database that this thread would use now, in every thread."""
        return self

    def _impatient(self, seconds: float) -> Self:
        """For calls that are pointless after that long. A store's own waits are short anyway."""
        return self

    @property
    def _lock_timeout(self) -> float:
        """A client does not know the server's, and takes the default."""
        return DEFAULT_LOCK_TIMEOUT

    @property
    def _max_batch(self) -> int:
        return validation.MAX_NUMBER

    @property
    def _max_snapshot_bytes(self) -> int:
        return validation.MAX_NUMBER

    @property
    @abstractmethod
    def _background(self) -> Background: ...

    @abstractmethod
    def _acquire(
        self, identities: Sequence[str], holder: str, ttl_ms: int | None, lock_wait_ms: int | None
    ) -> dict[str, LeaseGrant | Busy]:
        """With `lock_wait_ms`, it queues for no row, and leaves out those that are locked."""

    @abstractmethod
    def _renew(
        self, tokens: Tokens, ttl_ms: int | None, lock_wait_ms: int | None
    ) -> dict[str, LeaseGrant | None]: ...

    @abstractmethod
    def _release(self, tokens: Tokens) -> None: ...

    @abstractmethod
    def _revoke(self, identity: str, token: int, holder: str | None) -> bool:
        """Naming the lease's holder takes the place of an operator's access."""

    @abstractmethod
    def _resolve(self, identities: Sequence[str]) -> dict[str, Record | None]: ...

    @abstractmethod
    def _upsert(self, record: Record, token: int) -> Record: ...

    @abstractmethod
    def _delete_record(self, identity: str, token: int) -> None: ...

    @abstractmethod
    def _save(self, at: Position, data: bytes, token: int) -> SnapshotInfo: ...

    @abstractmethod
    def _load(self, session_id: str, entry: int | None) -> Snapshot | None: ...

    @abstractmethod
    def _delete_snapshot(self, session_id: str, revision: str, token: int | None) -> bool: ...

    @abstractmethod
    def _list(self, kind: type[Listed], wanted: Mapping[str, object]) -> Iterator[Listed]: ...

    @abstractmethod
    def _list_history(self, session_id: str) -> Iterator[HistoryEntry]: ...


def _optional_ttl_ms(ttl: object) -> int | None:
    return None if ttl is None else validation.ttl_ms(ttl)


def _optional_lock_wait_ms(lock_wait: object) -> int | None:
    return None if lock_wait is None else validation.lock_wait_ms(lock_wait)
