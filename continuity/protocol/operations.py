"""What a backend can be asked to do.

An operation's class declares its arguments, its result, its route, and who may ask for it. If the
route is public, the docstring describes it in the OpenAPI schema.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Generic, TypeVar

from continuity import errors
from continuity.protocol.access import Access, Level
from continuity.protocol.arguments import (
    Grants,
    Holder,
    Identities,
    Identity,
    LockWaitMs,
    Prefix,
    Revision,
    SessionId,
    TtlMs,
)
from continuity.protocol.routes import Effect, PrivateRoute, PublicRoute, Route, max_batch
from continuity.types import (
    Busy,
    Event,
    FencedRecord,
    HistoryEntry,
    LeaseGrant,
    LeaseInfo,
    Message,
    Position,
    Record,
    Schedule,
    Snapshot,
    SnapshotInfo,
    Stats,
)

Result = TypeVar("Result")
Item = TypeVar("Item")

FENCE_ERRORS = errors.StaleFencingToken, errors.LeaseHeld
BINDING_ERRORS = *FENCE_ERRORS, errors.StaleGeneration, errors.SessionConflict
SAVE_ERRORS = (
    *BINDING_ERRORS,
    errors.BindingMismatch,
    errors.StaleCheckpointVersion,
    errors.EncryptionKeyMissing,
    errors.StaleRequest,
)
READ_ERRORS = errors.Corruption, errors.EncryptionKeyMissing


class Operation(ABC, Generic[Result]):
    route: ClassVar[Route]
    """An operation without a route runs only in process."""
    level: ClassVar[Level]
    """What the caller needs. As far as it can, the API checks this before it reads the body."""
    is_poll: ClassVar[bool] = False
    """Whether it is sent over and over while nothing happens, so that it should begin no trace."""

    @property
    def effect(self) -> Effect:
        return self.route.effect

    @abstractmethod
    def authorise(self, access: Access) -> None:
        """Raises Forbidden if the caller may not ask for this."""


@dataclass(frozen=True)
class OnIdentity(Operation[Result]):
    identity: Identity

    def authorise(self, access: Access) -> None:
        access.require(self.level, [self.identity])


@dataclass(frozen=True)
class Acquire(Operation[dict[str, LeaseGrant | Busy]]):
    """Take each identity that no other holder has a live lease on, raising its fence."""

    route = PublicRoute(
        "leases/acquire/",
        Effect.IDEMPOTENT,
        name="acquire_leases",
        reply_field="results",
        max_items=max_batch,
    )

    identities: Identities
    holder: Holder
    ttl_ms: TtlMs | None = None
    lock_wait_ms: LockWaitMs | None = None
    """If given, the call waits for no row lock, and the result leaves out locked identities."""
    fair: bool = False
    """Whether a free lease is kept for the head of its queue. Locked rows are then skipped too."""
    with_records: bool = False
    """Whether each grant is a BoundGrant, if its identity has a record."""
    with_snapshot: bool = False
    """Whether the BoundGrant of a single identity also has its snapshot, if that is small."""

    def authorise(self, access: Access) -> None:
        access.require(Level.WRITE, self.identities)


@dataclass(frozen=True)
class BoundGrant(LeaseGrant):
    """A grant with the state as it was under the lock, which spares a hold further calls."""

    record: Record = field(kw_only=True)
    snapshot: Snapshot | None = field(default=None, kw_only=True)
    """The session may have a snapshot even if this is None."""


@dataclass(frozen=True)
class Renew(Operation[dict[str, LeaseGrant | None]]):
    """Extend each lease that still stands, even an expired one."""

    route = PublicRoute(
        "leases/renew/",
        Effect.IDEMPOTENT,
        name="renew_leases",
        reply_field="results",
        max_items=max_batch,
        keeps_leases=True,
    )

    tokens: Grants
    ttl_ms: TtlMs | None = None
    lock_wait_ms: LockWaitMs | None = None
    removes_hidden: bool = False
    """Whether to also remove snapshots that were hidden under some lease that has expired."""

    def authorise(self, access: Access) -> None:
        access.require(Level.WRITE, self.tokens, name_all=True)


@dataclass(frozen=True)
class Release(Operation[None]):
    """End each lease that still stands."""

    route = PublicRoute(
        "leases/release/",
        Effect.IDEMPOTENT,
        name="release_leases",
        max_items=max_batch,
        keeps_leases=True,
    )

    tokens: Grants

    def authorise(self, access: Access) -> None:
        access.require(Level.WRITE, self.tokens)


@dataclass(frozen=True)
class Revoke(Operation[bool]):
    """Invalidate a token, if its lease still stands."""

    route = PublicRoute(
        "leases/revoke/", Effect.NOT_IDEMPOTENT, name="revoke_lease", reply_field="revoked"
    )

    identity: Identity
    fencing_token: int
    holder: Holder | None = None

    def authorise(self, access: Access) -> None:
        # A writer who knows the holder's name could invalidate the token anyway, by acquiring.
        access.require(Level.WRITE if self.holder else Level.OPERATE, [self.identity])


@dataclass(frozen=True)
class LoadCurrent(OnIdentity[Snapshot | None]):
    """Load the snapshot of the session that an identity is bound to."""

    route = PublicRoute(
        "current/{identity}/",
        Effect.READ_ONLY,
        method="GET",
        name="load_current",
        refusals=READ_ERRORS,
    )
    level = Level.READ


@dataclass(frozen=True)
class HighestFence(Operation[int]):
    """The highest fence in the store, or its floor."""

    route = PublicRoute(
        "fencing/",
        Effect.READ_ONLY,
        method="GET",
        name="max_fencing_token",
        reply_field="max_fencing_token",
    )

    def authorise(self, access: Access) -> None:
        access.require_for_every_identity(Level.READ)


@dataclass(frozen=True)
class Resolve(Operation[dict[str, Record | None]]):
    """Look up the records of many identities."""

    route = PublicRoute(
        "resolve/",
        Effect.READ_ONLY,
        name="resolve_many",
        reply_field="results",
        max_items=max_batch,
    )

    identities: Identities

    def authorise(self, access: Access) -> None:
        access.require(Level.READ, self.identities)


@dataclass(frozen=True)
class UpsertRecord(Operation[Record]):
    """Bind an identity to a session."""

    route = PublicRoute(
        "records/{identity}/",
        Effect.NOT_IDEMPOTENT,
        method="PUT",
        name="upsert_record",
        refusals=BINDING_ERRORS,
    )
    level = Level.WRITE

    record: Record
    fencing_token: int

    def authorise(self, access: Access) -> None:
        access.require(self.level, [self.record.identity])


@dataclass(frozen=True)
class DeleteRecord(OnIdentity[None]):
    """Remove a record and all of its identity's snapshots. The fence and the lease stay."""

    route = PublicRoute(
        "records/{identity}/",
        Effect.NOT_IDEMPOTENT,
        method="DELETE",
        name="delete_record",
        refusals=FENCE_ERRORS,
    )
    level = Level.WRITE

    fencing_token: int
    undoable: bool = False
    """Whether writing the record again, before the lease ends, brings its snapshots back."""


@dataclass(frozen=True)
class CheckToken(OnIdentity[None]):
    """Raises StaleFencingToken unless the fence is at the token."""

    route = PrivateRoute("fences/{identity}/check/", Effect.IDEMPOTENT)
    level = Level.WRITE

    fencing_token: int
    for_write: bool
    """Whether the caller is about to refuse a write, which the store should log and record."""


@dataclass(frozen=True)
class Erase(OnIdentity[bool]):
    """Remove an identity's state, messages and events, and invalidate all of its tokens."""

    route = PublicRoute(
        "erase/",
        Effect.NOT_IDEMPOTENT,
        name="erase",
        reply_field="erased",
        refusals=[errors.EncryptionKeyMissing],
    )
    level = Level.OPERATE


@dataclass(frozen=True)
class ReadStats(Operation[Stats]):
    """Count the identities that the caller may monitor, with their leases and messages."""

    route = PublicRoute("stats/", Effect.READ_ONLY, method="GET", name="stats")

    prefix: Prefix = ""

    def authorise(self, access: Access) -> None:
        access.require_for_some_identity(Level.MONITOR)


@dataclass(frozen=True)
class Save(Operation[SnapshotInfo]):
    """Save the body as the session's snapshot, whatever its Content-Type."""

    route = PublicRoute(
        "snapshots/{session_id}/",
        Effect.IDEMPOTENT,
        method="PUT",
        name="save_snapshot",
        has_raw_body=True,
        omits=["data", "is_delta"],
        refusals=SAVE_ERRORS,
    )
    delta_route = replace(
        route, method="PATCH", name="save_change", refusals=[*SAVE_ERRORS, errors.ChangeMismatch]
    )

    at: Position
    data: bytes = field(repr=False)
    fencing_token: int
    revision: Revision | None = None
    """The revision that the sender computed, which shows whether the bytes changed on the way."""
    is_delta: bool = False
    """Whether `data` is only a delta against the stored snapshot. A delta needs a revision."""
    keep_history: bool = True
    """If false, the session's earlier versions are deleted."""

    def authorise(self, access: Access) -> None:
        access.require(Level.WRITE, [self.at.identity])


@dataclass(frozen=True)
class OnSession(Operation[Result]):
    """A session can change hands, so the store checks `level` again on the owner that it finds."""

    level = Level.READ

    session_id: SessionId

    def authorise(self, access: Access) -> None:
        access.require_for_some_identity(self.level)


@dataclass(frozen=True)
class Load(OnSession[Snapshot | None]):
    """Load a snapshot's bytes. Its info is in percent-encoded headers."""

    route = PublicRoute(
        "snapshots/{session_id}/",
        Effect.READ_ONLY,
        method="GET",
        name="load_snapshot",
        omits=["entry"],
        refusals=READ_ERRORS,
    )
    entry_route = replace(
        route,
        path="snapshots/{session_id}/history/{entry}/",
        name="load_entry",
        description="Load a version's bytes. To restore it, save them as the next version.",
        omits=[],
    )

    entry: int | None = None


@dataclass(frozen=True)
class DeleteSnapshot(OnSession[bool]):
    """Remove a snapshot if it still has the given revision."""

    route = PublicRoute(
        "snapshots/{session_id}/",
        Effect.NOT_IDEMPOTENT,
        method="DELETE",
        name="delete_snapshot",
        reply_field="deleted",
        refusals=FENCE_ERRORS,
    )
    level = Level.WRITE

    revision: Revision
    fencing_token: int | None = None


Cursor = str | int
"""Where a page ended. Only the backend that gave a cursor can read it."""


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    next: Cursor | None


@dataclass(frozen=True)
class ListPage(Operation[Page[Item]]):
    """The page leaves out the identities that the caller may not read."""

    kind: type[Item]
    filters: Mapping[str, object]
    after: Cursor | None = None
    size: int | None = None

    def authorise(self, access: Access) -> None:
        if identity := self.filters.get("identity"):
            access.require(Level.READ, [str(identity)])
        access.require_for_some_identity(Level.READ)


LIST_ROUTES: dict[type, PublicRoute] = {
    kind: PublicRoute(path, Effect.READ_ONLY, method="GET", name=f"list_{items}", description=text)
    for kind, path, items, text in [
        (FencedRecord, "records/", "records", "List records, each with its identity's fence."),
        (LeaseInfo, "leases/", "leases", "List the standing leases."),
        (SnapshotInfo, "snapshots/", "snapshots", "List snapshots without their bytes."),
        (Event, "events/", "events", "List what happened to identities, newest first."),
        (Message, "inbox/", "messages", "List messages without their data and results."),
        (Schedule, "schedules/", "schedules", "List schedules without their data."),
    ]
}


@dataclass(frozen=True)
class HistoryPage(OnSession[Page[HistoryEntry]]):
    """List a session's versions, newest first, starting with the current one."""

    route = PublicRoute(
        "snapshots/{session_id}/history/",
        Effect.READ_ONLY,
        method="GET",
        name="list_history",
        omits=["after", "size"],
    )

    after: Cursor | None = None
    size: int | None = None
