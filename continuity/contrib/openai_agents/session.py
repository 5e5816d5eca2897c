"""Decides which hold a call belongs to: an `async with` block's, or a short one."""

import threading
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from functools import partial
from types import MappingProxyType
from typing import Any, Self, TypeVar

from agents import SessionSettings
from agents.memory import await_session_mutation

from continuity.concurrency.blocks import Blocks, Exit
from continuity.contrib import held_snapshot, naming
from continuity.contrib.held_snapshot import HeldSnapshot, ShortHolds
from continuity.contrib.openai_agents import document
from continuity.contrib.openai_agents.document import Items
from continuity.contrib.openai_agents.items import ItemsSession, Stored
from continuity.errors import InvalidRequest
from continuity.holding.block import HoldBlock
from continuity.holding.facade import Facade, checked_facade
from continuity.holding.hold import check_can_write
from continuity.holding.lease import HeldLease
from continuity.holding.lending import block_for_adapter, lent
from continuity.holding.options import HoldOptions
from continuity.protocol.calls import backend_of
from continuity.types import Duration

T = TypeVar("T")

# A hold belongs to the task that took it and to the tasks started inside it. Were it kept on the
# session, a superseded run could write with the token of a successor that shares the object.
_holds: ContextVar[Mapping[object, HeldSnapshot]] = ContextVar(
    "continuity_session_holds", default=MappingProxyType({})
)


class ContinuitySession(ItemsSession, Blocks[HoldBlock]):
    """The SDK's `Session`. Use it as `async with` to be its only writer for a whole run."""

    # A block yields a twin of the session. This is the only attribute that the two do not share.
    __slots__ = ("_carried",)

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

    @property
    def fencing_token(self) -> int | None:
        """Of the caller's hold, if it has one."""
        return lease.fencing_token if (lease := self._lease()) else None

    @property
    def lost(self) -> threading.Event:
        """Set once another worker may own the session, and so always for a caller with no hold."""
        if lease := self._lease():
            return lease.lost
        (never_held := threading.Event()).set()
        return never_held

    async def __aenter__(self) -> Self:
        async def begin() -> Self:
            await check_can_write(block.backend, self.identity)
            agent = await block.aenter()
            held = HeldSnapshot(block.lease, agent)
            block.on_end = partial(_put_down, held)
            _holds.set({**_holds.get(), self._key: held})
            twin = object.__new__(type(self))
            twin.__dict__, twin._carried = self.__dict__, held
            return twin

        if (own := _holds.get().get(self._key)) and not own.lease.has_ended:
            raise InvalidRequest(f"This task is already inside a hold on {self.identity!r}.")
        block = block_for_adapter(self._backend, self._options)
        return await self._aenter(block, begin)

    @Exit
    def __aexit__(self, block: HoldBlock, error: BaseException | None) -> Awaitable[None]:
        return block.aleave(error)

    async def _read(self) -> Items:
        if held := self._held():
            return await held.run(self._items_in)
        decode = partial(document.decode, identity=self.identity)
        return await held_snapshot.read(self._backend, self.identity, decode)

    async def _store(self, change: Callable[[Stored], T]) -> T:
        # As in the SDK's own sessions, a change settles before its task's cancellation comes out.
        if held := self._held():
            return await await_session_mutation(held.change(change))
        async with self._short_holds.hold(self._backend, self._options) as short:
            return await await_session_mutation(short.run(change))

    def _held(self) -> HeldSnapshot | None:
        own, carried = _holds.get().get(self._key), self._carried
        if carried is None or carried.lease.has_ended:
            return own
        if own is None:
            # The task now belongs to the block, so that it cannot go on after the block's end.
            _holds.set({**_holds.get(), self._key: carried})
        return carried

    def _lease(self) -> HeldLease | None:
        if held := self._held() or self._carried:
            return held.lease
        of_turn = lent(self._backend, self.identity)
        return of_turn[0] if of_turn else None


def _put_down(held: HeldSnapshot) -> None:
    _holds.set({key: each for key, each in _holds.get().items() if each is not held})
