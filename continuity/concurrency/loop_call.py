"""async_to_sync() on a long-lived loop. It would otherwise make a loop for each call, and close it.

This module has the private names that we need of asgiref for that.
"""

import asyncio
import os
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from traceback import walk_tb
from typing import Any

from asgiref import current_thread_executor
from asgiref.sync import AsyncToSync, SyncToAsync

from continuity.concurrency.event_loop import EventLoop, shared_loop
from continuity.concurrency.latch import Latch


def loop_for_caller() -> EventLoop:
    """The shared loop, unless the caller has come from another loop through sync_to_async()."""
    known, shared = vars(SyncToAsync.threadlocal), shared_loop()
    outer = known["main_event_loop"] if known.get("main_event_loop_pid") == os.getpid() else None
    return EventLoop(outer) if outer and outer is not shared.loop and outer.is_running() else shared


def was_raised_in_caller(error: BaseException) -> bool:
    """Whether a coroutine's error comes from sync code that ran in the thread of run_on()."""
    frames = walk_tb(error.__traceback__)
    return any(frame.f_globals is vars(current_thread_executor) for frame, _ in frames)


class LoopCall(AsyncToSync[[], Any]):
    """One call of a coroutine function. Its sync_to_async() calls run in the caller's thread."""

    def __init__(self, function: Callable[[], Coroutine[Any, Any, Any]]) -> None:
        super().__init__(function)
        self._given_up = Latch()
        self._result: object = None

    def run_on(self, loop: asyncio.AbstractEventLoop) -> Any:
        before = dict(known := vars(SyncToAsync.threadlocal))
        try:
            known.update(main_event_loop=loop, main_event_loop_pid=os.getpid())
            return self()
        finally:
            known.clear()
            known.update(before)

    def give_up(self, result: object) -> None:
        """Makes run_on() return without waiting for the coroutine. Any thread may call this."""
        self._result = result
        self._given_up.set()

    def main_wrap(self, call_result: Future[Any], *args: Any) -> Any:
        def release_caller() -> None:
            with suppress(InvalidStateError):  # The call has ended.
                call_result.set_result(self._result)

        async def run(wrap: Callable[..., Coroutine[Any, Any, None]]) -> None:
            with suppress(InvalidStateError):  # The caller has given up.
                await wrap(call_result, *args)

        self._given_up.when_set(release_caller)
        return run(super().main_wrap)
