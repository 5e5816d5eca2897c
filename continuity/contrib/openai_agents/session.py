"""ContinuitySession: routes each call to a turn, to a block's hold, or to a short hold."""

import threading
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Self, TypeVar

from agents import SessionSettings
from agents.memory import await_session_mutation

from continuity.concurrency import awaiting
from continuity.concurrency.blocks import Blocks, Exit
from continuity.contrib import held_snapshot, naming, task_holds
from continuity.contrib.held_snapshot import HeldSnapshot, ShortHolds
from continuity.contrib.openai_agents import document, turn_draft
from continuity.contrib.openai_agents.document import Items
from continuity.contrib.openai_agents.items import ItemsSession, SnapshotAccess
from continuity.contrib.turns import turn_on
from continuity.holding.block import HoldBlock
from continuity.holding.facade import Facade, checked_facade
from continuity.holding.hold import AdapterBlock, check_can_write
from continuity.holding.lease import HeldLease
from continuity.holding.options import HoldOptions
from continuity.holding.turn_context import lent
from continuity.inbox import Turn
from continuity.protocol.calls import backend_of
from continuity.types import Duration

T = TypeVar("T")


class ContinuitySession(ItemsSession, Blocks[HoldBlock]):
    """The SDK's `Session`. Use it as `async with` to be its only writer for a whole run."""

    # A block yields a second object that shares the session's __dict__. Slots are not shared.
    __slots__ = ("_carried", "_carried_turn")

    def __init__(
        self,
        session_id: str,
        backend: Facade,
        *,
        prefix: str = "openai:",
        holder: str | None = None,
        ttl: Duration | None = None,
        wait: Duration = 30,
        max_duration: Duration | None = None,
        session_settings: SessionSettings | dict[str, Any] | None = None,
    ) -> None:
        self._backend = backend_of(checked_facade(backend))
        identity = naming.identity_for(session_id, prefix, "session_id")
        ItemsSession.__init__(self, session_id, identity, session_settings)
        Blocks.__init__(self)
        self._options = HoldOptions.checked(identity, holder, ttl, wait, max_duration)
        self._short_holds = ShortHolds()
        self._key = object()
        self._carried: HeldSnapshot | None = None
        self._carried_turn: Turn | None = None

    @property
    def fencing_token(self) -> int | None:
        """The token of the caller's hold, or None if the caller has no hold."""
        return lease.fencing_token if (lease := self._lease()) else None

    @property
    def lost(self) -> threading.Event:
        """Set once another worker may own the session. Always set for a caller with no hold."""
        if lease := self._lease():
            return lease.lost
        (never_held := threading.Event()).set()
        return never_held

    async def __aenter__(self) -> Self:
        async def begin() -> Self:
            turn = turn_on(self._backend, self.identity)
            agent = await block.aenter()
            held = task_holds.register(self._key, block, agent)
            yielded = object.__new__(type(self))
            yielded.__dict__, yielded._carried, yielded._carried_turn = self.__dict__, held, turn
            return yielded

        task_holds.refuse_if_inside(self._key)
        block = AdapterBlock(self._backend, self._options)
        return await self._aenter(block, begin)

    @Exit
    def __aexit__(self, block: HoldBlock, error: BaseException | None) -> Awaitable[None]:
        return block.aleave(error)

    async def _read(self) -> Items:
        if turn := self._turn():
            return document.decode(await self._load(turn), self.identity)
        if held := self._held():
            return await held.run(self._items_in)
        return await held_snapshot.read(self._backend, self.identity, document.decode)

    async def _store(self, change: Callable[[SnapshotAccess], T]) -> T:
        if turn := self._turn():
            await check_can_write(self._backend, self.identity)
            return await turn_draft.change(turn, partial(self._load, turn), change)
        # As in the SDK's own sessions, a change finishes before its task's cancellation is raised.
        if held := self._held():
            return await await_session_mutation(held.change(change))
        async with self._short_holds.hold(self._backend, self._options) as short:
            return await await_session_mutation(short.run(change))

    async def _load(self, turn: Turn) -> bytes | None:
        """Uses the adapters' threads, which serve any event loop and close their connections."""
        return await awaiting.run(self._backend.threads.calls, turn.load)

    def _turn(self) -> Turn | None:
        """The caller's turn on this identity, until that turn has committed or ended."""
        if (lease := self._lease()) is None or lease.has_ended:
            return None
        turns = self._carried_turn, turn_on(self._backend, self.identity)
        return next((t for t in turns if t and t.fencing_token == lease.fencing_token), None)

    def _held(self) -> HeldSnapshot | None:
        own, carried = task_holds.of_caller(self._key), self._carried
        if carried is None or carried.lease.has_ended:
            return own
        if own is None:
            # The task now belongs to the block, so that it cannot go on after the block's end.
            task_holds.join(self._key, carried)
        return carried

    def _lease(self) -> HeldLease | None:
        if held := self._held() or self._carried:
            return held.lease
        of_turn = lent(self._backend, self.identity)
        return of_turn[0] if of_turn else None
