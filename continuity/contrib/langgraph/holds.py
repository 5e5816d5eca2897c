"""A hold's token travels in the context of the block that took it, as LangGraph's work does."""

import threading
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from types import MappingProxyType

from django.core.exceptions import ImproperlyConfigured

from continuity.agent import Agent
from continuity.contrib.langgraph.rows import Thread
from continuity.errors import StaleFencingToken
from continuity.hold import Hold
from continuity.store import ContinuityStore, fences
from continuity.store.transactions import Transaction

Held = Mapping[tuple[str, str], Agent]
"""By alias and identity."""

# It is not the saver's, because LangGraph copies savers.
_held: ContextVar[Held] = ContextVar("continuity_langgraph_held", default=MappingProxyType({}))


@dataclass(frozen=True)
class HeldThread:
    """What the block gets. An agent's load, save and reset would pass the checkpoints by."""

    fencing_token: int
    lost: threading.Event


class ThreadHold:
    def __init__(self, hold: Hold, alias: str, identity: str) -> None:
        self._hold = hold
        self._key = alias, identity

    def __enter__(self) -> HeldThread:
        return self._begin(self._hold.__enter__())

    def __exit__(self, *exc_info: object) -> None:
        self._carry(self._outer)
        self._hold.__exit__(*exc_info)

    async def __aenter__(self) -> HeldThread:
        return self._begin(await self._hold.__aenter__())

    async def __aexit__(self, kind: type[BaseException] | None, *exc_info: object) -> None:
        self._carry(self._outer)
        await self._hold.__aexit__(kind, *exc_info)

    def _begin(self, agent: Agent) -> HeldThread:
        self._outer = _held.get().get(self._key)
        self._carry(agent)
        return HeldThread(agent.fencing_token, agent.lost)

    def _carry(self, agent: Agent | None) -> None:
        changed = {**_held.get(), self._key: agent}
        _held.set({key: each for key, each in changed.items() if each})


def current() -> Held:
    return _held.get()


def run_with(held: Held, call: Callable[[], None]) -> None:
    context = copy_context()
    context.run(_held.set, {**_held.get(), **held})
    context.run(call)


def write(
    store: ContinuityStore,
    identity: str,
    change: Callable[[Thread], None],
    also_locking: str | None = None,
) -> None:
    """One transaction behind the fence check, with the token of the caller's hold or with none."""
    agent = _held.get().get((store._alias, identity))
    token = agent.fencing_token if agent else None

    def behind_the_fence(transaction: Transaction) -> None:
        if also_locking:
            fences.lock_or_create(transaction, {identity, also_locking})
        fences.admit(transaction, identity, token)
        change(Thread(transaction, identity))

    if store._joins_a_transaction():
        raise ImproperlyConfigured("ContinuitySaver needs a database with AUTOCOMMIT.")
    try:
        with agent._write() if agent else nullcontext():
            store._write(behind_the_fence)
    except StaleFencingToken as refusal:
        if agent is None:
            refusal.detail = (
                f"{identity!r} has been held, so it can only be written inside "
                "`with saver.hold(thread_id):` or `async with`."
            )
        raise
