from collections.abc import Callable

from continuity.concurrency.wakeup import Wakeup


class Bell:
    """Rung once, from any thread. A thread waits with wait(), and a task with awaiting.hear()."""

    def __init__(self) -> None:
        self.has_rung = False
        self._wakeup = Wakeup()
        self._listeners: list[Callable[[], object]] = []

    def ring(self) -> None:
        self.has_rung = True
        self._wakeup.notify()
        for listener in self._listeners:
            listener()

    def wait(self, timeout: float) -> bool:
        return self._wakeup.wait_for(lambda: self.has_rung, timeout)

    def when_rung(self, listener: Callable[[], object]) -> None:
        """The listener may be called twice, and in any thread."""
        self._listeners.append(listener)
        if self.has_rung:
            listener()
