"""Awaiting blocking calls, and cleaning up after a task that is cancelled meanwhile."""

import asyncio
import atexit
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from continuity.concurrency.latch import Latch
from continuity.concurrency.per_process import PerProcess
from continuity.concurrency.thread_pool import Job, ThreadPool
from continuity.concurrency.wakeup import Wakeup

T = TypeVar("T")

# In seconds. How long a cancelled task waits for its cleanup, such as releasing its lease.
CANCEL_GRACE = 1
# How long an exiting process waits for the next of its pending cleanups to end.
EXIT_GRACE = 5


class _Cleanups(PerProcess):
    def _start_afresh(self) -> None:
        self._pending: set[Job[Any]] = set()
        self._wakeup = Wakeup()

    def start(self, pool: ThreadPool, call: Callable[[], object], lane: object) -> Job[Any]:
        """The call runs even if this task is cancelled, or the process begins to exit."""

        def forget() -> None:
            self._pending.discard(job)
            self._wakeup.notify()

        job = pool.submit(call, lane, urgent=True)
        self._pending.add(job)
        job.ended.when_set(forget)
        return job

    def finish(self) -> None:
        while (left := self._count_left()) and self._wakeup.wait_for(
            lambda: self._count_left() < left, EXIT_GRACE
        ):
            pass

    def _count_left(self) -> int:
        return sum(not job.is_done for job in self._pending.copy())


_cleanups = _Cleanups()
atexit.register(_cleanups.finish)
start_cleanup = _cleanups.start


async def run(
    pool: ThreadPool, call: Callable[[], T], lane: object = None, *, urgent: bool = False
) -> T:
    """Cancelling drops a call that has not begun. A call that has begun runs to its end."""
    job = pool.submit(call, lane, urgent=urgent)
    try:
        await _future_for(job.ended)
    finally:
        job.cancel()
    return job.result()


async def take(pool: ThreadPool, call: Callable[[], T], give_back: Callable[[T], object]) -> T:
    """Like run(), but if the task is cancelled, the call's result is passed to give_back()."""
    lane = object()
    taken: list[T] = []
    begun = False

    def call_and_keep() -> None:
        nonlocal begun
        begun = True
        taken.append(call())

    try:
        await run(pool, call_and_keep, lane)
    except asyncio.CancelledError:
        undo = start_cleanup(pool, lambda: [give_back(each) for each in taken], lane)
        if begun:
            await finish_cleanup(undo, cancelled=True)
        raise
    return taken[0]


async def finish_cleanup(job: Job[Any] | None, *, cancelled: bool) -> None:
    if job is None:
        return
    await wait_for_latch(job.ended, CANCEL_GRACE if cancelled else math.inf)
    if job.is_done:
        job.result()


async def wait_for_latch(latch: Latch, timeout: float) -> None:
    """Waits until the latch is set, or for `timeout` seconds."""
    await asyncio.wait([_future_for(latch)], timeout=None if timeout == math.inf else timeout)


def _future_for(latch: Latch) -> asyncio.Future[None]:
    loop = asyncio.get_running_loop()
    was_set: asyncio.Future[None] = loop.create_future()

    def wake() -> None:
        if not was_set.done():
            was_set.set_result(None)

    def notify_loop() -> None:
        with suppress(RuntimeError):  # The loop has been closed.
            loop.call_soon_threadsafe(wake)

    latch.when_set(notify_loop)
    return was_set
