"""Decides which hold a call belongs to: its task's `async with` block, or a short one."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from functools import partial
from types import MappingProxyType, TracebackType
from typing import Any, Self
from weakref import WeakValueDictionary

from agents import SessionSettings, TResponseInputItem
from agents.memory import coerce_session_settings, resolve_session_limit

from continuity import awaiting, validation
from continuity.contrib import backends, naming
from continuity.contrib.openai_agents import document
from continuity.contrib.openai_agents.document import Items
from continuity.contrib.openai_agents.held import HeldItems
from continuity.errors import InvalidRequest
from continuity.portable import Portable
from continuity.types import Duration

# A hold belongs to the task that took it and to the tasks started inside it. Were it kept on the
# session, a superseded run could write with the token of a successor that shares the object.
_holds: ContextVar[Mapping["ContinuitySession", HeldItems]] = ContextVar(
    "continuity_session_holds", default=MappingProxyType({})
)


class ContinuitySession:
    """The SDK's `Session`. Use it as `async with` to be its only writer for a whole run."""

    def __init__(
        self,
        session_id: str,
        backend: Portable,
        *,
        prefix: str = "openai:",
        holder: str | None = None,
        ttl: Duration | None = None,
        wait: Duration = 30,
        session_settings: SessionSettings | dict[str, Any] | None = None,
    ) -> None:
        self._backend = backends.checked(backend)
        self.session_id = session_id
        self.identity = naming.identity_for(session_id, prefix, "session_id")
        self.session_settings: SessionSettings | None = coerce_session_settings(
            session_settings or {}
        )
        self._new_hold = partial(backend.hold, self.identity, holder=holder, ttl=ttl)
        self._wait = validation.seconds(wait, "wait", 0, math.inf)
        self._blocks: dict[HeldItems, AsyncExitStack] = {}
        self._queues: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()

    async def __aenter__(self) -> Self:
        if _holds.get().get(self) in self._blocks:
            raise InvalidRequest(f"This task is already inside a hold on {self.identity!r}.")
        block = AsyncExitStack()
        held = await block.enter_async_context(self._hold(self._wait))
        self._blocks[held] = block
        _holds.set({**_holds.get(), self: held})
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        others = dict(_holds.get())
        held = others.pop(self, None)
        _holds.set(others)
        if held is None or held not in self._blocks:
            # Another task is leaving for the one that entered, as when a generator is finalised.
            held = next(iter(self._blocks))
        await self._blocks.pop(held).__aexit__(kind, error, traceback)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The latest `limit` items, oldest first. Reading takes no hold."""
        if held := _holds.get().get(self):
            items = await held.get()
        else:
            items = await awaiting.run(self._backend._background.calls, self._read)
        latest = resolve_session_limit(limit, self.session_settings)
        return items if latest is None else items[max(len(items) - latest, 0) :]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        if not isinstance(items, list | tuple):
            raise validation.invalid("items", f"must be a list, not {type(items).__name__}")
        if added := list(items):
            async with self._own_or_short_hold() as held:
                await held.add(added)

    async def pop_item(self) -> TResponseInputItem | None:
        async with self._own_or_short_hold() as held:
            return await held.pop()

    async def clear_session(self) -> None:
        async with self._own_or_short_hold() as held:
            await held.clear()

    def _read(self) -> Items:
        record = self._backend.resolve_many([self.identity])[self.identity]
        snapshot = self._backend.load_session_snapshot(record.session_id) if record else None
        return document.decode(snapshot.data if snapshot else None, self.identity)

    @asynccontextmanager
    async def _own_or_short_hold(self) -> AsyncIterator[HeldItems]:
        if own := _holds.get().get(self):
            yield own
            return
        give_up_at = time.monotonic() + self._wait
        # Changes queue here instead of polling against each other. A lock serves one loop only.
        queue = self._queues.setdefault(asyncio.get_running_loop(), asyncio.Lock())
        async with queue, self._hold(max(give_up_at - time.monotonic(), 0)) as short:
            yield short

    @asynccontextmanager
    async def _hold(self, wait: float) -> AsyncIterator[HeldItems]:
        async with self._new_hold(wait=wait) as agent:
            held = HeldItems(self._backend, agent)
            try:
                yield held
            finally:
                held.ended = True
