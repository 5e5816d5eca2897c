"""A few threads for blocking calls. An interrupt in a caller, at any point, leaves them working."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from heapq import heappop, heappush
from itertools import count, takewhile
from typing import Any, Generic, TypeVar

from continuity.concurrency.greenlets import start_thread
from continuity.concurrency.keeper import IDLE_SECONDS, ConnectionKeeper
from continuity.concurrency.latch import Latch
from continuity.concurrency.per_process import PerProcess
from continuity.concurrency.wakeup import Wakeup

T = TypeVar("T")

# Threads beyond a pool's size, which only urgent calls may use.
SPARE_THREADS = 1
# In seconds. A call that has run this long is probably blocked, as on a lock.
SLOW_AFTER = 0.25
# If all calls are slow, more threads would only add to the load. So a call also has to take
# SLOWER_BY times as long as the last, or else SURELY_SLOW_AFTER seconds.
SLOWER_BY, SURELY_SLOW_AFTER = 4, 1


class Job(Generic[T]):
    """Like a Future, but without a lock that an interrupted caller could leave held."""

    _result: T

    def __init__(self, call: Callable[[], T], lane: object, urgent: bool) -> None:
        self.lane = lane
        self.urgent = urgent
        self.began_at = math.inf
        self.ended = Latch()
        self._not_begun = [call]
        """Running and cancelling both empty this list, so only the earlier one takes effect."""
        self._error: BaseException | None = None

    @property
    def is_done(self) -> bool:
        return self.ended.is_set

    def cancel(self) -> None:
        """Drops a call that has not begun. A call that has begun runs to its end."""
        self._not_begun.clear()

    def wait(self, timeout: float = math.inf) -> bool:
        return self.ended.wait(timeout)

    def result(self, timeout: float = math.inf) -> T:
        try:
            if not self.wait(timeout):
                raise TimeoutError
        finally:
            self.cancel()
        if self._error is not None:
            raise self._error
        return self._result

    def _run(self) -> None:
        try:
            self._result = self._not_begun.pop()()
        except BaseException as error:
            self._error = error


class _PoolThread:
    def __init__(self) -> None:
        self.is_idle = False
        self.wakeup = Wakeup()


# Urgent jobs sort first, and then the older ones.
_Entry = tuple[bool, int, Job[Any]]


class ThreadPool(PerProcess):
    """Unlike an executor, this pool ends idle threads, which closes their database connections."""

    def __init__(
        self, size: int, name: str, keeper: ConnectionKeeper | None = None, *, max_size: int = 0
    ) -> None:
        """Slow calls do not count against `size`, until the pool has grown to `max_size`."""
        self._size = size
        self._max_size = max(size, max_size)
        self._name = name
        self._keeper = keeper or ConnectionKeeper()
        super().__init__()

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._numbers = count()
        self._queue: list[_Entry] = []
        self._behind: dict[object, list[_Entry]] = {}
        """By lane, the jobs that reached the front of the queue while their lane was busy."""
        self._running: dict[object, Job[Any]] = {}
        self._ordinary_running = 0
        self._workers: dict[_PoolThread, None] = {}
        self._is_monitored = False
        self._last_took = 0.0

    def submit(self, call: Callable[[], T], lane: object = None, *, urgent: bool = False) -> Job[T]:
        """Calls that share a lane run one at a time, in the order they were submitted.

        An urgent call goes first, and gets a spare thread if ordinary calls occupy all the others.
        """
        in_context = partial(copy_context().run, self._keeper.run_call, call)
        job: Job[T] = Job(in_context, lane or object(), urgent)
        with self._lock:
            self._find_thread(len(self._queue) + 1, urgent)
            # Last of all: if anything above raises, the call must not run later.
            heappush(self._queue, (not urgent, next(self._numbers), job))
        return job

    def _find_thread(self, waiting: int, urgent: bool) -> None:
        wanted = len(self._running) + waiting
        if wanted > self._size and self._max_size > self._size and not self._is_monitored:
            with suppress(RuntimeError):  # No thread can be started. The next call tries again.
                start_thread(self._name, self._monitor)
                self._is_monitored = True
        if len(self._workers) < min(wanted, self._size_now() + (SPARE_THREADS if urgent else 0)):
            start_thread(self._name, partial(self._work, worker := _PoolThread()))
            self._workers[worker] = None
        self._wake_one()

    def _size_now(self) -> int:
        if self._max_size == self._size:
            return self._size
        slow_after = max(SLOW_AFTER, min(SLOWER_BY * self._last_took, SURELY_SLOW_AFTER))
        slow_before, newest_first = time.monotonic() - slow_after, reversed(self._running.values())
        in_time = list(takewhile(lambda job: job.began_at > slow_before, newest_first))
        return min(self._max_size, self._size + len(self._running) - len(in_time))

    def _monitor(self) -> None:
        """Runs while calls are queued, because nothing else notices when a call becomes slow."""
        while True:
            time.sleep(SLOW_AFTER / 2)
            with self._lock:
                self._serve_next()
                if not self._queue:
                    self._is_monitored = False
                    return

    def _serve_next(self) -> None:
        if job := self._first_ready():
            try:
                self._find_thread(len(self._queue), job.urgent)
            except RuntimeError:  # No thread can be started, so the job waits for an old one.
                self._wake_one()

    def _wake_one(self) -> None:
        """Wakes the oldest idle thread, so that consecutive calls all reuse its connection."""
        for worker in self._workers:
            if worker.is_idle:
                try:
                    worker.is_idle = False
                    worker.wakeup.notify()
                except BaseException:
                    # The thread may not have been woken, so let the next call try again.
                    worker.is_idle = True
                    raise
                return

    def _work(self, worker: _PoolThread) -> None:
        while job := self._take(worker):
            job._run()
            with self._lock:
                self._free_lane(job)
                # Become idle before the caller wakes, so that the next call reuses this thread.
                worker.is_idle = True
            job.ended.set()
            # An idle thread must not keep the last snapshot alive.
            del job

    def _free_lane(self, job: Job[Any]) -> None:
        del self._running[job.lane]
        self._last_took = time.monotonic() - job.began_at
        self._ordinary_running -= not job.urgent
        if behind := self._behind.get(job.lane):
            heappush(self._queue, heappop(behind))
            if not behind:
                del self._behind[job.lane]

    def _take(self, worker: _PoolThread) -> Job[Any] | None:
        idle_since, woken, may_stay = time.monotonic(), True, True
        while True:
            with self._lock:
                if worker not in self._workers:
                    # submit() was interrupted just after it had started this thread.
                    return None
                job = self._first_ready()
                worker.is_idle = job is None
                if job:
                    heappop(self._queue)
                    job.began_at = time.monotonic()
                    self._running[job.lane] = job
                    self._ordinary_running += not job.urgent
                    self._serve_next()
                    return job
                is_surplus = not woken and len(self._workers) > self._size_now() + SPARE_THREADS
                if is_surplus or not may_stay:
                    del self._workers[worker]
                    return None
            woken = worker.wakeup.wait_for(lambda: not worker.is_idle, IDLE_SECONDS)
            may_stay = woken or self._keeper.may_stay_idle(idle_since)

    def _first_ready(self) -> Job[Any] | None:
        """The job at the front of the queue, if it may begin."""
        while self._queue:
            if (job := self._queue[0][2]).lane not in self._running:
                return job if job.urgent or self._ordinary_running < self._size_now() else None
            heappush(self._behind.setdefault(job.lane, []), heappop(self._queue))
        return None
