"""A hold's token travels in the context of the block that took it, as LangGraph's work does."""

import threading
from collections.abc import Callable, Mapping
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import TypeVar, cast
from weakref import WeakSet

from django.core.exceptions import ImproperlyConfigured

from continuity.contrib.langgraph.rows import ThreadRows
from continuity.db.transactions import Transaction
from continuity.errors import StaleFencingToken
from continuity.holding.agent import Agent
from continuity.holding.block import HoldBlock
from continuity.holding.hold import BaseHold
from continuity.store import ContinuityStore, fences

T = TypeVar("T")

Held = Mapping[tuple[str, str], Agent]
"""By alias and identity."""

# It is not the saver's, because LangGraph copies savers.
_held: ContextVar[Held] = ContextVar("continuity_langgraph_held", default=MappingProxyType({}))
_routed: WeakSet[Agent] = WeakSet()


@dataclass(frozen=True)
class HeldThread:
    """What the block gets. An agent's load, save and reset would pass the checkpoints by."""

    fencing_token: int
    lost: threading.Event


class ThreadHold(BaseHold[HeldThread]):
    def _give_to_block(self, block: HoldBlock, agent: Agent) -> HeldThread:
        key = cast(ContinuityStore, block.backend)._alias, self._options.identity
        block.on_end = partial(_hand_back, key, agent, _held.get().get(key))
        if block.backend is not self._backend:
            _routed.add(agent)
        _carry(key, agent)
        return HeldThread(agent.fencing_token, agent.lost)


def _hand_back(key: tuple[str, str], agent: Agent, outer: Agent | None) -> None:
    if _held.get().get(key) is agent:
        _carry(key, outer)


def _carry(key: tuple[str, str], agent: Agent | None) -> None:
    changed = {**_held.get(), key: agent}
    _held.set({key: each for key, each in changed.items() if each})


def current() -> Held:
    return _held.get()


def alias_for(identity: str | None, routed: str) -> str:
    """Where the router chose a hold's database, that choice lasts for the whole block."""
    held = _held.get()
    if (routed, identity) in held:
        return routed
    chosen = (
        alias
        for (alias, each), agent in reversed(list(held.items()))
        if each == identity and agent in _routed
    )
    return next(chosen, routed)


def run_with(held: Held, call: Callable[[], T]) -> T:
    context = copy_context()
    context.run(_held.set, {**_held.get(), **held})
    return context.run(call)


def write(
    store: ContinuityStore,
    identity: str,
    change: Callable[[ThreadRows], None],
    also_locking: str | None = None,
) -> None:
    """One transaction behind the fence check, with the token of the caller's hold or with none."""
    agent = _held.get().get((store._alias, identity))
    token = agent.fencing_token if agent else None

    def behind_the_fence(transaction: Transaction) -> None:
        if also_locking:
            fences.lock_or_create(transaction, {identity, also_locking})
        fences.admit(transaction, identity, token)
        change(ThreadRows(transaction, identity))

    if store._joins_a_transaction():
        raise ImproperlyConfigured("ContinuitySaver needs a database with AUTOCOMMIT.")
    write = partial(store._write, behind_the_fence)
    try:
        if agent:
            agent._write(write)
        else:
            write()
    except StaleFencingToken as refusal:
        if agent is None:
            refusal.detail = (
                f"{identity!r} has been held, so it can only be written inside "
                "`with saver.hold(thread_id):` or `async with`."
            )
        raise
