"""The draft of a turn's session. The draft is the turn's save, and commits with the turn."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

from continuity.contrib.adk.document import StoredSession
from continuity.contrib.adk.shared import SharedStates
from continuity.contrib.adk.shared_document import Deltas, Update
from continuity.contrib.turns import after_attempt, save_with_commit
from continuity.inbox import Turn
from continuity.protocol.backend import Backend

Edit = Callable[[StoredSession | None], tuple[StoredSession | None, Deltas]]
"""Returns the changed session, or None to delete it. An edit may be called more than once."""

_of_turns: WeakKeyDictionary[Turn, "TurnDraft"] = WeakKeyDictionary()


class TurnDraft:
    """What one attempt has done to its session. It must not refer to the Turn, its weak key."""

    def __init__(self, backend: Backend, shared: SharedStates) -> None:
        self.backend = backend
        self.deltas: Deltas = {}
        self.saves = 0
        self.has_run = False
        self.has_deleted = False
        """Whether the turn has deleted the session. The commit then deletes the history."""
        self._shared = shared
        self._lock = threading.Lock()

    async def change(self, turn: Turn, edit: Edit) -> StoredSession | None:
        while True:
            saves, before = self.saves, await load(turn)
            kept = before.updates if before else []
            if not saves:
                # These updates are from an earlier write. The turn's own must wait for its commit.
                kept = await self._shared.apply_pending(self.backend, kept)
            stored, deltas = edit(before and before.unless_deleted())
            if stored is None and not (saves or deltas):
                return None
            planned = await self._plan(turn, deltas)
            # Newer updates come first: once an update has set a key, older updates skip that key.
            data = replace(stored or StoredSession.deleted(), updates=planned + kept).encode()
            with self._lock:
                if saves == self.saves:
                    self.has_deleted |= stored is None
                    save_with_commit(turn, data, keep_history=not self.has_deleted)
                    self.saves += 1
                    for identity, state in deltas.items():
                        self.deltas[identity] = self.deltas.get(identity, {}) | state
                    return stored

    async def _plan(self, turn: Turn, deltas: Deltas) -> list[Update]:
        for identity in deltas.keys() - self.deltas.keys():
            after_attempt(turn, partial(self._shared.apply_committed, self.backend, identity))
        return await self._shared.plan_for_turn(
            self.backend, deltas, turn.identity, turn.fencing_token
        )


def of(turn: Turn, backend: Backend, shared: SharedStates) -> TurnDraft:
    return _of_turns.setdefault(turn, TurnDraft(backend, shared))


def find(turn: Turn | None) -> TurnDraft | None:
    return _of_turns.get(turn) if turn else None


async def load(turn: Turn) -> StoredSession | None:
    return StoredSession.decode(await turn.aload(), turn.identity)
