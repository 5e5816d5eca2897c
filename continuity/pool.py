"""A few threads for blocking calls."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from continuity.forks import PerProcess

T = TypeVar("T")

IDLE_SECONDS = 2


@dataclass(frozen=True, eq=False)
class _Job:
    call: Callable[[], Any]
    lane: object
    future: Future[Any]

    def run(self) -> None:
        if self.future.set_running_or_notify_cancel():
            try:
                self.future.set_result(self.call())
            except BaseException as error:
                self.future.set_exception(error)


class Pool(PerProcess):
    """Unlike an executor, it lets idle threads end, and their database connections with them."""

    def __init__(self, size: int, name: str) -> None:
        self._size = size
        self._name = name
        super().__init__()

    def _start_afresh(self) -> None:
        self._changed = threading.Condition()
        self._queue: deque[_Job] = deque()
        self._busy_lanes: set[object] = set()
        self._threads = 0

    def submit(self, call: Callable[[], T], lane: object = None) -> Future[T]:
        """Calls that share a lane run one at a time, in the order they were submitted."""
        job = _Job(partial(copy_context().run, call), lane or object(), Future())
        with self._changed:
            self._queue.append(job)
            if self._threads < min(self._size, len(self._busy_lanes) + len(self._queue)):
                threading.Thread(target=self._work, name=self._name, daemon=True).start()
                self._threads += 1
            self._changed.notify()
        return job.future

    def _work(self) -> None:
        while job := self._take():
            job.run()
            with self._changed:
                self._busy_lanes.remove(job.lane)
                if self._queue:
                    self._changed.notify()
            # An idle thread must not keep the last snapshot alive.
            del job

    def _take(self) -> _Job | None:
        with self._changed:
            if job := self._changed.wait_for(self._first_ready, IDLE_SECONDS):
                self._queue.remove(job)
                self._busy_lanes.add(job.lane)
            else:
                self._threads -= 1
            return job

    def _first_ready(self) -> _Job | None:
        return next((job for job in self._queue if job.lane not in self._busy_lanes), None)
