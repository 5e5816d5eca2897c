"""A hold on a session. It belongs to the task that took it, and to the tasks started inside it."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import partial
from types import MappingProxyType
from typing import TypeVar

from continuity.contrib.held_snapshot import HeldSnapshot
from continuity.errors import InvalidRequest
from continuity.holding.agent import Agent
from continuity.holding.block import HoldBlock
from continuity.holding.hold import AdapterHold
from continuity.holding.options import HoldOptions
from continuity.protocol.backend import Backend

T = TypeVar("T")

Place = tuple[object, str]
"""The threads of a database or a client, which stand for it, and an identity."""

_holds: ContextVar[Mapping[Place, HeldSnapshot]] = ContextVar(
    "continuity_adk_holds", default=MappingProxyType({})
)


class SessionHold(AdapterHold[T]):
    def __init__(
        self, backend: Backend, options: HoldOptions, carrying: Callable[[HeldSnapshot], T]
    ) -> None:
        super().__init__(backend, options)
        self._carrying = carrying

    def _new_block(self) -> HoldBlock:
        identity = self._options.identity
        if (own := of_caller(self._backend, identity)) and not own.lease.has_ended:
            raise InvalidRequest(f"This task is already inside a hold on {identity!r}.")
        return super()._new_block()

    def _give_to_block(self, block: HoldBlock, agent: Agent) -> T:
        held = HeldSnapshot(block.lease, agent)
        block.on_end = partial(_put_down, held)
        _holds.set({**_holds.get(), (block.backend.threads, block.lease.identity): held})
        return self._carrying(held)


def of_caller(backend: Backend, identity: str) -> HeldSnapshot | None:
    return _holds.get().get((backend.threads, identity))


def _put_down(held: HeldSnapshot) -> None:
    _holds.set({place: each for place, each in _holds.get().items() if each is not held})
