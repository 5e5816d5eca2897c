"""Waiting until a message has ended."""

import time
from collections.abc import Callable

from continuity.errors import Throttled, Unavailable
from continuity.protocol import tracing
from continuity.protocol.backend import Backend
from continuity.protocol.messages import GetMessage
from continuity.protocol.watch import POLL_IN_TRANSACTION
from continuity.types import PENDING_STATES, Message
from continuity.waking.subscriptions import Ending
from continuity.waking.waker import PAUSE_AFTER_FAILURE, Pause


def wait_for_end(
    backend: Backend,
    asked: GetMessage,
    seconds: float,
    before_pause: Callable[[], object] = lambda: None,
) -> Message | None:
    if seconds and backend.open_transaction():
        raise RuntimeError(
            "get() cannot wait inside a transaction, whose messages no worker can see yet. Under "
            "ATOMIC_REQUESTS, decorate the view with django.db.transaction.non_atomic_requests."
        )
    give_up_at = time.monotonic() + seconds
    while True:
        try:
            message = backend.run(asked)
        except (Unavailable, Throttled):
            if (left := give_up_at - time.monotonic()) <= 0:
                raise
            time.sleep(min(left, PAUSE_AFTER_FAILURE))
            continue
        left = give_up_at - time.monotonic()
        if message is None or message.state not in PENDING_STATES or left <= 0:
            return message
        before_pause()
        # In a TestCase: the waker's connection cannot see the test's uncommitted rows.
        if backend.joins_a_transaction():
            time.sleep(min(left, POLL_IN_TRANSACTION))
        else:
            with tracing.wait("message", **vars(asked)):
                backend.waker.wait(Pause(left, [Ending(asked.identity, asked.message_id)]))
