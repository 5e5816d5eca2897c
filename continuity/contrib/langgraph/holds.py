"""Finds the hold that a write belongs to: in the write's config, or else in its context.

LangGraph passes context variables on to its threads and tasks.
"""

import threading
from collections.abc import Callable, Mapping
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import partial
from types import MappingProxyType
from typing import TypeVar
from uuid import uuid4
from weakref import WeakSet, WeakValueDictionary

from langchain_core.runnables import RunnableConfig

from continuity.contrib.langgraph.translation import setting
from continuity.errors import InvalidRequest
from continuity.holding.agent import Agent
from continuity.holding.block import HoldBlock
from continuity.holding.hold import AdapterHold
from continuity.holding.lease import HeldLease
from continuity.holding.options import HoldOptions
from continuity.holding.turn_context import lent_leases
from continuity.protocol.backend import Backend

T = TypeVar("T")

# LangGraph stores no setting whose name starts with two underscores.
SETTING = "__continuity_hold"

HoldKey = tuple[object, str]
"""A backend's threads, which identify its database or client, and an identity."""
HeldLeases = Mapping[HoldKey, HeldLease]

# Not kept on the saver, because LangGraph copies savers.
_held: ContextVar[HeldLeases] = ContextVar(
    "continuity_langgraph_held", default=MappingProxyType({})
)
_on_routed_database: WeakSet[HeldLease] = WeakSet()
# A config has only the name of its hold, so that it can be copied, logged and sent as JSON.
_by_name: WeakValueDictionary[str, HeldLease] = WeakValueDictionary()


@dataclass(frozen=True)
class HeldThread:
    """What a hold yields. It has no load, save or reset, because the graph keeps the state."""

    fencing_token: int
    lost: threading.Event
    config: RunnableConfig = field(compare=False)


class ThreadHold(AdapterHold[HeldThread]):
    def __init__(self, backend: Backend, options: HoldOptions, thread_id: str) -> None:
        super().__init__(backend, options)
        self._thread_id = thread_id

    def _give_to_block(self, block: HoldBlock, agent: Agent) -> HeldThread:
        lease = block.lease
        key = _key_of(lease)
        block.on_end = partial(_restore_outer, key, lease, _held.get().get(key))
        if not self._backend.is_pinned:
            _on_routed_database.add(lease)
        _set_held(key, lease)
        _by_name[name := f"{uuid4().hex} {lease.identity}"] = lease
        config: RunnableConfig = {"configurable": {"thread_id": self._thread_id, SETTING: name}}
        return HeldThread(lease.fencing_token, lease.lost, config)


def current() -> HeldLeases:
    """The caller's holds, including the holds of the turns that it runs inside."""
    return {**{_key_of(lease): lease for lease in lent_leases()}, **_held.get()}


def in_config(config: RunnableConfig | None, identity: str) -> HeldLease | None:
    lease = _by_name.get(str(setting(config, SETTING)))
    return lease if lease and lease.identity == identity else None


def for_write(backend: Backend, identity: str, config: RunnableConfig | None) -> HeldLease | None:
    lease = in_config(config, identity)
    if lease and lease.backend.threads is backend.threads:
        return lease
    if not lease and str(setting(config, SETTING)).partition(" ")[2] == identity:
        raise InvalidRequest(
            f"This config carries a hold on {identity!r} that has ended, or is another process's."
        )
    return current().get((backend.threads, identity))


def backend_for(identity: str | None, routed: Backend) -> Backend:
    """If a router chose a hold's database, that choice lasts for the whole block."""
    held = _held.get()
    if (routed.threads, identity) in held:
        return routed
    chosen = (
        lease.backend
        for lease in reversed(list(held.values()))
        if lease.identity == identity and lease in _on_routed_database
    )
    return next(chosen, routed)


def run_with(held: HeldLeases, call: Callable[[], T]) -> T:
    context = copy_context()
    context.run(_held.set, {**_held.get(), **held})
    return context.run(call)


def _key_of(lease: HeldLease) -> HoldKey:
    return lease.backend.threads, lease.identity


def _restore_outer(key: HoldKey, lease: HeldLease, outer: HeldLease | None) -> None:
    if _held.get().get(key) is lease:
        _set_held(key, outer)


def _set_held(key: HoldKey, lease: HeldLease | None) -> None:
    changed = {**_held.get(), key: lease}
    _held.set({key: each for key, each in changed.items() if each})
