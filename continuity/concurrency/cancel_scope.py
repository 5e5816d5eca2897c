import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from continuity.concurrency.latch import Latch


@asynccontextmanager
async def until_set(latch: Latch) -> AsyncIterator[None]:
    """Cancels the block once the latch is set, and goes on after it. Other cancellations pass."""

    def cancel() -> None:
        if is_open and not scope.expired():
            scope.reschedule(loop.time())

    def cancel_from_any_thread() -> None:
        with suppress(RuntimeError):  # The loop has been closed.
            loop.call_soon_threadsafe(cancel)

    loop, is_open, was_cancelled = asyncio.get_running_loop(), True, False
    try:
        async with asyncio.timeout(0 if latch.is_set else None) as scope:
            try:
                latch.when_set(cancel_from_any_thread)
                yield
            except asyncio.CancelledError:
                was_cancelled = True
                raise
            finally:
                is_open = False
                latch.remove_listener(cancel_from_any_thread)
    except TimeoutError:
        if not was_cancelled:
            raise
