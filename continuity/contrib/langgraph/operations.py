"""What the saver asks of a backend. Values stay serialised, so a server needs no LangGraph.

The API checks a request against these annotations.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, ClassVar

from continuity.protocol import validation
from continuity.protocol.access import Access, Level
from continuity.protocol.operations import Operation, Result

LARGEST_INTEGER = 2**31 - 1
DEEPEST_SUBGRAPH = 500
# The log of a turn's runs is stored under this checkpoint id, and depends on it for ever.
RUNS_ID = "continuity: runs"
# In the namespace of one call of a subgraph. One with `checkpointer=True` has none, and lasts.
SUBGRAPH_CALL = ":"
STRATEGIES = ("keep_latest", "delete")


def checked_strategy(value: object, field: str = "strategy") -> str:
    if value not in STRATEGIES:
        raise validation.invalid(field, "must be 'keep_latest' or 'delete'")
    return str(value)


def _few(values: list[str], field: str) -> None:
    if len(values) > DEEPEST_SUBGRAPH:
        raise validation.invalid(field, f"may have {DEEPEST_SUBGRAPH} items")


Identity = Annotated[str, validation.key]
# Stored in a text column, so it has the same limits as a holder's name.
CheckpointId = Annotated[str, validation.holder]
Position = Annotated[int, partial(validation.number, lowest=-validation.MAX_NUMBER)]
Serialised = tuple[str, bytes]
"""As LangGraph's serialisers give it: a type, and bytes."""
PendingWrite = tuple[str, str, Serialised]
"""Its task, its channel and its value."""
CheckpointName = tuple[str, CheckpointId]
"""Its namespace and its id."""


@dataclass(frozen=True)
class NewCheckpoint:
    id: CheckpointId
    namespace: str
    parent: CheckpointId | None
    long_thread_id: str | None
    """The thread's id, escaped, if its identity has only the start of it."""
    run_id: str | None
    enclosing: Annotated[list[CheckpointId], _few]
    delta_channels: list[str]
    checkpoint: Serialised
    metadata: Serialised
    versions: dict[str, str | int | float | None]
    changed: list[str]
    values: dict[str, Serialised | None]
    """None for a value that the parent is expected to have."""


@dataclass(frozen=True)
class NewWrite:
    number: Annotated[
        int, partial(validation.number, lowest=-LARGEST_INTEGER, highest=LARGEST_INTEGER)
    ]
    """Below 0 for the special channels, whose writes replace earlier ones."""
    channel: str
    value: Serialised


@dataclass(frozen=True)
class Task:
    namespace: str
    checkpoint_id: CheckpointId
    id: str
    path: str
    writes: list[NewWrite]

    @property
    def has_special_write(self) -> bool:
        return any(each.number < 0 for each in self.writes)


@dataclass(frozen=True)
class Reset:
    """Takes a checkpoint's pending writes back to what they were."""

    namespace: str
    checkpoint_id: CheckpointId
    finished: list[str]
    """The tasks whose writes stay."""
    paused: list[Task]


@dataclass(frozen=True)
class Claim:
    """Without a hold, a run may write while the thread is as it loaded it or as it left it."""

    writer: Annotated[str, validation.holder]
    revision: Annotated[int, validation.number] | None
    """None if the thread had no checkpoint."""


@dataclass(frozen=True)
class Loaded:
    id: str
    namespace: str
    parent: str | None
    checkpoint: Serialised
    metadata: Serialised
    channels: dict[str, Serialised]
    writes: list[PendingWrite]
    revision: int


@dataclass
class History:
    """What a DeltaChannel is rebuilt from."""

    seed: Serialised | None = None
    writes: list[PendingWrite] = field(default_factory=list)


@dataclass(frozen=True)
class Match:
    identity: str
    long_thread_id: str | None
    namespace: str
    id: str
    metadata: Serialised | None
    """None if it is too large to be stored inline."""


@dataclass(frozen=True)
class Matches:
    found: list[Match]
    below: int | None
    """Where the next page begins, if there may be one."""


@dataclass(frozen=True)
class Heads:
    newest: dict[str, str]
    """By namespace, a checkpoint's id."""
    last: CheckpointName | None
    """The newest of them all."""
    has_own_writes: bool
    """Whether one of the newest has a pending write that copy_from() did not make."""
    is_partly_copied: bool
    is_deleted: bool


class SaverOperation(Operation[Result]):
    route: ClassVar[str]

    @property
    def may_be_repeated(self) -> bool:
        """Whether a duplicate that arrives late can undo no other work."""
        return True


@dataclass(frozen=True)
class _OnThread(SaverOperation[Result]):
    identity: Identity

    def authorise(self, access: Access) -> None:
        access.require(Level.READ, [self.identity])


@dataclass(frozen=True)
class Change(_OnThread[Result]):
    """One transaction behind the fence check."""

    fencing_token: Annotated[int, validation.number] | None

    def authorise(self, access: Access) -> None:
        access.require(Level.WRITE, [self.identity])


@dataclass(frozen=True)
class Load(_OnThread[Loaded | None]):
    """Load a checkpoint, or the namespace's newest, with its pending writes."""

    route = "load"
    namespace: str
    checkpoint_id: CheckpointId | None
    even_if_partly_copied: bool


@dataclass(frozen=True)
class LoadHistories(_OnThread[dict[str, History]]):
    """Load what a checkpoint's DeltaChannels are rebuilt from."""

    route = "histories"
    namespace: str
    checkpoint_id: CheckpointId | None
    channels: list[str]


@dataclass(frozen=True)
class LoadRuns(_OnThread[list[PendingWrite]]):
    """Load the log of the latest turn's runs, and their notes."""

    route = "load-runs"


@dataclass(frozen=True)
class FindHeads(_OnThread[Heads]):
    """Name each namespace's newest checkpoint."""

    route = "heads"


@dataclass(frozen=True)
class Search(SaverOperation[Matches]):
    """List a page of checkpoints, newest first, of one thread or of all that may be read."""

    route = "search"
    prefix: Identity
    identity: Identity | None
    namespace: str | None
    checkpoint_id: CheckpointId | None
    before: CheckpointId | None
    before_in: Identity | None
    """The identity whose checkpoint `before` is, if that is known."""
    below: Position | None

    def authorise(self, access: Access) -> None:
        access.require(Level.READ, filter(None, (self.identity, self.before_in)))


@dataclass(frozen=True)
class FindRuns(SaverOperation[list[str]]):
    """Name the threads that may be read and have a checkpoint of one of these runs."""

    route = "runs"
    prefix: Identity
    run_ids: list[str]

    def authorise(self, access: Access) -> None:
        access.require_for_some_identity(Level.READ)


@dataclass(frozen=True)
class Put(Change[bool]):
    """Store a checkpoint and any writes. False, with nothing stored, if it lacks a value."""

    route = "put"
    checkpoint: NewCheckpoint
    tasks: list[Task]
    claim: Claim | None = None


@dataclass(frozen=True)
class PutWrites(Change[None]):
    """Store a task's pending writes."""

    route = "put-writes"
    task: Task
    claim: Claim | None = None
    note: Task | None = None

    @property
    def may_be_repeated(self) -> bool:
        return not self.task.has_special_write


@dataclass(frozen=True)
class ReviseRuns(Change[bool]):
    """Replace the log of a turn's runs, and undo some. False if the log has another version."""

    route = "revise-runs"
    replaces: str | None
    version: str
    log: Serialised
    runs: list[str]
    """The ids of those whose notes stay."""
    undone: list[CheckpointName]
    resets: list[Reset]
    messages: list[str]
    """The marks of the messages whose next attempt would go on from these runs."""
    began_at: list[CheckpointId | None]
    """For each run, the root graph's newest checkpoint before it."""


@dataclass(frozen=True)
class CopyIn(Change[bool | None]):
    """As a put with its writes, for a copy. None if the thread's last checkpoint is not `after`."""

    route = "copy-in"
    checkpoint: NewCheckpoint
    tasks: list[Task]
    after: CheckpointName | None
    is_last: bool


@dataclass(frozen=True)
class _Once(Change[None]):
    @property
    def may_be_repeated(self) -> bool:
        return False


@dataclass(frozen=True)
class CopyThread(_Once):
    """Fill an empty thread from another."""

    route = "copy-thread"
    source: Identity
    long_thread_id: str | None

    def authorise(self, access: Access) -> None:
        super().authorise(access)
        access.require(Level.READ, [self.source])


@dataclass(frozen=True)
class Prune(_Once):
    """Delete a thread, or all of it but the newest checkpoints."""

    route = "prune"
    strategy: Annotated[str, checked_strategy]


@dataclass(frozen=True)
class DeleteRuns(_Once):
    """Delete the checkpoints that these runs made in a thread."""

    route = "delete-runs"
    run_ids: list[str]


ALL = (
    *(Load, LoadHistories, LoadRuns, FindHeads, Search, FindRuns),
    *(Put, PutWrites, ReviseRuns, CopyIn, CopyThread, Prune, DeleteRuns),
)
