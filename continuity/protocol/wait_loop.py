"""The loop of every call that waits: read, hand over what is new, and pause until a change."""

import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from typing import ClassVar, Generic, TypeVar

from continuity.concurrency import awaiting
from continuity.errors import Throttled, Unavailable
from continuity.protocol import tracing
from continuity.protocol.backend import Backend
from continuity.waking.subscriptions import Subscription
from continuity.waking.waker import PAUSE_AFTER_FAILURE, Pause

T = TypeVar("T")

# In seconds.
POLL_IN_TEST_CASE = 0.05


def pause_for(backend: Backend, subscription: Subscription, seconds: float) -> Pause:
    # In a TestCase the waker's connection cannot see the test's uncommitted rows.
    if backend.joins_a_transaction():
        return Pause(min(seconds, POLL_IN_TEST_CASE))
    return Pause(seconds, [subscription])


class WaitLoop(ABC, Generic[T]):
    """Iterate over it, sync or async. The last read begins after the timeout, to miss no change."""

    waits_for: ClassVar[str]
    """Names the span of each pause."""
    refusal_in_transaction: ClassVar[str]

    def __init__(self, backend: Backend, seconds: float, **span_keys: str) -> None:
        self.backend = backend.pinned()
        self.ends_at = time.monotonic() + seconds
        self.pause: Pause | None = Pause(0)
        """During a read, the pause that came before it. None once the loop is over."""
        self._span_keys = span_keys

    @abstractmethod
    def read(self) -> tuple[list[T], Subscription | None]:
        """Returns the items to yield, and what to wait for next. None ends the loop."""

    @abstractmethod
    def outlasts_outage(self) -> bool:
        """Whether to go on after the read that has just failed, rather than raise its error."""

    def __iter__(self) -> Iterator[T]:
        while True:
            yield from self._read_and_set_pause()
            if self.pause is None:
                return
            with tracing.wait(self.waits_for, **self._span_keys):
                self.backend.waker.wait(self._shortened(self.pause))

    async def __aiter__(self) -> AsyncIterator[T]:
        while True:
            for item in await awaiting.run(self.backend.threads.calls, self._read_and_set_pause):
                yield item
            if self.pause is None:
                return
            with tracing.wait(self.waits_for, **self._span_keys):
                await self.backend.waker.await_(self._shortened(self.pause))

    def _read_and_set_pause(self) -> list[T]:
        if self.backend.open_transaction():
            raise RuntimeError(
                f"{self.refusal_in_transaction} Under ATOMIC_REQUESTS, decorate the view with "
                "django.db.transaction.non_atomic_requests."
            )
        is_last_read = time.monotonic() >= self.ends_at
        pause = None
        try:
            items, subscription = self.read()
            if subscription:
                pause = pause_for(self.backend, subscription, self._time_left())
        except (Unavailable, Throttled):
            if not self.outlasts_outage():
                raise
            items, pause = [], Pause(PAUSE_AFTER_FAILURE)
        self.pause = None if is_last_read else pause
        return items

    def _shortened(self, pause: Pause) -> Pause:
        """The caller may have taken its time over the items."""
        pause.seconds = min(pause.seconds, self._time_left())
        return pause

    def _time_left(self) -> float:
        return max(0, self.ends_at - time.monotonic())
