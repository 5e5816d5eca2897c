"""The snapshot of an app's or a user's state, and the updates to it."""

from dataclasses import dataclass, field
from typing import Any, Self

from continuity.contrib.json_document import Format

FORMAT = Format(
    "adk-shared-state",
    1,
    "ADK's shared state",
    {"id": str, "state": dict, "versions": dict, "turns": dict},
    optional=("turns",),
)

StateValues = dict[str, Any]
Deltas = dict[str, StateValues]
"""The keys to set, by the identity of the shared state."""


@dataclass(frozen=True)
class Update:
    identity: str
    state: StateValues
    seen_id: str
    seen_version: int
    """The shared state's id and version, before the session's write."""


@dataclass
class SharedState:
    id: str = ""
    """Changes after a deletion, so that no earlier update brings a deleted value back."""
    state: StateValues = field(default_factory=dict)
    versions: dict[str, int] = field(default_factory=dict)
    turns: dict[str, int] = field(default_factory=dict)
    """The sessions whose turns may commit an update to this state, with the turns' tokens."""

    @classmethod
    def decode(cls, data: bytes | None, identity: str) -> Self:
        return cls() if data is None else cls(**FORMAT.decode(data, identity))

    def encode(self) -> bytes:
        return FORMAT.encode(vars(self), "state")

    def copy(self) -> Self:
        return type(self)(self.id, dict(self.state), dict(self.versions), dict(self.turns))

    @property
    def version(self) -> int:
        return max(self.versions.values(), default=0)

    def apply(self, update: Update) -> bool:
        """Returns whether the update changed anything."""
        if update.seen_id != self.id:
            return False
        due = [key for key in update.state if self.versions.get(key, 0) <= update.seen_version]
        version = max(self.version, update.seen_version) + 1
        for key in due:
            self.state[key], self.versions[key] = update.state[key], version
        return bool(due)
