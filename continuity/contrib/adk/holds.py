"""A hold on a session."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from continuity.contrib import task_holds
from continuity.contrib.held_snapshot import HeldSnapshot
from continuity.holding.agent import Agent
from continuity.holding.block import HoldBlock
from continuity.holding.hold import AdapterHold
from continuity.holding.options import HoldOptions
from continuity.protocol.backend import Backend

T = TypeVar("T")


class SessionHold(AdapterHold[T]):
    def __init__(
        self, backend: Backend, options: HoldOptions, with_hold: Callable[[HeldSnapshot], T]
    ) -> None:
        super().__init__(backend, options)
        self._with_hold = with_hold

    def _new_block(self) -> HoldBlock:
        task_holds.refuse_if_inside(key_of(self._backend, self._options.identity))
        return super()._new_block()

    def _give_to_block(self, block: HoldBlock, agent: Agent) -> T:
        key = key_of(block.backend, block.lease.identity)
        return self._with_hold(task_holds.register(key, block, agent))


def key_of(backend: Backend, identity: str) -> Hashable:
    """Each database or client has one set of threads, so the threads identify it."""
    return backend.threads, identity
