"""Where a worker's turns run: sync handlers in threads, and async ones on one event loop."""

import asyncio
import math
from collections.abc import Callable
from functools import partial
from typing import Any

from continuity.concurrency import awaiting
from continuity.concurrency.greenlets import start_thread
from continuity.concurrency.thread_pool import ThreadPool
from continuity.inbox import connections
from continuity.inbox.execution import Execution
from continuity.protocol.backend import Backend


class Slots:
    def __init__(self, backend: Backend, size: int, on_end: Callable[[bool], object]) -> None:
        """`on_end` is told whether the turn's slot has only now become free."""
        self._running: set[Execution] = set()
        self._occupying: set[Execution] = set()
        self._on_end = on_end
        self._calls = backend.threads.calls
        self._threads = ThreadPool(size, "continuity-turn", backend.threads.keeper)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def running(self) -> set[Execution]:
        return self._running.copy()

    @property
    def occupied(self) -> int:
        """Leaves out the turns that have committed, and only have their log line left to write."""
        return len(self._occupying)

    def start(self, execution: Execution) -> None:
        self._running.add(execution)
        self._occupying.add(execution)
        execution.finished.when_set(partial(self._occupying.discard, execution))
        execution.keep_lease(execution.handler.max_duration)
        if execution.handler.is_async:
            self._event_loop().call_soon_threadsafe(self._start_task, execution)
        else:
            self._threads.submit(partial(self._run, execution))

    def close(self) -> None:
        """Cancels the async handlers. Nothing can stop a thread."""
        if self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)

    def _run(self, execution: Execution) -> None:
        try:
            connections.close_old()
            error = execution.run(partial(self._offload, execution))
            if not execution.is_stored:
                connections.close_old()
            execution.end(error).wait(math.inf)
            connections.close_old()
        finally:
            self._free(execution)

    def _start_task(self, execution: Execution) -> None:
        # The loop itself keeps only a weak reference to a task.
        self._tasks.add(task := asyncio.create_task(self._arun(execution)))
        task.add_done_callback(self._tasks.discard)

    async def _arun(self, execution: Execution) -> None:
        try:
            async with connections.around_async_handler():
                error = await execution.arun(partial(self._offload, execution))
                await execution.aend(error)
        finally:
            self._free(execution)

    async def _offload(self, execution: Execution, call: Callable[[], Any]) -> Any:
        return await awaiting.run(self._calls, call, lane=execution)

    def _free(self, execution: Execution) -> None:
        execution.stop_renewing()
        was_occupying = not execution.finished.is_set
        execution.finished.set()
        self._running.discard(execution)
        self._on_end(was_occupying)

    def _event_loop(self) -> asyncio.AbstractEventLoop:
        def serve() -> None:
            # On its way out, the runner cancels the tasks that are left, and closes the loop.
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.get_loop().run_forever()

        if self._loop is None:
            loop = asyncio.new_event_loop()
            start_thread("continuity-turns", serve)
            self._loop = loop
        return self._loop
