"""A few threads for blocking calls."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from continuity.forks import PerProcess

T = TypeVar("T")

IDLE_SECONDS = 2
SPARE_THREADS = 1


@dataclass(frozen=True, eq=False)
class _Job:
    call: Callable[[], Any]
    lane: object
    urgent: bool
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
        self._urgent: deque[_Job] = deque()
        self._ordinary: deque[_Job] = deque()
        self._running: dict[object, _Job] = {}
        self._threads = 0

    def submit(
        self, call: Callable[[], T], lane: object = None, *, urgent: bool = False
    ) -> Future[T]:
        """Calls that share a lane run one at a time, in the order they were submitted.

        An urgent call goes first, and finds a thread even when ordinary ones hang in all of theirs.
        """
        job = _Job(partial(copy_context().run, call), lane or object(), urgent, Future())
        with self._changed:
            wanted = len(self._running) + len(self._urgent) + len(self._ordinary) + 1
            if self._threads < min(wanted, self._size + (SPARE_THREADS if urgent else 0)):
                threading.Thread(target=self._work, name=self._name, daemon=True).start()
                self._threads += 1
            # Only now: if no thread could be started, a call that has raised must not run later.
            (self._urgent if urgent else self._ordinary).append(job)
            self._changed.notify()
        return job.future

    def _work(self) -> None:
        while job := self._take():
            job.run()
            with self._changed:
                del self._running[job.lane]
                if self._urgent or self._ordinary:
                    self._changed.notify()
            # An idle thread must not keep the last snapshot alive.
            del job

    def _take(self) -> _Job | None:
        with self._changed:
            if job := self._changed.wait_for(self._first_ready, IDLE_SECONDS):
                (self._urgent if job.urgent else self._ordinary).remove(job)
                self._running[job.lane] = job
            else:
                self._threads -= 1
            return job

    def _first_ready(self) -> _Job | None:
        has_room = sum(not job.urgent for job in self._running.values()) < self._size
        waiting = chain(self._urgent, self._ordinary if has_room else ())
        return next((job for job in waiting if job.lane not in self._running), None)
