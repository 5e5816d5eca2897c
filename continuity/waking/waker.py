"""What a process waits for in one database or server, and the one thread that polls for it."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from continuity.concurrency import awaiting
from continuity.concurrency.greenlets import start_thread
from continuity.concurrency.keeper import IDLE_SECONDS
from continuity.concurrency.latch import Latch
from continuity.concurrency.logs import logger
from continuity.concurrency.per_process import PerProcess
from continuity.errors import ContinuityError
from continuity.waking.subscriptions import Subscription

# In seconds. While polls fail, every waiter is woken this often to make its own call.
PAUSE_AFTER_FAILURE = 0.5
# After it has woken this many callers, the poller sleeps for some seconds for each, up to a limit.
MANY_WOKEN, RETURN_TIME, LONGEST_RETURN_TIME = 8, 0.0001, 0.01


@dataclass(eq=False)
class Pause:
    """A wait that ends when a subscription's state changes, the latch is set, or `seconds` pass."""

    seconds: float
    subscriptions: Sequence[Subscription] = ()
    latch: Latch = field(default_factory=Latch)
    is_long_poll: bool = False
    """Whether a server waits for a client. The client may be dead, so nothing is renewed for it."""

    def __post_init__(self) -> None:
        self.ends_at = time.monotonic() + self.seconds
        self.changes: Mapping[Subscription, str] = {}
        """The new states that ended the wait."""


class Poller(ABC):
    """Polls one backend for the waker's subscriptions. The waker's thread makes and closes it."""

    @abstractmethod
    def poll(self) -> None:
        """Reports any states that it reads to the waker. It blocks for one second at most."""

    @abstractmethod
    def poll_soon(self) -> None:
        """From any thread: a new pause has begun."""

    def expects(self, pause: Pause) -> bool:
        """From any thread: whether a new pause needs no poll, because its states are known."""
        return False

    def close(self) -> None:  # noqa: B027
        """Called when nobody has waited for a while."""

    def leave_parent(self) -> None:  # noqa: B027
        """Called in a forked child, in place of close()."""


class Waker(PerProcess):
    def __init__(self, new_poller: Callable[["Waker"], Poller]) -> None:
        self._new_poller = new_poller
        super().__init__()

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._pauses: set[Pause] = set()
        self._thread: object = None
        self._woken = 0
        self.poller: Poller | None = None

    def _leave_parent(self) -> None:
        if self.poller:
            self.poller.leave_parent()
        super()._leave_parent()

    def wait(self, pause: Pause) -> None:
        try:
            pause.latch.wait(self.begin(pause))
        finally:
            self.forget(pause)

    async def await_(self, pause: Pause) -> None:
        try:
            await awaiting.wait_for_latch(pause.latch, self.begin(pause))
        finally:
            self.forget(pause)

    def forget(self, pause: Pause) -> None:
        # Without the lock: the garbage collector can end a wait in a thread that holds the lock.
        self._pauses.discard(pause)

    def waiting(self) -> set[Pause]:
        return self._pauses.copy()

    def report(self, states: Mapping[Subscription, str]) -> None:
        if changes := {each: state for each, state in states.items() if state != each.seen}:
            for pause in self.waiting():
                if own := {each: changes[each] for each in pause.subscriptions if each in changes}:
                    pause.changes = own
                    self._wake(pause)
                    self._woken += 1

    def begin(self, pause: Pause) -> float:
        """Returns how long to wait for the latch. Then call forget()."""
        if pause.subscriptions:
            with self._lock:
                if self._thread is None:
                    try:
                        start_thread("continuity-waker", partial(self._run, thread := object()))
                    except RuntimeError:
                        # The process may start no thread now, so the caller has to poll.
                        return min(pause.seconds, PAUSE_AFTER_FAILURE)
                    self._thread = thread
                self._pauses.add(pause)
            if (poller := self.poller) and not poller.expects(pause):
                poller.poll_soon()
        return pause.seconds

    def _wake(self, pause: Pause) -> None:
        self.forget(pause)
        pause.latch.set()

    def _run(self, thread: object) -> None:
        with self._lock:
            if self._thread is not thread:
                # begin() was interrupted just after it had started this thread.
                return
        poller, busy_at = None, time.monotonic()
        while self._is_needed(busy_at):
            try:
                self.poller = poller = poller or self._new_poller(self)
                poller.poll()
                self._wait_for_woken_callers()
            except Exception as error:
                self._recover_from(error)
            if self._pauses:
                busy_at = time.monotonic()
        if poller:
            poller.close()

    def _wait_for_woken_callers(self) -> None:
        """Callers that were woken together soon wait again, and should then share one poll."""
        woken, self._woken = self._woken, 0
        if woken >= MANY_WOKEN:
            time.sleep(min(woken * RETURN_TIME, LONGEST_RETURN_TIME))

    def _is_needed(self, busy_at: float) -> bool:
        with self._lock:
            if self._pauses or time.monotonic() < busy_at + IDLE_SECONDS:
                return True
            self._thread = self.poller = None
            return False

    def _recover_from(self, error: Exception) -> None:
        # The waiters' own calls meet the same error, and raise it to their callers.
        level = logging.INFO if isinstance(error, ContinuityError) else logging.WARNING
        logger.log(level, "Could not poll for waiters and watchers: %r", error)
        for pause in self.waiting():
            self._wake(pause)
        time.sleep(PAUSE_AFTER_FAILURE)
