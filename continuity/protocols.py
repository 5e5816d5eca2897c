"""What hold() needs of a store, wherever that store runs."""

from collections.abc import Iterable
from typing import Protocol

from continuity.types import (
    Busy,
    Bytes,
    Duration,
    GrantReference,
    Key,
    LeaseGrant,
    Record,
    Snapshot,
    SnapshotInfo,
)


class Backend(Protocol):
    def acquire_leases(
        self, identities: Iterable[Key], holder: str, *, ttl: Duration | None = None
    ) -> dict[str, LeaseGrant | Busy]: ...

    def renew_leases(
        self,
        grants: Iterable[LeaseGrant | GrantReference],
        *,
        ttl: Duration | None = None,
        lock_wait: Duration | None = None,
    ) -> dict[str, LeaseGrant | None]: ...

    def release_leases(self, grants: Iterable[LeaseGrant | GrantReference]) -> None: ...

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
