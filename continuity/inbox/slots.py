"""Where a worker's turns run: sync handlers in threads, and async ones on one event loop."""

import asyncio
import math
from collections.abc import Callable, Iterable
from functools import partial
from operator import attrgetter
from typing import Any

from continuity.concurrency import awaiting
from continuity.concurrency.event_loop import EventLoop, shared_loop
from continuity.concurrency.latch import Latch
from continuity.concurrency.thread_pool import ThreadPool
from continuity.concurrency.timed_task import LoopStuck, TimedTask
from continuity.inbox.connections import TurnConnections, around_async_handler
from continuity.inbox.execution import Execution
from continuity.protocol.backend import Backend

# In seconds. A thread that takes longer to begin is busy with an earlier turn.
LONGEST_START = 0.005


class Slots:
    def __init__(self, backend: Backend, size: int, on_end: Callable[[bool], object]) -> None:
        """`on_end` is told whether the turn's slot has only now become free."""
        self.blocked_loop: LoopStuck | None = None
        self._running: set[Execution] = set()
        self._occupying: set[Execution] = set()
        self._suspects: set[Execution] = set()
        self._not_begun: set[Execution] = set()
        self._all_begun = Latch()
        self._not_overdue: Execution | None = None
        self._on_end = on_end
        self._calls = backend.threads.calls
        self._connections = TurnConnections(backend.threads.keeper)
        self._threads = ThreadPool(size, "continuity-turn", self._connections)
        self._loop: EventLoop | None = None
        self._timed: dict[Execution, TimedTask] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def running(self) -> set[Execution]:
        return self._running.copy()

    @property
    def occupied(self) -> int:
        """Leaves out the turns that have committed, and only have their log line left to write."""
        return len(self._occupying)

    @property
    def suspicion(self) -> int:
        return sum(each.suspicion for each in self._suspects.copy() if not each.finished.is_set)

    def has_turn_not_overdue(self, at: float) -> bool:
        """Whether a running turn is not yet overdue at that time. It caches the turn it finds."""
        if not (known := self._not_overdue) or known not in self._running or known.overdue_at <= at:
            known = self._not_overdue = max(
                self.running, key=attrgetter("overdue_at"), default=None
            )
        return known is not None and known.overdue_at > at

    def start_all(self, executions: Iterable[Execution]) -> None:
        """Returns once their threads run, so that the caller does not keep the GIL from them."""
        self._not_begun, self._all_begun = set(), Latch()
        for each in executions:
            self._start(each)
        if self._not_begun:
            self._all_begun.wait(LONGEST_START)

    def _start(self, execution: Execution) -> None:
        self._running.add(execution)
        self._occupying.add(execution)
        if execution.suspicion:
            self._suspects.add(execution)
        execution.finished.when_set(partial(self._occupying.discard, execution))
        if execution.handler.is_async:
            self._loop = shared_loop()
            self._loop.workers.add(self)
            timed = execution.timed_task(self._loop, partial(self._on_stuck, execution))
            self._timed[execution] = timed
            timed.watch()
            self._loop.loop.call_soon_threadsafe(self._start_task, execution)
        else:
            execution.keep_lease(execution.handler.max_duration)
            self._not_begun.add(execution)
            self._threads.submit(partial(self._run, execution))

    def close(self) -> None:
        """Cancels the async handlers. Nothing can stop a thread."""
        if self._loop:
            self._loop.workers.discard(self)
        for timed in self._timed.copy().values():
            timed.abandon("The worker has stopped.")

    def _run(self, execution: Execution) -> None:
        try:
            self._not_begun.discard(execution)
            if not self._not_begun:
                self._all_begun.set()
            self._connections.before_turn()
            error = execution.run(partial(self._offload, execution))
            # A transaction that the handler has left open may have locks that the end needs.
            if not execution.is_stored:
                self._connections.after_turn()
            execution.end(error).wait(math.inf)
            self._connections.after_turn()
        finally:
            self._free(execution)

    def _start_task(self, execution: Execution) -> None:
        # The loop itself keeps only a weak reference to a task.
        self._tasks.add(task := asyncio.create_task(self._arun(execution)))
        task.add_done_callback(self._tasks.discard)

    async def _arun(self, execution: Execution) -> None:
        timed = self._timed[execution]
        try:
            async with around_async_handler():
                error = await execution.arun(partial(self._offload, execution), timed)
                await execution.aend(error)
        finally:
            self._timed.pop(execution).forget()
            self._free(execution)

    async def _offload(self, execution: Execution, call: Callable[[], Any]) -> Any:
        return await awaiting.run(self._calls, call, lane=execution)

    def _on_stuck(self, execution: Execution, error: LoopStuck, is_blocker: bool) -> None:
        self.blocked_loop = error
        if is_blocker:
            execution.end(error)
        else:
            execution.hand_back()
        # The turn cannot go on, so the worker's grace period does not wait for it.
        execution.overdue_at = -math.inf
        self._on_end(True)

    def _free(self, execution: Execution) -> None:
        execution.stop_renewing()
        was_occupying = not execution.finished.is_set
        execution.finished.set()
        self._suspects.discard(execution)
        self._running.discard(execution)
        self._on_end(was_occupying)
