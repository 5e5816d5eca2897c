"""Decides which hold a call belongs to: its task's `async with` block, or a short one."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from functools import partial
from types import MappingProxyType
from typing import Any, Self, TypeVar
from weakref import WeakValueDictionary

from agents import SessionSettings, TResponseInputItem
from agents.memory import coerce_session_settings, resolve_session_limit

from continuity.concurrency import awaiting
from continuity.concurrency.blocks import Blocks, Exit
from continuity.contrib import naming
from continuity.contrib.openai_agents import document
from continuity.contrib.openai_agents.document import Items
from continuity.contrib.openai_agents.held import HeldItems, ItemsHold
from continuity.errors import InvalidRequest
from continuity.holding.block import HoldBlock
from continuity.holding.facade import Facade, checked_facade
from continuity.holding.lending import block_for_adapter
from continuity.holding.options import HoldOptions
from continuity.protocol import validation
from continuity.protocol.calls import Calls, backend_of
from continuity.types import Duration

T = TypeVar("T")

# A hold belongs to the task that took it and to the tasks started inside it. Were it kept on the
# session, a superseded run could write with the token of a successor that shares the object.
_holds: ContextVar[Mapping["ContinuitySession", HeldItems]] = ContextVar(
    "continuity_session_holds", default=MappingProxyType({})
)


class ContinuitySession(Blocks[HoldBlock]):
    """The SDK's `Session`. Use it as `async with` to be its only writer for a whole run."""

    def __init__(
        self,
        session_id: str,
        backend: Facade,
        *,
        prefix: str = "openai:",
        holder: str | None = None,
        ttl: Duration | None = None,
        wait: Duration = 30,
        session_settings: SessionSettings | dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self._backend = backend_of(checked_facade(backend))
        self.session_id = session_id
        self.identity = naming.identity_for(session_id, prefix, "session_id")
        self.session_settings: SessionSettings | None = coerce_session_settings(
            session_settings or {}
        )
        self._options = partial(HoldOptions.checked, self.identity, holder, ttl)
        self._wait = validation.seconds(wait, "wait", 0, math.inf)
        self._queues: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()

    async def __aenter__(self) -> Self:
        async def begin() -> Self:
            agent = await block.aenter()
            held = HeldItems(block.lease, agent)
            block.on_end = partial(self._put_down, held)
            _holds.set({**_holds.get(), self: held})
            return self

        if (own := _holds.get().get(self)) and not own.ended:
            raise InvalidRequest(f"This task is already inside a hold on {self.identity!r}.")
        block = block_for_adapter(self._backend, self._options(self._wait))
        return await self._aenter(block, begin)

    @Exit
    def __aexit__(self, block: HoldBlock, error: BaseException | None) -> Awaitable[None]:
        return block.aleave(error)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The latest `limit` items, oldest first. Reading takes no hold."""
        if held := _holds.get().get(self):
            items = await held.get()
        else:
            backend = self._backend.pinned()
            items = await awaiting.run(backend.threads.calls, partial(self._read, Calls(backend)))
        latest = resolve_session_limit(limit, self.session_settings)
        return items if latest is None else items[max(len(items) - latest, 0) :]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        if not isinstance(items, list | tuple):
            raise validation.invalid("items", f"must be a list, not {type(items).__name__}")
        if added := list(items):
            await self._change(lambda held: held.add(added))

    async def pop_item(self) -> TResponseInputItem | None:
        return await self._change(HeldItems.pop)

    async def clear_session(self) -> None:
        await self._change(HeldItems.clear)

    def _put_down(self, held: HeldItems) -> None:
        _holds.set({session: each for session, each in _holds.get().items() if each is not held})

    def _read(self, calls: Calls) -> Items:
        record = calls.resolve_many([self.identity])[self.identity]
        snapshot = calls.load_session_snapshot(record.session_id) if record else None
        return document.decode(snapshot.data if snapshot else None, self.identity)

    async def _change(self, change: Callable[[HeldItems], Awaitable[T]]) -> T:
        """In the task's own hold, or else in a short one."""
        if own := _holds.get().get(self):
            return await change(own)
        backend, give_up_at = self._backend.pinned(), time.monotonic() + self._wait
        # Changes queue here instead of polling against each other. A lock serves one loop only.
        queue = self._queues.setdefault(asyncio.get_running_loop(), asyncio.Lock())
        async with (
            queue,
            ItemsHold(backend, self._options(max(give_up_at - time.monotonic(), 0))) as short,
        ):
            return await change(short)
