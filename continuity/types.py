"""The frozen values that the store takes and returns."""

import hashlib
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, TypedDict
from uuid import UUID

__all__ = [
    "Attempt",
    "AttemptStep",
    "Busy",
    "Chunk",
    "Event",
    "FencedRecord",
    "HistoryEntry",
    "InReplyTo",
    "LeaseGrant",
    "LeaseInfo",
    "Message",
    "PauseInfo",
    "Record",
    "Schedule",
    "Snapshot",
    "SnapshotInfo",
    "Stats",
]

Key = str | UUID
Duration = float | timedelta
Bytes = bytes | bytearray | memoryview
Data = Bytes | str
Tokens = Mapping[str, Set[int]]

PENDING_STATES = WAITING, RUNNING = "waiting", "running"
ENDED_STATES = DONE, FAILED, CANCELLED = "done", "failed", "cancelled"
# How an attempt can end, besides DONE and CANCELLED.
ERROR, POSTPONED, HANDED_BACK, LOST = "error", "postponed", "handed_back", "lost"
# The kinds of chunk.
DATA, RESET, END = "data", "reset", "end"


@dataclass(frozen=True)
class Record:
    """Binds an identity to its runtime and its current session."""

    identity: str
    agent_runtime_id: str
    session_id: str
    generation: int
    checkpoint_version: int


@dataclass(frozen=True)
class FencedRecord(Record):
    """A record as listed, with its identity's fence."""

    fence: int


@dataclass(frozen=True)
class LeaseGrant:
    identity: str
    fencing_token: int
    holder: str
    ttl_ms: int
    status: Literal["acquired", "renewed"] = field(default="acquired", compare=False)


class GrantReference(TypedDict):
    """All that renewing and releasing need to know of a grant."""

    identity: Key
    fencing_token: int


@dataclass(frozen=True)
class Busy:
    """Another holder's lease is live. Falsy, so that `if result:` means "acquired"."""

    identity: str
    holder: str
    expires_in_ms: int
    status: Literal["held"] = "held"

    def __bool__(self) -> Literal[False]:
        return False


@dataclass(frozen=True)
class LeaseInfo:
    """A lease as listed. It may have expired, but has not been released or replaced."""

    identity: str
    holder: str
    fence: int
    live: bool
    expires_at: datetime


@dataclass(frozen=True)
class Position:
    """Where a save claims to belong."""

    identity: str
    session_id: str
    generation: int
    checkpoint_version: int


@dataclass(frozen=True)
class SnapshotInfo:
    session_id: str
    identity: str
    generation: int
    checkpoint_version: int
    fencing_token: int
    revision: str
    size: int
    saved_at: datetime


@dataclass(frozen=True)
class Snapshot(SnapshotInfo):
    # An agent's memory is large and private: keep it out of logs and tracebacks.
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class HistoryEntry(SnapshotInfo):
    """A version of a session. Entries count its saves from 1."""

    entry: int


@dataclass(frozen=True)
class Event:
    identity: str
    kind: str
    at: datetime
    actor: str
    fencing_token: int
    details: dict[str, Any] = field(hash=False)


@dataclass(frozen=True)
class InReplyTo:
    """The message that a reply is about, and how it ended. If it is done, `error` is None."""

    identity: str
    message_id: str
    state: str
    error: str | None = field(repr=False)


@dataclass(frozen=True)
class Message:
    """In a list, `data` and `result` are None."""

    identity: str
    message_id: str
    data: bytes | None = field(repr=False)
    state: str
    sent_at: datetime
    due_at: datetime
    attempts: int
    result: bytes | None = field(repr=False)
    error: str | None = field(repr=False)
    name: str | None = None
    in_reply_to: InReplyTo | None = None


@dataclass(frozen=True)
class Schedule:
    """Sends a message of its name at each tick. `next_at` is in the past until a worker has."""

    identity: str
    name: str
    cron: str
    tz: str
    next_at: datetime


@dataclass(frozen=True)
class Chunk:
    """Of a stream. Only the kind `data` has data, and only `end` has the message's state."""

    kind: str
    data: bytes | None = field(repr=False)
    cursor: str
    state: str | None = None


@dataclass(frozen=True)
class AttemptStep:
    """`reused` says that an earlier attempt had recorded the result, so the step did not run."""

    name: str
    started_at: datetime
    ended_at: datetime | None
    reused: bool


@dataclass(frozen=True)
class Attempt:
    """One run of a message's handler. `entry` is what it saved, in its session's history."""

    holder: str
    started_at: datetime
    ended_at: datetime | None
    outcome: str
    error: str | None = field(repr=False)
    entry: int | None
    steps: list[AttemptStep] = field(hash=False)


@dataclass(frozen=True)
class PauseInfo:
    """If `until` is None, the prefix is paused until it is resumed."""

    prefix: str
    until: datetime | None


@dataclass(frozen=True)
class Stats:
    """An age is None if there is no message or hold to measure it on."""

    identities: int
    live_leases: int
    abandoned_leases: int
    waiters: int
    due_messages: int
    timers: int
    running_messages: int
    failed_messages: int
    oldest_due_ms: int | None
    longest_idle_hold_ms: int | None
    retrying_messages: int = 0
    failing_messages: int = 0
    late_messages: int = 0
    late_schedules: int = 0
    paused_prefixes: int = 0


def revision_of(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"
