"""What hold() needs of a store, wherever that store runs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

from continuity.types import (
    Busy,
    Bytes,
    Duration,
    GrantReference,
    Key,
    LeaseGrant,
    LeaseInfo,
    Record,
    Snapshot,
    SnapshotInfo,
)

if TYPE_CHECKING:
    from continuity.holding.background import Background


class Backend(Protocol):
    def _acquire(
        self, identities: Sequence[str], holder: str, ttl_ms: int | None, lock_wait_ms: int | None
    ) -> dict[str, LeaseGrant | Busy]: ...

    def renew_leases(
        self,
        grants: Iterable[LeaseGrant | GrantReference],
        *,
        ttl: Duration | None = None,
        lock_wait: Duration | None = None,
    ) -> dict[str, LeaseGrant | None]: ...

    def release_leases(self, grants: Iterable[LeaseGrant | GrantReference]) -> None: ...

    def _revoke(self, identity: str, token: int, holder: str | None) -> bool: ...

    def list_leases(
        self, *, prefix: str | None = None, holder: str | None = None
    ) -> Iterator[LeaseInfo]: ...

    def resolve_many(self, identities: Iterable[Key]) -> dict[str, Record | None]: ...

    def upsert_continuity_record(self, record: Record, *, fencing_token: int) -> Record: ...

    def save_session_snapshot(
        self,
        identity: Key,
        session_id: Key,
        data: Bytes,
        *,
        generation: int,
        checkpoint_version: int,
        fencing_token: int,
    ) -> SnapshotInfo: ...

    def load_session_snapshot(self, session_id: Key) -> Snapshot | None: ...

    def _joins_a_transaction(self) -> bool: ...

    def _impatient(self, seconds: float) -> "Backend": ...

    def _open_transaction(self) -> Callable[[], bool] | None: ...

    def _pinned(self) -> "Backend": ...

    @property
    def _lock_timeout(self) -> float: ...

    @property
    def _background(self) -> "Background": ...
