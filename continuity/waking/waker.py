"""What a process waits for in one database or server, and the one thread that checks on it."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from continuity.concurrency import awaiting
from continuity.concurrency.greenlets import start_thread
from continuity.concurrency.keeper import IDLE_SECONDS
from continuity.concurrency.latch import Latch
from continuity.concurrency.logs import logger
from continuity.concurrency.per_process import PerProcess
from continuity.concurrency.thread_pool import ThreadPool
from continuity.errors import ContinuityError
from continuity.waking.polls import PollRequest, PollResult
from continuity.waking.roll_calls import RollCalls
from continuity.waking.subscriptions import Subscription

# In seconds. While looks fail, every waiter is woken this often to make its own call.
PAUSE_AFTER_FAILURE = 0.5


@dataclass(eq=False)
class Pause:
    """A wait that ends when one of its interests is woken, its latch rings, or `seconds` pass."""

    seconds: float
    interests: Sequence[Subscription] = ()
    latch: Latch = field(default_factory=Latch)

    def __post_init__(self) -> None:
        self.ends_at = time.monotonic() + self.seconds


class Poller(ABC):
    """Asks one backend about the waker's interests. The waker's thread makes and closes it."""

    @abstractmethod
    def look_out(self) -> None:
        """Reports any news to the waker. It may wait for news, but for one second at most."""

    @abstractmethod
    def poll_soon(self, identity: str) -> None:
        """From any thread: that identity needs a look now."""

    def close(self) -> None:  # noqa: B027
        """Called when nobody has waited for a while."""

    def leave_parent(self) -> None:  # noqa: B027
        """Called in a forked child, in place of close()."""


class Waker(PerProcess):
    def __init__(self, new_poller: Callable[["Waker"], Poller], pool: ThreadPool) -> None:
        self._new_poller = new_poller
        self._pool = pool
        super().__init__()

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._pauses: dict[Subscription, Pause] = {}
        self._thread: object = None
        self.poller: Poller | None = None
        self.roll_calls = RollCalls(self._pool, self._wake)

    def _leave_parent(self) -> None:
        if self.poller:
            self.poller.leave_parent()
        super()._leave_parent()

    def wait(self, pause: Pause) -> None:
        try:
            pause.latch.wait(self._begin(pause))
        finally:
            self.forget(pause)

    async def await_(self, pause: Pause) -> None:
        try:
            await awaiting.wait_for_latch(pause.latch, self._begin(pause))
        finally:
            self.forget(pause)

    def forget(self, pause: Pause) -> None:
        # Without the lock: the garbage collector can end a wait in a thread that has it.
        for each in pause.interests:
            self._pauses.pop(each, None)

    def waiting(self) -> dict[Subscription, Pause]:
        return self._pauses.copy()

    def report(self, wanted: PollRequest, sight: PollResult) -> None:
        noticed = [
            each
            for each in self.waiting()
            if each.identity in sight.forbidden or each.notices(sight)
        ]
        self._wake_all(noticed)
        self.roll_calls.follow(wanted, sight, self.waiting())

    def _begin(self, pause: Pause) -> float:
        """Returns how long to wait for the latch."""
        if pause.interests:
            with self._lock:
                if self._thread is None:
                    try:
                        start_thread("continuity-waker", partial(self._run, thread := object()))
                    except RuntimeError:
                        # The process may start no thread now, so the caller has to poll.
                        return min(pause.seconds, PAUSE_AFTER_FAILURE)
                    self._thread = thread
                self._pauses.update(dict.fromkeys(pause.interests, pause))
            if poller := self.poller:
                for each in pause.interests:
                    poller.poll_soon(each.identity)
        return pause.seconds

    def _wake(self, interest: Subscription) -> None:
        if pause := self._pauses.pop(interest, None):
            pause.latch.set()

    def _wake_all(self, interests: Iterable[Subscription]) -> None:
        for each in interests:
            self._wake(each)

    def _run(self, thread: object) -> None:
        with self._lock:
            if self._thread is not thread:
                # _begin() was interrupted just after it had started this thread.
                return
        poller, busy_at = None, time.monotonic()
        while self._is_needed(busy_at):
            try:
                self.poller = poller = poller or self._new_poller(self)
                poller.look_out()
            except Exception as error:
                self._recover_from(error)
            if self._pauses:
                busy_at = time.monotonic()
        if poller:
            poller.close()

    def _is_needed(self, busy_at: float) -> bool:
        with self._lock:
            if self._pauses or time.monotonic() < busy_at + IDLE_SECONDS:
                return True
            self._thread = self.poller = None
            return False

    def _recover_from(self, error: Exception) -> None:
        # The waiters' own calls meet the same error, and raise it where somebody can act on it.
        level = logging.INFO if isinstance(error, ContinuityError) else logging.WARNING
        logger.log(level, "Could not look out for waiters and watchers: %r", error)
        self.roll_calls = RollCalls(self._pool, self._wake)
        self._wake_all(self.waiting())
        time.sleep(PAUSE_AFTER_FAILURE)
