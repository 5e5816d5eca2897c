"""Awaiting blocking calls, and cleaning up after a task that is cancelled meanwhile."""

import asyncio
import atexit
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, TypeVar

from continuity.forks import PerProcess
from continuity.pool import Pool

T = TypeVar("T")

# How long a cancelled task waits for its release, and an exiting process for the next to end.
CANCEL_GRACE = 1
EXIT_GRACE = 5


class _Cleanups(PerProcess):
    def _start_afresh(self) -> None:
        self._pending: set[Future[Any]] = set()

    def start(self, pool: Pool, call: Callable[[], object], lane: object) -> Future[Any]:
        future = pool.submit(call, lane, urgent=True)
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        return future

    def finish(self) -> None:
        while wait(self._pending.copy(), EXIT_GRACE, FIRST_COMPLETED).done:
            pass


_cleanups = _Cleanups()
atexit.register(_cleanups.finish)


async def run(pool: Pool, call: Callable[[], T], lane: object = None) -> T:
    """Cancelling drops a call that has not begun. One that has runs to its end."""
    return await asyncio.wrap_future(pool.submit(call, lane))


async def take(pool: Pool, call: Callable[[], T], give_back: Callable[[T], object]) -> T:
    """Like run(), but what the call took for a cancelled task is given back."""
    lane = object()
    taking = pool.submit(call, lane)

    def undo() -> None:
        if taking.exception() is None:
            give_back(taking.result())

    try:
        return await asyncio.wrap_future(taking)
    except asyncio.CancelledError:
        if not taking.cancel():
            await clean_up(pool, undo, cancelled=True, lane=lane)
        raise


async def clean_up(
    pool: Pool, call: Callable[[], object], *, cancelled: bool, lane: object = None
) -> None:
    """The call runs even if this task is cancelled, again or for the first time."""
    done = asyncio.wrap_future(_cleanups.start(pool, call, lane))
    await asyncio.wait([done], timeout=CANCEL_GRACE if cancelled else None)
    if done.done():
        done.result()
