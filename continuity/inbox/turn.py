"""What a handler is given."""

import inspect
import json
import threading
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from uuid import uuid4

from continuity.inbox.effects import Effects
from continuity.protocol import tracing, validation
from continuity.protocol.backend import Backend
from continuity.protocol.messages import Cancel, Send
from continuity.types import Bytes, Duration, Key, Message

Offload = Callable[[Callable[[], Any]], Awaitable[Any]]
"""Runs a blocking call for an async handler."""


class Turn:
    """One attempt at a message. Nobody sees its changes until it commits."""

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

    def load(self) -> bytes | None:
        """This turn's last save, or else the stored state."""
        saved = self._effects.saved
        return self._effects.agent.load() if saved is None else saved

    def save(self, data: Bytes) -> None:
        """The commit stores the last save."""
        self._effects.save(data)

    def send(
        self, identity: Key, data: Bytes, *, message_id: Key | None = None, delay: Duration = 0
    ) -> str:
        """The commit sends it. Returns the message's id."""
        send = checked_send(self._effects.lease.backend, identity, data, message_id, delay)
        self._effects.add_to_outbox(send)
        return send.message_id

    def cancel_message(self, identity: Key, message_id: Key) -> None:
        """The commit cancels it, if it is waiting or failed then."""
        self._effects.add_to_outbox(Cancel(*checked_key(identity, message_id)))

    def step(self, name: str, call: Callable[[str], Any]) -> Any:
        """The JSON result that an earlier attempt recorded, or else that of call(key)."""
        step = self._effects.begin_step(name)
        if step.result is None:
            step = self._effects.record_step(name, call(step.key))
        return json.loads(step.result or b"")

    def take_more(self, limit: int = 100) -> list[Message]:
        """Makes the identity's further due messages part of this turn, and returns them."""
        return self._effects.take_more(limit)

    def commit(self, result: Bytes | None = None) -> None:
        """Commits now. Inside fenced(), it commits together with that block."""
        self._effects.commit(result)

    async def aload(self) -> bytes | None:
        data: bytes | None = await self._offload(self.load)
        return data

    async def astep(self, name: str, call: Callable[[str], Any]) -> Any:
        """What call(key) returns is awaited, if it can be."""
        step = await self._offload(partial(self._effects.begin_step, name))
        if step.result is None:
            if inspect.isawaitable(result := call(step.key)):
                result = await result
            step = await self._offload(partial(self._effects.record_step, name, result))
        return json.loads(step.result)

    async def atake_more(self, limit: int = 100) -> list[Message]:
        taken: list[Message] = await self._offload(partial(self.take_more, limit))
        return taken

    async def acommit(self, result: Bytes | None = None) -> None:
        await self._offload(partial(self.commit, result))


def checked_key(identity: Key, message_id: Key) -> tuple[str, str]:
    return validation.key(identity, "identity"), validation.key(message_id, "message_id")


def checked_send(
    backend: Backend, identity: Key, data: Bytes, message_id: Key | None, delay: Duration
) -> Send:
    return Send(
        *checked_key(identity, uuid4() if message_id is None else message_id),
        validation.data("A message", data, backend.max_message_bytes),
        validation.delay_ms(delay),
        has_new_id=message_id is None,
        traceparent=tracing.current(),
    )
