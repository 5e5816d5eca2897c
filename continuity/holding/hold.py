"""hold(): own an identity for the length of a `with` or `async with` block."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable
from typing import Generic, TypeVar

from continuity.concurrency.blocks import Blocks, Exit
from continuity.holding.agent import Agent
from continuity.holding.block import Entry, Terms
from continuity.protocol.backend import Backend

T = TypeVar("T")


class BaseHold(Blocks[Entry], ABC, Generic[T]):
    def __init__(self, backend: Backend, terms: Terms) -> None:
        super().__init__()
        self._backend = backend
        self._terms = terms

    @abstractmethod
    def _give_to_block(self, entry: Entry, agent: Agent) -> T: ...

    def __enter__(self) -> T:
        entry = Entry(self._backend, self._terms)
        return self._enter(entry, lambda: self._give_to_block(entry, entry.enter()))

    async def __aenter__(self) -> T:
        async def begin() -> T:
            return self._give_to_block(entry, await entry.aenter())

        entry = Entry(self._backend, self._terms)
        return await self._aenter(entry, begin)

    @Exit
    def __exit__(self, entry: Entry, error: BaseException | None) -> None:
        entry.leave()

    @Exit
    def __aexit__(self, entry: Entry, error: BaseException | None) -> Awaitable[None]:
        return entry.aleave(error)


class Hold(BaseHold[Agent]):
    def _give_to_block(self, entry: Entry, agent: Agent) -> Agent:
        return agent
