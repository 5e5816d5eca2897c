"""The loop of every call that waits: read, hand over what is new, and pause until a change."""

import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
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

    waits_for: ClassVar[str | None]
    """Names the span of each pause. None if pauses are too frequent to trace."""
    refusal_in_transaction: ClassVar[str]
    reads_in_pool: ClassVar[bool] = False
    """Whether a sync caller's reads also run in the backend's threads, on their connections."""

    def __init__(self, backend: Backend, seconds: float, **span_keys: str) -> None:
        self.backend = backend.pinned()
        self.ends_at = time.monotonic() + seconds
        self.pause: Pause | None = Pause(0)
        """During a read, the pause that came before it. None once the loop is over."""
        self.has_more = False
        """Set by a read that has left items behind. The next follows at once, even if late."""
        self._span_keys = span_keys

    @abstractmethod
    def read(self) -> tuple[list[T], Subscription | None]:
        """Returns the items to yield, and what to wait for next. None ends the loop."""

    @abstractmethod
    def outlasts_outage(self) -> bool:
        """Whether to go on after the read that has just failed, rather than raise its error."""

    def read_from_poll(
        self, changes: Mapping[Subscription, str]
    ) -> tuple[list[T], Subscription] | None:
        """As read(), if the states that ended the pause are enough. It must not block."""
        return None

    def __iter__(self) -> Iterator[T]:
        while True:
            yield from self._take_from_poll() or self._read_for_sync_caller()
            if self.pause is None:
                return
            with self._span():
                self.backend.waker.wait(self._shortened(self.pause))

    async def __aiter__(self) -> AsyncIterator[T]:
        calls = self.backend.threads.calls
        while True:
            for item in self._take_from_poll() or await awaiting.run(calls, self._read):
                yield item
            if self.pause is None:
                return
            with self._span():
                await self.backend.waker.await_(self._shortened(self.pause))

    def _span(self) -> AbstractContextManager[object]:
        return tracing.wait(self.waits_for, **self._span_keys) if self.waits_for else nullcontext()

    def _take_from_poll(self) -> list[T]:
        changes = self.pause.changes if self.pause and self._time_left() else None
        if not (found := self.read_from_poll(changes) if changes else None):
            return []
        self.pause = Pause(self._time_left(), [found[1]])
        return found[0]

    def _read_for_sync_caller(self) -> list[T]:
        if self.reads_in_pool and not self.backend.joins_a_transaction():
            return self.backend.threads.calls.submit(self._read).result()
        return self._read()

    def _read(self) -> list[T]:
        """Also sets the next pause."""
        if self.backend.open_transaction():
            raise RuntimeError(
                f"{self.refusal_in_transaction} Under ATOMIC_REQUESTS, decorate the view with "
                "django.db.transaction.non_atomic_requests."
            )
        is_last_read = time.monotonic() >= self.ends_at
        pause, self.has_more = None, False
        try:
            items, subscription = self.read()
            if subscription:
                pause = pause_for(self.backend, subscription, self._time_left())
        except (Unavailable, Throttled):
            if not self.outlasts_outage():
                raise
            items, pause = [], Pause(PAUSE_AFTER_FAILURE)
        self.pause = Pause(0) if self.has_more else None if is_last_read else pause
        return items

    def _shortened(self, pause: Pause) -> Pause:
        """The caller may have taken its time over the items."""
        pause.seconds = min(pause.seconds, self._time_left())
        return pause

    def _time_left(self) -> float:
        return max(0, self.ends_at - time.monotonic())
