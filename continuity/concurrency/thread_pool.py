"""A few threads for blocking calls. An interrupt in a caller, at any point, leaves them working."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from itertools import chain
from typing import Any, Generic, TypeVar

from continuity.concurrency.greenlets import start_thread
from continuity.concurrency.keeper import IDLE_SECONDS, ConnectionKeeper
from continuity.concurrency.latch import Latch
from continuity.concurrency.per_process import PerProcess
from continuity.concurrency.wakeup import Wakeup

T = TypeVar("T")

# Threads beyond a pool's size, which only urgent calls may use.
SPARE_THREADS = 1


class Job(Generic[T]):
    """Like a Future, but without a lock that an interrupted caller could leave held."""

    _result: T

    def __init__(self, call: Callable[[], T], lane: object, urgent: bool) -> None:
        self.lane = lane
        self.urgent = urgent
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


class ThreadPool(PerProcess):
    """Unlike an executor, this pool ends idle threads, which closes their database connections."""

    def __init__(self, size: int, name: str, keeper: ConnectionKeeper | None = None) -> None:
        self._size = size
        self._name = name
        self._keeper = keeper or ConnectionKeeper()
        super().__init__()

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._urgent: deque[Job[Any]] = deque()
        self._ordinary: deque[Job[Any]] = deque()
        self._running: dict[object, Job[Any]] = {}
        self._workers: list[_PoolThread] = []

    def submit(self, call: Callable[[], T], lane: object = None, *, urgent: bool = False) -> Job[T]:
        """Calls that share a lane run one at a time, in the order they were submitted.

        An urgent call goes first, and gets a spare thread if ordinary calls occupy all the others.
        """
        in_context = partial(copy_context().run, self._keeper.run_call, call)
        job: Job[T] = Job(in_context, lane or object(), urgent)
        with self._lock:
            wanted = len(self._running) + len(self._urgent) + len(self._ordinary) + 1
            if len(self._workers) < min(wanted, self._size + (SPARE_THREADS if urgent else 0)):
                start_thread(self._name, partial(self._work, worker := _PoolThread()))
                self._workers.append(worker)
            self._wake_one()
            # Last of all: if anything above raises, the call must not run later.
            (self._urgent if urgent else self._ordinary).append(job)
        return job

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
                del self._running[job.lane]
                # Become idle before the caller wakes, so that the next call reuses this thread.
                worker.is_idle = True
            job.ended.set()
            # An idle thread must not keep the last snapshot alive.
            del job

    def _take(self, worker: _PoolThread) -> Job[Any] | None:
        idle_since, may_stay = time.monotonic(), True
        while True:
            with self._lock:
                if worker not in self._workers:
                    # submit() was interrupted just after it had started this thread.
                    return None
                job = self._first_ready()
                worker.is_idle = job is None
                if job:
                    (self._urgent if job.urgent else self._ordinary).remove(job)
                    self._running[job.lane] = job
                    if self._first_ready():
                        self._wake_one()
                    return job
                if not may_stay:
                    self._workers.remove(worker)
                    return None
            woken = worker.wakeup.wait_for(lambda: not worker.is_idle, IDLE_SECONDS)
            may_stay = woken or self._keeper.may_stay_idle(idle_since)

    def _first_ready(self) -> Job[Any] | None:
        has_room = sum(not job.urgent for job in self._running.values()) < self._size
        waiting = chain(self._urgent, self._ordinary if has_room else ())
        return next((job for job in waiting if job.lane not in self._running), None)
