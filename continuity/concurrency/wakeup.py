"""Waiting for another thread, in a way that an interrupt at any point cannot deadlock.

Condition, Event and Future acquire their locks in Python code. An exception from a signal handler
can arrive between acquire and release, and the lock then stays held. A plain lock that is used
directly in a `with` statement has no such gap.
"""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

# In seconds. A signal that arrives just before a wait, or in another thread, does not interrupt
# the wait. Its handler runs only once the main thread wakes.
LONGEST_SLEEP_IN_MAIN_THREAD = 0.5


class Wakeup:
    def __init__(self) -> None:
        self._sleepers: set[threading.Lock] = set()

    def notify(self) -> None:
        """Call this after making the change that the waiters' is_ready() tests for."""
        for sleeper in self._sleepers.copy():
            with suppress(RuntimeError):  # That waiter has been woken already.
                sleeper.release()

    def wait_for(self, is_ready: Callable[[], object], timeout: float = math.inf) -> bool:
        give_up_at = time.monotonic() + timeout
        sleeper = threading.Lock()
        is_main = threading.get_ident() == threading.main_thread().ident
        longest = LONGEST_SLEEP_IN_MAIN_THREAD if is_main else threading.TIMEOUT_MAX
        try:
            self._sleepers.add(sleeper)
            while not is_ready():
                if (left := give_up_at - time.monotonic()) <= 0:
                    return False
                sleeper.acquire(timeout=min(left, longest))
            return True
        finally:
            self._sleepers.discard(sleeper)
