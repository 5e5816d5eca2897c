"""The event loop that all of a process's async turns share, for as long as the process lives.

Async clients, locks and semaphores are bound to the loop that first used them, so the loop is never
closed. It times its callbacks, so that it knows which task has blocked it, and for how long.
"""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context, ContextVar
from typing import Any

from continuity.concurrency.greenlets import start_thread
from continuity.concurrency.keeper import WORKER_IDLE_SECONDS, ConnectionKeeper
from continuity.concurrency.logs import logger
from continuity.concurrency.per_process import PerProcess
from continuity.concurrency.thread_pool import ThreadPool

# In seconds. A callback that takes longer has blocked the loop.
BLOCKING_AFTER = 0.02
# Of the default executor, including threads that hang.
MOST_THREADS = 256


class Account:
    """How long a task, with the tasks and callbacks that it starts, has blocked the loop."""

    blocked_for = 0.0

    def cancel(self, reason: str) -> None:
        """Cancels the task. Any thread may call this."""


account: ContextVar[Account] = ContextVar("continuity_account")
_NOBODY = Account()


class EventLoop:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        """Until start(), this only wraps a loop, which then never counts as blocked."""
        self.loop = loop
        self.is_stuck = False
        self.workers: set[object] = set()
        self.state: tuple[float, Account | None, float] = 0.0, None, 0.0
        """The seconds for which past callbacks have blocked the loop, whose callback is running,
        and since when. Other threads read all three at once."""

    def start(self) -> None:
        self.loop.set_default_executor(_Executor(self.workers))
        for name in ("call_soon", "call_soon_threadsafe"):
            setattr(self.loop, name, self._timing(getattr(self.loop, name)))
        call_at = self.loop.call_at
        self.loop.call_at = lambda when, callback, *args, context=None: call_at(  # type: ignore[method-assign]
            when, self._run, callback, *args, context=context
        )
        start_thread("inbox-event-loop", self._serve)

    def _timing(self, call_soon: Callable[..., Any]) -> Callable[..., Any]:
        def timed(callback: Callable[..., Any], *args: Any, context: Context | None = None) -> Any:
            return call_soon(self._run, callback, *args, context=context)

        return timed

    def _serve(self) -> None:
        asyncio.set_event_loop(self.loop)
        while not self.loop.is_closed():
            # A handler may stop the loop, and so does sys.exit() in a protocol's callback.
            with suppress(SystemExit, KeyboardInterrupt):
                self.loop.run_forever()

    def _run(self, callback: Callable[..., Any], *args: Any) -> None:
        self.state = self.state[0], account.get(_NOBODY), time.monotonic()
        try:
            callback(*args)
        except (SystemExit, KeyboardInterrupt) as error:
            # A task keeps the exception for whoever awaits it. A plain callback has nobody to tell.
            if not isinstance(getattr(callback, "__self__", None), asyncio.Task):
                logger.error("A callback on the event loop tried to exit.", exc_info=error)
                account.get(_NOBODY).cancel(f"A callback raised {error!r}.")
        finally:
            self.charge(None)

    def charge(self, next_owner: Account | None) -> None:
        """Charges the running callback's time so far, and the rest to `next_owner`."""
        (blocked_for, owner, since), now = self.state, time.monotonic()
        if owner:
            took = now - since if now - since > BLOCKING_AFTER else 0
            self.state = blocked_for + took, next_owner, now
            owner.blocked_for += took


class _Executor(ThreadPoolExecutor, ConnectionKeeper):
    """asyncio's own has a few threads. Hung tools would use them up, and stall DNS lookups."""

    def __init__(self, workers: set[object]) -> None:
        super().__init__()
        self._workers = workers
        size = min(32, (os.cpu_count() or 1) + 4)
        self._pool = ThreadPool(size, "continuity-executor", self, max_size=MOST_THREADS)

    def may_stay_idle(self, idle_since: float) -> bool:
        """A sync tool's steps use its thread's connection."""
        return bool(self._workers) and time.monotonic() < idle_since + WORKER_IDLE_SECONDS

    def submit(self, call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        future: Future[Any] = Future()
        # As in any executor, the call does not see its caller's context.
        Context().run(self._pool.submit, run)
        return future


class _Shared(PerProcess):
    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._current: EventLoop | None = None

    def _leave_parent(self) -> None:
        _inherited.append(self._current)
        super()._leave_parent()

    def get(self) -> EventLoop:
        with self._lock:
            if self._current is None or self._current.is_stuck:
                (started := EventLoop(asyncio.new_event_loop())).start()
                self._current = started
            return self._current


# A child keeps its parent's loop here. Garbage collection would unregister the parent's sockets.
_inherited: list[object] = []
shared_loop = _Shared().get
