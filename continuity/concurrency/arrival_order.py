import threading
import time
from collections.abc import Callable

from continuity.concurrency.per_process import PerProcess


class ArrivalOrder(PerProcess):
    """Runs threads' calls one at a time, first come, first served."""

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._last_ticket = threading.Lock()

    def run(self, timeout: float, call: Callable[[float], None]) -> None:
        """Waits up to `timeout` seconds for earlier threads, then gives `call` the time left."""
        give_up_at = time.monotonic() + timeout
        # Each thread waits for the previous thread's ticket, which `with` always releases.
        with (ticket := threading.Lock()):
            with self._lock:
                ahead, self._last_ticket = self._last_ticket, ticket
            if ahead.locked():
                ahead.acquire(timeout=timeout)
                timeout = max(0, give_up_at - time.monotonic())
            call(timeout)
