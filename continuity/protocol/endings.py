"""get(wait=...): waiting until a message has ended."""

import time
from collections.abc import Callable
from functools import partial

from continuity.concurrency import awaiting
from continuity.protocol.backend import Backend
from continuity.protocol.messages import GetMessage
from continuity.protocol.wait_loop import WaitLoop
from continuity.types import PENDING_STATES, Message
from continuity.waking.subscriptions import Subscription


class MessageEnd(WaitLoop[Message | None]):
    """Yields the message after each read, until the message has ended or is gone."""

    waits_for = "message"
    refusal_in_transaction = (
        "get() cannot wait inside a transaction, whose messages no worker can see yet."
    )

    def __init__(self, backend: Backend, asked: GetMessage, seconds: float) -> None:
        super().__init__(backend, seconds, identity=asked.identity, message_id=asked.message_id)
        self._asked = asked

    def read(self) -> tuple[list[Message | None], Subscription | None]:
        message = self.backend.run(self._asked)
        if message is None or message.state not in PENDING_STATES:
            return [message], None
        return [message], Subscription.to_message_end(message.identity, message.message_id)

    def outlasts_outage(self) -> bool:
        return time.monotonic() < self.ends_at


def wait_for_end(
    backend: Backend,
    asked: GetMessage,
    seconds: float,
    before_pause: Callable[[], object] = lambda: None,
) -> Message | None:
    if not seconds:
        return backend.run(asked)
    loop, last = MessageEnd(backend, asked, seconds), None
    for message in loop:
        last = message
        if loop.pause:
            before_pause()
    return last


async def await_end(backend: Backend, asked: GetMessage, seconds: float) -> Message | None:
    if not seconds:
        return await awaiting.run(backend.threads.calls, partial(backend.run, asked))
    last = None
    async for message in MessageEnd(backend, asked, seconds):
        last = message
    return last
