"""The steps that run in threads, which no cancellation stops when their attempt fails."""

from collections.abc import Iterator
from contextlib import contextmanager

from continuity.concurrency.wakeup import Wakeup
from continuity.errors import InvalidRequest

# In seconds. How long a failed attempt waits for them, so that a retry need not repeat their calls.
GRACE = 2


class SyncSteps:
    def __init__(self) -> None:
        self._running: set[object] = set()
        self._wakeup = Wakeup()
        self._is_closed = False

    @contextmanager
    def running(self) -> Iterator[None]:
        step = object()
        try:
            self._running.add(step)
            if self._is_closed:
                raise InvalidRequest("The turn's handler has raised, so it begins no more steps.")
            yield
        finally:
            self._running.discard(step)
            self._wakeup.notify()

    def close(self) -> bool:
        """Refuses further steps. Returns whether any are still running."""
        self._is_closed = True
        return bool(self._running)

    def wait(self) -> None:
        self._wakeup.wait_for(lambda: not self._running, GRACE)
