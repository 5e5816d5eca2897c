"""What a backend can be asked to do. Each holds validated arguments, and says who may ask it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Generic, TypeVar

from continuity.protocol.access import Access, Level
from continuity.protocol.arguments import Identity
from continuity.protocol.routes import Effect, Route
from continuity.types import (
    Busy,
    HistoryEntry,
    LeaseGrant,
    Position,
    Record,
    Snapshot,
    SnapshotInfo,
    Stats,
    Tokens,
)

Result = TypeVar("Result")
Item = TypeVar("Item")


class Operation(ABC, Generic[Result]):
    route: ClassVar[Route]
    """An operation without a route runs only in process."""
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
    level: ClassVar[Level]
    """What the caller needs on the identity."""

    identity: Identity

    def authorise(self, access: Access) -> None:
        access.require(self.level, [self.identity])


@dataclass(frozen=True)
class Acquire(Operation[dict[str, LeaseGrant | Busy]]):
    identities: Sequence[str]
    holder: str
    ttl_ms: int | None = None
    lock_wait_ms: int | None = None
    """If given, it queues for no row, and the result leaves out the identities that are locked."""
    fair: bool = False
    """Whether a free lease is kept for the first in its line. It queues for no row then, either."""
    with_records: bool = False
    """Whether each grant is a BoundGrant, if its identity has a record."""
    with_snapshot: bool = False
    """Whether the BoundGrant of a single identity also has its snapshot, if that is small."""

    def authorise(self, access: Access) -> None:
        access.require(Level.WRITE, self.identities)


@dataclass(frozen=True)
class BoundGrant(LeaseGrant):
    """With the state as it was under the lock, which spares a hold further calls."""

    record: Record = field(kw_only=True)
    snapshot: Snapshot | None = field(default=None, kw_only=True)
    """None says nothing: the session may still have one."""


@dataclass(frozen=True)
class Renew(Operation[dict[str, LeaseGrant | None]]):
    tokens: Tokens
    ttl_ms: int | None = None
    lock_wait_ms: int | None = None
    removes_hidden: bool = False
    """Whether it also removes snapshots that were hidden under some lease that has expired."""

    def authorise(self, access: Access) -> None:
        access.require(Level.WRITE, self.tokens, name_all=True)


@dataclass(frozen=True)
class Release(Operation[None]):
    tokens: Tokens

    def authorise(self, access: Access) -> None:
        access.require(Level.WRITE, self.tokens)


@dataclass(frozen=True)
class Revoke(Operation[bool]):
    identity: str
    fencing_token: int
    holder: str | None = None

    def authorise(self, access: Access) -> None:
        # A writer who knows the holder's name could shut it out anyway, by acquiring as it.
        access.require(Level.WRITE if self.holder else Level.OPERATE, [self.identity])


@dataclass(frozen=True)
class LoadCurrent(Operation[Snapshot | None]):
    identity: str

    def authorise(self, access: Access) -> None:
        access.require(Level.READ, [self.identity])


@dataclass(frozen=True)
class HighestFence(Operation[int]):
    def authorise(self, access: Access) -> None:
        access.require_for_every_identity(Level.READ)


@dataclass(frozen=True)
class Resolve(Operation[dict[str, Record | None]]):
    identities: Sequence[str]

    def authorise(self, access: Access) -> None:
        access.require(Level.READ, self.identities)


@dataclass(frozen=True)
class UpsertRecord(Operation[Record]):
    record: Record
    fencing_token: int

    def authorise(self, access: Access) -> None:
        access.require(Level.WRITE, [self.record.identity])


@dataclass(frozen=True)
class DeleteRecord(Operation[None]):
    identity: str
    fencing_token: int
    undoable: bool = False
    """Whether writing the record again, before the lease ends, brings its snapshots back."""

    def authorise(self, access: Access) -> None:
        access.require(Level.WRITE, [self.identity])


@dataclass(frozen=True)
class Erase(Operation[bool]):
    identity: str

    def authorise(self, access: Access) -> None:
        access.require(Level.OPERATE, [self.identity])


@dataclass(frozen=True)
class ReadStats(Operation[Stats]):
    """It leaves out the identities that the caller may not monitor."""

    prefix: str = ""

    def authorise(self, access: Access) -> None:
        access.require_for_some_identity(Level.MONITOR)


@dataclass(frozen=True)
class Save(Operation[SnapshotInfo]):
    at: Position
    data: bytes = field(repr=False)
    fencing_token: int
    revision: str | None = None
    """The revision that the sender computed, which shows whether the bytes changed on the way."""
    is_change: bool = False
    """Whether `data` is only a change to the stored snapshot. It then needs a revision."""
    keep_history: bool = True
    """If not, the session's earlier versions go, and with them whatever this one leaves out."""

    def authorise(self, access: Access) -> None:
        access.require(Level.WRITE, [self.at.identity])


@dataclass(frozen=True)
class ByOwner(Operation[Result]):
    """Names only a session. That can change hands, so the store checks the owner that it finds."""

    session_id: str

    @property
    def level(self) -> Level:
        return Level.READ

    def authorise(self, access: Access) -> None:
        access.require_for_some_identity(self.level)


@dataclass(frozen=True)
class Load(ByOwner[Snapshot | None]):
    entry: int | None = None


@dataclass(frozen=True)
class DeleteSnapshot(ByOwner[bool]):
    revision: str
    fencing_token: int | None = None

    @property
    def level(self) -> Level:
        return Level.WRITE


Cursor = str | int
"""Where a page ended. Only the backend that gave it can read it."""


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    next: Cursor | None


@dataclass(frozen=True)
class ListPage(Operation[Page[Item]]):
    """It leaves out the identities that the caller may not read."""

    kind: type[Item]
    filters: Mapping[str, object]
    after: Cursor | None = None
    size: int | None = None

    def authorise(self, access: Access) -> None:
        if identity := self.filters.get("identity"):
            access.require(Level.READ, [str(identity)])
        access.require_for_some_identity(Level.READ)


@dataclass(frozen=True)
class HistoryPage(ByOwner[Page[HistoryEntry]]):
    after: Cursor | None = None
    size: int | None = None
