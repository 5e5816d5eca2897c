"""What the saver asks of a backend. Values stay serialised, so a server needs no LangGraph."""

from dataclasses import dataclass, field
from typing import Annotated

from continuity.protocol import codec, validation
from continuity.protocol.access import Access, Level
from continuity.protocol.arguments import Holder, Identity, Rule, between
from continuity.protocol.operations import OnIdentity, Operation, Result
from continuity.protocol.routes import Effect, PrivateRoute, max_batch

LARGEST_INTEGER = 2**31 - 1
DEEPEST_SUBGRAPH = 500
# The log of a turn's runs is stored under this checkpoint id, and depends on it for ever.
RUNS_ID = "continuity: runs"
# The namespace of one call of a subgraph contains this. A subgraph with `checkpointer=True` keeps
# one namespace for all its calls, which does not.
SUBGRAPH_CALL = ":"


def checked_strategy(value: object, field: str = "strategy") -> str:
    if value not in ("keep_latest", "delete"):
        raise validation.invalid(field, "must be 'keep_latest' or 'delete'")
    return str(value)


def _read_enclosing(given: object, field: str) -> list[str]:
    ids: list[str] = codec.read(list[CheckpointId], given, field)
    if len(ids) > DEEPEST_SUBGRAPH:
        raise validation.invalid(field, f"may have {DEEPEST_SUBGRAPH} items")
    return ids


def _route(path: str, effect: Effect, snapshots: int = 0) -> PrivateRoute:
    """`snapshots` is how many times MAX_SNAPSHOT_BYTES the serialised values may have."""
    return PrivateRoute(
        f"langgraph/{path}/",
        effect,
        max_items=max_batch,
        max_bytes=lambda limits: snapshots * limits.max_snapshot_bytes,
    )


# Stored in a text column, so it has the same limits as a holder's name.
CheckpointId = Holder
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
    enclosing: Annotated[list[str], Rule(_read_enclosing)]
    delta_channels: list[str]
    checkpoint: Serialised
    metadata: Serialised
    versions: dict[str, str | int | float | None]
    changed: list[str]
    values: dict[str, Serialised | None]
    """None for a value that the parent is expected to have."""


@dataclass(frozen=True)
class NewWrite:
    number: Annotated[int, between(-LARGEST_INTEGER, LARGEST_INTEGER)]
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
class PauseReset:
    """Takes a checkpoint's pending writes back to what they were."""

    namespace: str
    checkpoint_id: CheckpointId
    finished: list[str]
    """The tasks whose writes stay."""
    paused: list[Task]


@dataclass(frozen=True)
class BaseRevision:
    """Without a hold, a run may write while the thread is as it loaded it or as it left it."""

    writer: Holder
    revision: int | None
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
class ChannelHistory:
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


@dataclass(frozen=True)
class ThreadRead(OnIdentity[Result]):
    level = Level.READ


@dataclass(frozen=True)
class ThreadWrite(OnIdentity[Result]):
    """One transaction behind the fence check."""

    level = Level.WRITE

    fencing_token: int | None


@dataclass(frozen=True)
class Load(ThreadRead[Loaded | None]):
    """Load a checkpoint, or the namespace's newest, with its pending writes."""

    route = _route("{identity}/load", Effect.READ_ONLY)

    namespace: str
    checkpoint_id: CheckpointId | None
    even_if_partly_copied: bool


@dataclass(frozen=True)
class LoadHistories(ThreadRead[dict[str, ChannelHistory]]):
    """Load what a checkpoint's DeltaChannels are rebuilt from."""

    route = _route("{identity}/histories", Effect.READ_ONLY)

    namespace: str
    checkpoint_id: CheckpointId | None
    channels: list[str]


@dataclass(frozen=True)
class LoadRuns(ThreadRead[list[PendingWrite]]):
    """Load the log of the latest turn's runs, and their notes."""

    route = _route("{identity}/load-runs", Effect.READ_ONLY)


@dataclass(frozen=True)
class FindHeads(ThreadRead[Heads]):
    """Name each namespace's newest checkpoint."""

    route = _route("{identity}/heads", Effect.READ_ONLY)


@dataclass(frozen=True)
class Search(Operation[Matches]):
    """List a page of checkpoints, newest first, of one thread or of all that may be read."""

    route = _route("search", Effect.READ_ONLY)

    prefix: Identity
    identity: Identity | None
    namespace: str | None
    checkpoint_id: CheckpointId | None
    before: CheckpointId | None
    before_in: Identity | None
    """The identity whose checkpoint `before` is, if that is known."""
    below: Annotated[int, between(-validation.MAX_NUMBER)] | None

    def authorise(self, access: Access) -> None:
        access.require(Level.READ, filter(None, (self.identity, self.before_in)))


@dataclass(frozen=True)
class FindRuns(Operation[list[str]]):
    """Name the threads that may be read and have a checkpoint of one of these runs."""

    route = _route("runs", Effect.READ_ONLY)

    prefix: Identity
    run_ids: list[str]

    def authorise(self, access: Access) -> None:
        access.require_for_some_identity(Level.READ)


@dataclass(frozen=True)
class Put(ThreadWrite[bool]):
    """Store a checkpoint and any writes. False, with nothing stored, if it lacks a value."""

    route = _route("{identity}/put", Effect.IDEMPOTENT, snapshots=1)

    checkpoint: NewCheckpoint
    tasks: list[Task]
    base_revision: BaseRevision | None = None


@dataclass(frozen=True)
class PutWrites(ThreadWrite[None]):
    """Store a task's pending writes."""

    route = _route("{identity}/put-writes", Effect.IDEMPOTENT, snapshots=1)

    task: Task
    base_revision: BaseRevision | None = None
    note: Task | None = None

    @property
    def effect(self) -> Effect:
        """A late duplicate of a special write would replace a newer one."""
        return Effect.NOT_IDEMPOTENT if self.task.has_special_write else Effect.IDEMPOTENT


@dataclass(frozen=True)
class ReviseRuns(ThreadWrite[bool]):
    """Replace the log of a turn's runs, and undo some. False if the log has another version."""

    route = _route("{identity}/revise-runs", Effect.IDEMPOTENT, snapshots=1)

    replaces: str | None
    version: str
    log: Serialised
    runs: list[str]
    """The ids of the runs whose notes stay."""
    undone: list[CheckpointName]
    resets: list[PauseReset]
    messages: list[str]
    """The marks of the messages whose next attempt would go on from these runs."""
    began_at: list[CheckpointId | None]
    """For each run, the root graph's newest checkpoint before it."""


@dataclass(frozen=True)
class CopyIn(ThreadWrite[bool | None]):
    """As a put with its writes, for a copy. None if the thread's last checkpoint is not `after`."""

    # A copy has a checkpoint and its writes.
    route = _route("{identity}/copy-in", Effect.IDEMPOTENT, snapshots=2)

    checkpoint: NewCheckpoint
    tasks: list[Task]
    after: CheckpointName | None
    is_last: bool


@dataclass(frozen=True)
class CopyThread(ThreadWrite[None]):
    """Fill an empty thread from another."""

    route = _route("{identity}/copy-thread", Effect.NOT_IDEMPOTENT)

    source: Identity
    long_thread_id: str | None

    def authorise(self, access: Access) -> None:
        super().authorise(access)
        access.require(Level.READ, [self.source])


@dataclass(frozen=True)
class Prune(ThreadWrite[None]):
    """Delete a thread, or all of it but the newest checkpoints."""

    route = _route("{identity}/prune", Effect.NOT_IDEMPOTENT)

    strategy: Annotated[str, Rule(checked_strategy)]


@dataclass(frozen=True)
class DeleteRuns(ThreadWrite[None]):
    """Delete the checkpoints that these runs made in a thread."""

    route = _route("{identity}/delete-runs", Effect.NOT_IDEMPOTENT)

    run_ids: list[str]
