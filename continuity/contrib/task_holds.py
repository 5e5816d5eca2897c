"""A hold belongs to the task that took it, and to the tasks started inside it.

If the hold were kept on the adapter, a superseded run could write with the token of a later run
that shares the adapter. Each adapter chooses the keys that tell its holds apart.
"""

from collections.abc import Hashable, Mapping
from contextvars import ContextVar
from functools import partial
from types import MappingProxyType

from continuity.contrib.held_snapshot import HeldSnapshot
from continuity.errors import InvalidRequest
from continuity.holding.agent import Agent
from continuity.holding.block import HoldBlock

_holds: ContextVar[Mapping[Hashable, HeldSnapshot]] = ContextVar(
    "continuity_task_holds", default=MappingProxyType({})
)


def of_caller(key: Hashable) -> HeldSnapshot | None:
    return _holds.get().get(key)


def refuse_if_inside(key: Hashable) -> None:
    if (own := of_caller(key)) and not own.lease.has_ended:
        raise InvalidRequest(f"This task is already inside a hold on {own.lease.identity!r}.")


def register(key: Hashable, block: HoldBlock, agent: Agent) -> HeldSnapshot:
    held = HeldSnapshot(block.lease, agent)
    block.on_end = partial(_unregister, held)
    join(key, held)
    return held


def join(key: Hashable, held: HeldSnapshot) -> None:
    _holds.set({**_holds.get(), key: held})


def _unregister(held: HeldSnapshot) -> None:
    _holds.set({key: each for key, each in _holds.get().items() if each is not held})
