"""hold(): own an identity for the length of a `with` or `async with` block."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable
from typing import Generic, TypeVar

from continuity.concurrency import awaiting
from continuity.concurrency.blocks import Blocks, Exit
from continuity.holding.agent import Agent
from continuity.holding.block import HoldBlock
from continuity.holding.lease import HeldLease
from continuity.holding.options import HoldOptions
from continuity.holding.turn_context import lent
from continuity.protocol.backend import Backend

T = TypeVar("T")


class BaseHold(Blocks[HoldBlock], ABC, Generic[T]):
    def __init__(self, backend: Backend, options: HoldOptions) -> None:
        super().__init__()
        self._backend = backend
        self._options = options

    @abstractmethod
    def _give_to_block(self, block: HoldBlock, agent: Agent) -> T: ...

    def _new_block(self) -> HoldBlock:
        return HoldBlock(self._backend, self._options)

    def __enter__(self) -> T:
        block = self._new_block()
        return self._enter(block, lambda: self._give_to_block(block, block.enter()))

    async def __aenter__(self) -> T:
        async def begin() -> T:
            return self._give_to_block(block, await block.aenter())

        block = self._new_block()
        return await self._aenter(block, begin)

    @Exit
    def __exit__(self, block: HoldBlock, error: BaseException | None) -> None:
        block.leave()

    @Exit
    def __aexit__(self, block: HoldBlock, error: BaseException | None) -> Awaitable[None]:
        return block.aleave(error)


class Hold(BaseHold[Agent]):
    def _give_to_block(self, block: HoldBlock, agent: Agent) -> Agent:
        return agent


class AdapterHold(BaseHold[T]):
    def _new_block(self) -> HoldBlock:
        return AdapterBlock(self._backend, self._options)


class AdapterBlock(HoldBlock):
    """Inside a turn on the same identity, it uses the turn's lease, and never releases it."""

    _lent_lease: HeldLease | None
    _lent_agent: Agent | None

    def __init__(self, backend: Backend, options: HoldOptions) -> None:
        super().__init__(backend, options)
        self._lent_lease, self._lent_agent = lent(backend, options.identity) or (None, None)

    @property
    def lease(self) -> HeldLease:
        return self._lent_lease or super().lease

    def enter(self) -> Agent:
        return self._lent_agent or super().enter()

    async def aenter(self) -> Agent:
        await check_can_write(self.backend, self._options.identity)
        return self._lent_agent or await super().aenter()


async def check_can_write(backend: Backend, identity: str) -> None:
    """Raises if the caller's open transaction would block an adapter's writing threads."""
    if check := backend.check_for_outside_writes(identity):
        await awaiting.run(backend.threads.calls, check)
