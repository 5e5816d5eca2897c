"""Keeps each hold in a context variable, which LangGraph passes on to its threads and tasks."""

import threading
from collections.abc import Callable, Mapping
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import TypeVar, cast
from weakref import WeakSet

from django.core.exceptions import ImproperlyConfigured

from continuity.errors import StaleFencingToken
from continuity.holding.agent import Agent
from continuity.holding.block import HoldBlock
from continuity.holding.hold import AdapterHold
from continuity.holding.lease import HeldLease
from continuity.holding.lending import lent_leases
from continuity.store.adapters import AdapterStore, IdentityRows

T = TypeVar("T")

Held = Mapping[tuple[str, str], HeldLease]
"""By alias and identity."""

# Not kept on the saver, because LangGraph copies savers.
_held: ContextVar[Held] = ContextVar("continuity_langgraph_held", default=MappingProxyType({}))
_on_routed_database: WeakSet[HeldLease] = WeakSet()


@dataclass(frozen=True)
class HeldThread:
    """What the block gets. It has no load, save or reset: the graph keeps the thread's state."""

    fencing_token: int
    lost: threading.Event


class ThreadHold(AdapterHold[HeldThread]):
    def _give_to_block(self, block: HoldBlock, agent: Agent) -> HeldThread:
        lease = block.lease
        key = cast(AdapterStore, block.backend).alias, lease.identity
        block.on_end = partial(_restore_outer, key, lease, _held.get().get(key))
        if block.backend is not self._backend:
            _on_routed_database.add(lease)
        _set_held(key, lease)
        return HeldThread(lease.fencing_token, lease.lost)


def _restore_outer(key: tuple[str, str], lease: HeldLease, outer: HeldLease | None) -> None:
    if _held.get().get(key) is lease:
        _set_held(key, outer)


def _set_held(key: tuple[str, str], lease: HeldLease | None) -> None:
    changed = {**_held.get(), key: lease}
    _held.set({key: each for key, each in changed.items() if each})


def current() -> Held:
    """With the holds of the turns that the caller is inside."""
    of_turns = {
        (lease.backend.alias, lease.identity): lease
        for lease in lent_leases()
        if hasattr(lease.backend, "alias")
    }
    return {**of_turns, **_held.get()}


def alias_for(identity: str | None, routed: str) -> str:
    """Where the router chose a hold's database, that choice lasts for the whole block."""
    held = _held.get()
    if (routed, identity) in held:
        return routed
    chosen = (
        alias
        for (alias, each), lease in reversed(list(held.items()))
        if each == identity and lease in _on_routed_database
    )
    return next(chosen, routed)


def run_with(held: Held, call: Callable[[], T]) -> T:
    context = copy_context()
    context.run(_held.set, {**_held.get(), **held})
    return context.run(call)


def write(
    store: AdapterStore,
    identity: str,
    change: Callable[[IdentityRows], None],
    also_reading: str | None = None,
) -> None:
    """With the token of the caller's hold, or with none if the caller has no hold."""
    if store.joins_a_transaction():
        raise ImproperlyConfigured("ContinuitySaver needs a database with AUTOCOMMIT.")
    lease = current().get((store.alias, identity))
    try:
        store.write(identity, change, lease, also_reading)
    except StaleFencingToken as refusal:
        if lease is None:
            refusal.detail = (
                f"{identity!r} has been held, so it can only be written inside "
                "`with saver.hold(thread_id):` or `async with`."
            )
        raise
