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
from continuity.concurrency.latch import Bell
from continuity.concurrency.logs import logger
from continuity.concurrency.per_process import PerProcess
from continuity.concurrency.thread_pool import ThreadPool
from continuity.errors import ContinuityError
from continuity.waking.polls import Sight, Wanted
from continuity.waking.roll_calls import RollCalls
from continuity.waking.subscriptions import Interest

# In seconds. While looks fail, every waiter is woken this often to make its own call.
PAUSE_AFTER_FAILURE = 0.5


@dataclass(eq=False)
class Pause:
    """A wait that ends when one of its interests is woken, its bell rings, or `seconds` pass."""

    seconds: float
    interests: Sequence[Interest] = ()
    bell: Bell = field(default_factory=Bell)

    def __post_init__(self) -> None:
        self.ends_at = time.monotonic() + self.seconds


class Lookout(ABC):
    """Asks one backend about the waker's interests. The waker's thread makes and closes it."""

    @abstractmethod
    def look_out(self) -> None:
        """Reports any news to the waker. It may wait for news, but for one second at most."""

    @abstractmethod
    def poke(self, identity: str) -> None:
        """From any thread: that identity needs a look now."""

    def close(self) -> None:  # noqa: B027
        """Called when nobody has waited for a while."""

    def leave_parent(self) -> None:  # noqa: B027
        """Called in a forked child, in place of close()."""


class Waker(PerProcess):
    def __init__(self, new_lookout: Callable[["Waker"], Lookout], pool: ThreadPool) -> None:
        self._new_lookout = new_lookout
        self._pool = pool
        super().__init__()

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._pauses: dict[Interest, Pause] = {}
        self._thread: object = None
        self.lookout: Lookout | None = None
        self.roll_calls = RollCalls(self._pool, self._wake)

    def _leave_parent(self) -> None:
        if self.lookout:
            self.lookout.leave_parent()
        super()._leave_parent()

    def wait(self, pause: Pause) -> None:
        try:
            pause.bell.wait(self._begin(pause))
        finally:
            self.forget(pause)

    async def await_(self, pause: Pause) -> None:
        try:
            await awaiting.hear(pause.bell, self._begin(pause))
        finally:
            self.forget(pause)

    def forget(self, pause: Pause) -> None:
        # Without the lock: the garbage collector can end a wait in a thread that has it.
        for each in pause.interests:
            self._pauses.pop(each, None)

    def waiting(self) -> dict[Interest, Pause]:
        return self._pauses.copy()

    def report(self, wanted: Wanted, sight: Sight) -> None:
        noticed = [
            each
            for each in self.waiting()
            if each.identity in sight.forbidden or each.notices(sight)
        ]
        self._wake_all(noticed)
        self.roll_calls.follow(wanted, sight, self.waiting())

    def _begin(self, pause: Pause) -> float:
        """Returns how long to wait for the bell."""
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
            if lookout := self.lookout:
                for each in pause.interests:
                    lookout.poke(each.identity)
        return pause.seconds

    def _wake(self, interest: Interest) -> None:
        if pause := self._pauses.pop(interest, None):
            pause.bell.ring()

    def _wake_all(self, interests: Iterable[Interest]) -> None:
        for each in interests:
            self._wake(each)

    def _run(self, thread: object) -> None:
        with self._lock:
            if self._thread is not thread:
                # _begin() was interrupted just after it had started this thread.
                return
        lookout, busy_at = None, time.monotonic()
        while self._is_needed(busy_at):
            try:
                self.lookout = lookout = lookout or self._new_lookout(self)
                lookout.look_out()
            except Exception as error:
                self._recover_from(error)
            if self._pauses:
                busy_at = time.monotonic()
        if lookout:
            lookout.close()

    def _is_needed(self, busy_at: float) -> bool:
        with self._lock:
            if self._pauses or time.monotonic() < busy_at + IDLE_SECONDS:
                return True
            self._thread = self.lookout = None
            return False

    def _recover_from(self, error: Exception) -> None:
        # The waiters' own calls meet the same error, and raise it where somebody can act on it.
        level = logging.INFO if isinstance(error, ContinuityError) else logging.WARNING
        logger.log(level, "Could not look out for waiters and watchers: %r", error)
        self.roll_calls = RollCalls(self._pool, self._wake)
        self._wake_all(self.waiting())
        time.sleep(PAUSE_AFTER_FAILURE)
