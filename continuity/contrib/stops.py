"""What a stop does to a framework's run."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from continuity.concurrency import awaiting
from continuity.concurrency.latch import Latch
from continuity.inbox import Turn

T = TypeVar("T")

# In seconds. How long a stop waits for a run to add its input to the conversation.
WAIT_FOR_INPUT = 2


def _is_wrapping_up(turn: Turn) -> bool:
    """Whether the turn has been interrupted, and may still commit."""
    return turn.interrupted.is_set() and not turn.lost.is_set()


class DeferredStop:
    """Lets a run finish its bookkeeping after a stop. The run then raises `cancellation`."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self.cancellation: asyncio.CancelledError | None = None

    @contextmanager
    def deferred(self) -> Iterator[None]:
        try:
            yield
        except asyncio.CancelledError as cancellation:
            if self.cancellation or not _is_wrapping_up(self._turn):
                raise
            self.cancellation = cancellation


async def keeping_input(turn: Turn, run: Callable[[Latch], Coroutine[Any, Any, T]]) -> T:
    """Awaits run(has_input). A stop cancels the run only once the run has set that latch.

    Otherwise a stop that closely follows a message would commit a conversation without it.
    """
    task = asyncio.create_task(run(has_input := Latch()))
    task.add_done_callback(lambda _: has_input.set())
    try:
        await asyncio.wait([task])
    except asyncio.CancelledError as cancellation:
        try:
            if _is_wrapping_up(turn):
                await awaiting.wait_for_latch(has_input, WAIT_FOR_INPUT)
        finally:
            task.cancel(*cancellation.args[:1])
            with suppress(asyncio.CancelledError):
                await task
        # Also if the framework has swallowed the cancellation, and returned half an answer.
        raise
    return task.result()
