from collections.abc import Callable
from contextlib import suppress

from continuity.concurrency.wakeup import Wakeup


class Latch:
    """An interrupt-safe event that stays set. Async code uses awaiting.wait_for_latch()."""

    def __init__(self) -> None:
        self.is_set = False
        self._wakeup = Wakeup()
        self._listeners: list[Callable[[], object]] = []

    def set(self) -> None:
        self.is_set = True
        self._wakeup.notify()
        for listener in self._listeners.copy():
            listener()
        # A listener often refers to this latch's owner, which would wait for the garbage collector.
        self._listeners.clear()

    def wait(self, timeout: float) -> bool:
        return self._wakeup.wait_for(lambda: self.is_set, timeout)

    def when_set(self, listener: Callable[[], object]) -> None:
        """The listener may be called twice, and in any thread."""
        self._listeners.append(listener)
        if self.is_set:
            listener()

    def remove_listener(self, listener: Callable[[], object]) -> None:
        with suppress(ValueError):  # The latch has been set.
            self._listeners.remove(listener)
