"""Time limits for tasks. A thread enforces them, because a task may block its event loop."""

import asyncio
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from continuity.concurrency.context import bound
from continuity.concurrency.event_loop import BLOCKING_AFTER, Account, EventLoop, account
from continuity.concurrency.greenlets import start_thread
from continuity.concurrency.keeper import IDLE_SECONDS
from continuity.concurrency.per_process import PerProcess

# In seconds.
CHECK_EVERY = 0.05
# A loop is stuck once a callback has blocked it for this long, and its task is overdue.
STUCK_IF_OVERDUE = 5
# Or for this long, if its task has no time limit and other tasks are waiting.
STUCK_WITHOUT_LIMIT = 60


class LoopStuck(RuntimeError):
    pass


class TimedTask(Account):
    """The time for which other tasks block the loop does not count against this task's limit."""

    def __init__(
        self,
        name: str,
        loop: EventLoop,
        limit: float,
        on_overdue: Callable[[], object],
        on_stuck: Callable[[LoopStuck, bool], object],
    ) -> None:
        """on_stuck() is told whether it is this task that blocks. Neither callback may block."""
        self.name = name
        self.loop = loop
        self.on_stuck = on_stuck
        self.is_overdue = False
        self._limit = limit
        self._on_overdue = on_overdue
        self._task: asyncio.Task[object] | None = None
        self._ends_at = math.inf
        """As the task's own clock reads."""

    def watch(self) -> None:
        """Call this before the task is sent to the loop, which may be blocked already."""
        _monitor.add(self)

    def forget(self) -> None:
        _monitor.discard(self)
        # A pooled connection may keep the task's context, and so this object, for a long time.
        self._on_overdue, self.on_stuck = lambda: None, lambda *_: None

    @contextmanager
    def running(self) -> Iterator[None]:
        """The limit counts from here. The block is cancelled when it is overdue."""
        # The callback that is running began before the task had an account.
        self.loop.charge(self)
        self._task, self._ends_at = asyncio.current_task(), self._clock() + self._limit
        try:
            with bound(account, self):
                yield
        finally:
            self._task = None
            self.check()
            self._ends_at = math.inf

    def cancel(self, reason: str) -> None:
        with suppress(RuntimeError):  # The loop has been closed.
            self.loop.loop.call_soon_threadsafe(lambda: self._task and self._task.cancel(reason))

    def abandon(self, reason: str) -> None:
        """Nobody waits for the task any more, so it may not block the loop for long either."""
        self.is_overdue = True
        self.forget()
        self.cancel(reason)

    @property
    def has_deadline(self) -> bool:
        return self.is_overdue or self._ends_at < math.inf

    def check(self) -> None:
        if self._ends_at < math.inf and not self.is_overdue and self._clock() >= self._ends_at:
            self.is_overdue = True
            try:
                self._on_overdue()
            finally:
                self.cancel("The time limit has passed.")

    def _clock(self) -> float:
        """Stands still while another task blocks the loop."""
        # Read in this order, a callback that ends meanwhile cannot put the clock ahead.
        now, own, (blocked_for, owner, since) = time.monotonic(), self.blocked_for, self.loop.state
        if owner and owner is not self and now - since > BLOCKING_AFTER:
            blocked_for += now - since
        return now - blocked_for + own


class _Monitor(PerProcess):
    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._tasks: set[TimedTask] = set()
        self._is_running = False
        self._needed_at = 0.0

    def add(self, task: TimedTask) -> None:
        with self._lock:
            if not self._is_running:
                start_thread("continuity-limits", self._run)
                self._is_running = True
            self._needed_at = time.monotonic()
            self._tasks.add(task)

    def discard(self, task: TimedTask) -> None:
        self._tasks.discard(task)

    def _run(self) -> None:
        while True:
            slept_at = time.monotonic()
            time.sleep(CHECK_EVERY)
            self._check(was_frozen=time.monotonic() - slept_at > 1)
            with self._lock:
                if not self._tasks and time.monotonic() > self._needed_at + IDLE_SECONDS:
                    self._is_running = False
                    return

    def _check(self, was_frozen: bool) -> None:
        for task in (tasks := self._tasks.copy()):
            with suppress(RuntimeError):  # A callback could not start a thread.
                task.check()
        # If the whole process was frozen, the running callback gets a moment to return.
        if not was_frozen:
            for loop in {task.loop for task in tasks}:
                self._give_up_if_stuck(loop)

    def _give_up_if_stuck(self, loop: EventLoop) -> None:
        _, blocker, since = loop.state
        if not blocker or (blocked_for := time.monotonic() - since) < STUCK_IF_OVERDUE:
            return
        tasks = {task for task in self._tasks.copy() if task.loop is loop}
        if isinstance(blocker, TimedTask) and blocker.has_deadline:
            is_stuck = blocker.is_overdue
        else:
            is_stuck = blocked_for >= STUCK_WITHOUT_LIMIT and bool(tasks - {blocker})
        if is_stuck or loop.is_stuck:
            loop.is_stuck = True
            who = blocker.name if isinstance(blocker, TimedTask) else "A callback"
            text = f"{who} has blocked the event loop for {blocked_for:.0f} s."
            for task in tasks:
                self.discard(task)
                task.on_stuck(LoopStuck(text), task is blocker)
                task.cancel(text)


_monitor = _Monitor()
