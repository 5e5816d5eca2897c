import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from continuity.forks import PerProcess


class Turns(PerProcess):
    """Lets threads go one at a time, in the order in which they came."""

    def _start_afresh(self) -> None:
        self._changed = threading.Condition()
        self._queue: deque[object] = deque()

    @contextmanager
    def take(self, patience: float) -> Iterator[float]:
        """Yields the patience that is left. A thread that has none goes ahead out of turn."""
        ticket, give_up_at = object(), time.monotonic() + patience
        try:
            with self._changed:
                self._queue.append(ticket)
                if self._queue[0] is not ticket:
                    self._changed.wait_for(lambda: self._queue[0] is ticket, patience)
                    patience = max(0, give_up_at - time.monotonic())
            yield patience
        finally:
            with self._changed:
                self._queue.remove(ticket)
                self._changed.notify_all()
