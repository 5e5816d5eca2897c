"""The state that sessions share: an app's, or a user's.

It has an identity of its own, so it cannot change in the same write as a session. The session's
write therefore includes the update, which is applied afterwards. If its writer dies in between,
the session's next writer applies it. Each key has a version, so that an update that is applied
late, or twice, never replaces a newer value.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

from continuity.contrib import held_snapshot
from continuity.contrib.held_snapshot import HeldSnapshot, ShortHolds
from continuity.contrib.json_document import Format
from continuity.holding.options import HoldOptions
from continuity.protocol import validation
from continuity.protocol.backend import Backend

FORMAT = Format("adk-shared-state", 1, "ADK's shared state", {"state": dict, "versions": dict})
# In seconds. A worker that dies in an update keeps all others waiting for one TTL.
TTL, WAIT = 5, 60

State = dict[str, Any]
Deltas = dict[str, State]
"""By the identity of the shared state."""


@dataclass(frozen=True)
class Update:
    identity: str
    state: State
    seen_version: int
    """The shared state's, before the session's write."""


@dataclass
class Shared:
    state: State = field(default_factory=dict)
    versions: dict[str, int] = field(default_factory=dict)

    @classmethod
    def decode(cls, data: bytes | None, identity: str) -> Self:
        return cls() if data is None else cls(**FORMAT.decode(data, identity))

    def encode(self) -> bytes:
        return FORMAT.encode(vars(self), "state")

    @property
    def version(self) -> int:
        return max(self.versions.values(), default=0)

    def apply(self, update: Update) -> bool:
        """Whether that changed anything."""
        due = [key for key in update.state if self.versions.get(key, 0) <= update.seen_version]
        version = max(self.version, update.seen_version) + 1
        for key in due:
            self.state[key], self.versions[key] = update.state[key], version
        return bool(due)


class SharedStates:
    def __init__(self) -> None:
        self._options = partial(HoldOptions.checked, holder=None, ttl=TTL, wait=WAIT)
        self._short_holds = ShortHolds()

    async def read(self, backend: Backend, identity: str) -> Shared:
        return await held_snapshot.read(
            backend, identity, partial(Shared.decode, identity=identity)
        )

    async def plan(self, backend: Backend, deltas: Mapping[str, State]) -> list[Update]:
        """Under a hold, so that what could not be applied is refused before anything is stored."""
        updates = []
        for identity, state in deltas.items():
            async with self._short_holds.hold(backend, self._options(identity)) as held:
                shared = await held.run(_load)
            updates.append(Update(identity, state, shared.version))
            shared.apply(updates[-1])
            validation.snapshot_size(len(shared.encode()), backend.max_snapshot_bytes)
        return updates

    async def apply(self, backend: Backend, updates: Iterable[Update]) -> None:
        for update in updates:
            async with self._short_holds.hold(backend, self._options(update.identity)) as held:
                await held.run(partial(_apply, update))

    async def settle(self, backend: Backend, updates: Iterable[Update]) -> None:
        """For an earlier write's updates, which have nearly always been applied."""
        for update in updates:
            if (await self.read(backend, update.identity)).apply(update):
                await self.apply(backend, [update])


def _load(held: HeldSnapshot) -> Shared:
    return Shared.decode(held.load(), held.lease.identity)


def _apply(update: Update, held: HeldSnapshot) -> None:
    if (shared := _load(held)).apply(update):
        held.save(shared.encode())
