"""What a caller can wait for. The caller is woken once, and then calls the store itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from continuity.types import SnapshotInfo

# The kinds of subscription. The store has a reader for each kind.
QUEUE, VERSION, MESSAGE_END, WORK = "queue", "version", "message_end", "work"
STREAM, STOPS = "stream", "stops"

# The states that a key of any kind can have.
NOTHING = ""
FORBIDDEN = "forbidden"
# The subscriber's row will expire unless the subscriber polls again. This state wakes no caller.
NEEDS_RENEWAL = "needs_renewal"
# Starts a stream's state that goes on with the stream's next bytes, in base64.
NEW_BYTES = "+"

# A waiter's row expires this long after its last renewal, or after the lease became free if later.
WAITER_TTL_MS = 1500


@dataclass(frozen=True)
class Subscription:
    """Waits until the state of the key differs from the state that was last seen."""

    kind: str
    key: str
    seen: str = NOTHING

    @classmethod
    def to_queue(cls, identity: str, holder: str) -> Self:
        """Until the holder is first in the queue for a free lease, or has lost its row."""
        return cls(QUEUE, f"{identity}/{holder}")

    @classmethod
    def to_message_end(cls, identity: str, message_id: str) -> Self:
        """Until the message has ended or is gone."""
        return cls(MESSAGE_END, f"{identity}/{message_id}")

    @classmethod
    def to_stream(cls, identity: str, message_id: str, token: int, offset: int) -> Self:
        """Until a reader at that offset of that attempt's stream has more to read."""
        return cls(STREAM, f"{identity}/{message_id}/{token}/{offset}")

    @classmethod
    def to_stops(cls, worker: str, seen: str) -> Self:
        """Until another of the worker's turns is interrupted, or a turn's grace is over."""
        return cls(STOPS, worker, seen)

    @classmethod
    def to_version(cls, identity: str, seen: SnapshotInfo | None) -> Self:
        """Until the identity's current snapshot is another than `seen`."""
        if seen is None:
            return cls(VERSION, identity)
        version = version_of(
            seen.session_id, seen.generation, seen.checkpoint_version, seen.revision
        )
        return cls(VERSION, identity, version)

    @classmethod
    def to_work(cls, queue: str) -> Self:
        """Until a claim may find a message. The key is a prefix, or a HandlerQueue's key."""
        return cls(WORK, queue)


@dataclass(frozen=True)
class PollResult:
    states: Sequence[str]
    """The current state for each subscription, in the order of the request."""
    waited: bool = False
    """Whether the poll waited for a change. If not, the caller should pause before the next."""
    poll_again_ms: int | None = None
    """How soon a state may change by the passing of time."""


def version_of(session_id: str, generation: int, checkpoint_version: int, revision: str) -> str:
    return f"{session_id}/{generation}/{checkpoint_version}/{revision}"
