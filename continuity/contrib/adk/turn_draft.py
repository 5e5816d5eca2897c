"""The session that a turn is on. Its changes are the turn's save, and commit with the turn."""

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
"""Gives the session as it is to be, or None to delete it. It may be called more than once."""

_of_turns: WeakKeyDictionary[Turn, "TurnDraft"] = WeakKeyDictionary()


class TurnDraft:
    """What one attempt has done to its session. It has no reference to the Turn, its weak key."""

    def __init__(self, backend: Backend, shared: SharedStates) -> None:
        self.backend = backend
        self.deltas: Deltas = {}
        self.saves = 0
        self.has_run = False
        self.has_deleted = False
        """Whether it has deleted the session, whose history must then go with the commit."""
        self._shared = shared
        self._lock = threading.Lock()

    async def change(self, turn: Turn, edit: Edit) -> StoredSession | None:
        while True:
            saves, before = self.saves, await load(turn)
            kept = before.updates if before else []
            if not saves:
                # These are an earlier write's. The turn's own have to wait for its commit.
                kept = await self._shared.settle(self.backend, kept)
            stored, deltas = edit(before and before.unless_deleted())
            if stored is None and not (saves or deltas):
                return None
            planned = await self._plan(turn, deltas)
            # The newer updates first: once one has set a key, the older ones leave it alone.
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
            after_attempt(turn, partial(self._shared.settle_turns, self.backend, identity))
        return await self._shared.plan_for_turn(
            self.backend, deltas, turn.identity, turn.fencing_token
        )


def of(turn: Turn, backend: Backend, shared: SharedStates) -> TurnDraft:
    return _of_turns.setdefault(turn, TurnDraft(backend, shared))


def find(turn: Turn | None) -> TurnDraft | None:
    return _of_turns.get(turn) if turn else None


async def load(turn: Turn) -> StoredSession | None:
    return StoredSession.decode(await turn.aload(), turn.identity)
