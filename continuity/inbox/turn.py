"""What a handler is given."""

import inspect
import math
import threading
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from contextvars import ContextVar
from datetime import datetime
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

from continuity.concurrency.cancel_scope import until_set
from continuity.concurrency.context import bound
from continuity.concurrency.deadline_event import DeadlineEvent
from continuity.inbox import arguments
from continuity.inbox.effects import Effects, Offload
from continuity.inbox.recorded import OpenStep, Take
from continuity.types import Bytes, Data, Duration, Key, Message

# The innermost turn is last. There are several if a handler calls drain().
running_turns: ContextVar[tuple["Turn", ...]] = ContextVar("continuity_turns", default=())
step_listeners: ContextVar[tuple[tuple["Turn", Callable[[OpenStep], None]], ...]] = ContextVar(
    "continuity_step_listeners", default=()
)


class Turn:
    """One attempt at a message. Nobody sees its changes until it commits, but for its stream."""

    def __init__(self, effects: Effects, offload: Offload) -> None:
        self._effects = effects
        self._offload = offload

    @property
    def message(self) -> Message:
        return self._effects.message

    @property
    def identity(self) -> str:
        return self._effects.lease.identity

    @property
    def fencing_token(self) -> int:
        return self._effects.lease.fencing_token

    @property
    def lost(self) -> threading.Event:
        """Set once this attempt may no longer be able to commit."""
        return self._effects.lease.lost

    @cached_property
    def interrupted(self) -> threading.Event:
        """Set once somebody has asked this turn to stop. Within the grace it may still commit."""
        event = DeadlineEvent(math.inf)
        self._effects.interrupted.when_set(event.set)
        return event

    def until_interrupted(self) -> AbstractAsyncContextManager[None]:
        """An interrupt cancels the block, and the handler goes on after it."""
        return until_set(self._effects.interrupted)

    def emit(self, data: Data) -> None:
        """Adds a chunk to the message's stream. It returns at once, in any thread or task."""
        self._effects.emit(data)

    def load(self) -> bytes | None:
        """This turn's last save, or else the stored state."""
        saved = self._effects.saved
        return self._effects.agent.load() if saved is None else saved

    def save(self, data: Bytes) -> None:
        """The commit stores the last save."""
        self._effects.save(data)

    def send(
        self,
        identity: Key,
        data: Bytes | str,
        *,
        message_id: Key | None = None,
        delay: Duration = 0,
        at: datetime | None = None,
        name: Key | None = None,
        reply: bool = False,
    ) -> str:
        """The commit sends the message. Returns the message's id.

        With `reply`, this identity gets a message when that one has ended, however it ends.
        """
        given = identity, data, message_id, delay, at, name
        send = arguments.checked_send(self._effects.lease.backend, *given, reply=reply)
        self._effects.add_to_outbox(send)
        return send.message_id

    def cancel_message(
        self, identity: Key, message_id: Key | None = None, *, name: Key | None = None
    ) -> None:
        """The commit cancels the message, if it is waiting or failed then."""
        self._effects.add_to_outbox(arguments.checked_cancel(identity, message_id, name))

    def schedule(
        self, identity: Key, name: Key, data: Data, *, cron: str, tz: str | ZoneInfo = "UTC"
    ) -> None:
        """The commit sets the schedule."""
        backend = self._effects.lease.backend
        asked = arguments.checked_schedule(backend, identity, name, data, cron, tz)
        self._effects.add_to_outbox(asked)

    def unschedule(self, identity: Key, name: Key) -> None:
        """The commit ends the schedule."""
        self._effects.add_to_outbox(arguments.checked_unschedule(identity, name))

    def step(self, name: str, call: Callable[..., Any], *args: Any) -> Any:
        """Returns the JSON result that an earlier attempt recorded, or runs call(key, *args)."""
        step = open_step(self, name, *args)
        with self._effects.sync_steps.running(), step.released_on_error():
            step.begin()
            if not step.is_recorded:
                with step.running():
                    result = call(step.key, *args)
                step.record(result)
            return step.result

    def take_more(self, limit: int = 100) -> list[Message]:
        """Makes the identity's further due messages part of this turn, and returns them."""
        return Take(self._effects, self._offload, limit).take()

    def commit(self, result: Bytes | str | None = None) -> None:
        """Commits now. Inside fenced(), it commits together with that block."""
        self._effects.commit(result)

    async def aload(self) -> bytes | None:
        if self._effects.saved is not None:
            return self._effects.saved
        if granted := self._effects.lease.take_granted_state():
            return granted.data
        data: bytes | None = await self._offload(self.load)
        return data

    async def astep(self, name: str, call: Callable[..., Any], *args: Any) -> Any:
        """As step(). Awaits the result of call(key, *args) if it is awaitable."""
        step = open_step(self, name, *args)
        with step.released_on_error():
            await step.abegin()
            if not step.is_recorded:
                with step.running():
                    if inspect.isawaitable(result := call(step.key, *args)):
                        result = await result
                await step.arecord(result)
            return step.result

    async def atake_more(self, limit: int = 100) -> list[Message]:
        return await Take(self._effects, self._offload, limit).atake()

    async def acommit(self, result: Bytes | str | None = None) -> None:
        await self._effects.acommit(result, self._offload)


def current_turn() -> Turn:
    """The turn whose handler is running this code, as in a tool."""
    if not (turns := running_turns.get()):
        raise RuntimeError(
            "No turn is running here. A thread that a handler starts needs the handler's context, "
            "as from asyncio.to_thread() or contextvars.copy_context()."
        )
    return turns[-1]


def running(turn: Turn) -> AbstractContextManager[None]:
    return bound(running_turns, (*running_turns.get(), turn))


def effects_of(turn: Turn) -> Effects:
    return turn._effects


def open_step(turn: Turn, name: str, *args: object) -> OpenStep:
    step = OpenStep(turn._effects, turn._offload, name, args)
    for watched, listener in step_listeners.get():
        if watched is turn:
            listener(step)
    return step
