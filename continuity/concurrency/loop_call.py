"""As async_to_sync(), but on a long-lived loop, and safe to interrupt.

asgiref would make a loop for each call, and close it. It also takes locks in the caller's thread
that an interrupt can leave held, after which sync_to_async() hangs in every thread.

This module has the private names that we need of asgiref.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import nullcontext, suppress
from contextvars import copy_context
from functools import partial
from traceback import walk_tb
from typing import Any

from asgiref.sync import AsyncToSync, SyncToAsync, _restore_context

from continuity.concurrency.event_loop import EventLoop, shared_loop
from continuity.concurrency.wakeup import Wakeup


def loop_for_caller() -> EventLoop:
    """The shared loop, unless the caller has come from another loop through sync_to_async()."""
    known, shared = vars(SyncToAsync.threadlocal), shared_loop()
    outer = known["main_event_loop"] if known.get("main_event_loop_pid") == os.getpid() else None
    return EventLoop(outer) if outer and outer is not shared.loop and outer.is_running() else shared


def was_raised_in_caller(error: BaseException) -> bool:
    """Whether a coroutine's error comes from sync code that ran in the thread of run_on()."""
    return any(frame.f_code is _SyncCall.run.__code__ for frame, _ in walk_tb(error.__traceback__))


class _SyncCall:
    """Only the loop's thread uses the future, because a future has a lock."""

    def __init__(self, function: Callable[[], Any]) -> None:
        self.future: Future[Any] = Future()
        self._function = function
        self._loop = asyncio.get_running_loop()
        self._is_wanted = True
        self.future.add_done_callback(lambda _: setattr(self, "_is_wanted", False))

    def run(self) -> None:
        if not self._is_wanted:
            return
        try:
            result = self._function()
        except BaseException as error:
            self.answer(self.future.set_exception, error)
        else:
            self.answer(self.future.set_result, result)

    def answer(self, set_outcome: Callable[[Any], None], outcome: object) -> None:
        def settle() -> None:
            with suppress(InvalidStateError):  # The call has been cancelled.
                set_outcome(outcome)

        with suppress(RuntimeError):  # The loop has been closed.
            self._loop.call_soon_threadsafe(settle)


class LoopCall(Executor):
    """One call of a coroutine function. Its sync_to_async() calls run in the caller's thread."""

    # The executor of a nested async_to_sync() reads these once it has ended, and then refuses.
    _work_ready, _broken = nullcontext(), True
    _old_executor: Executor | None = None

    def __init__(self, function: Callable[[], Coroutine[Any, Any, Any]]) -> None:
        self._function = function
        self._caller = threading.get_ident()
        self._calls: list[_SyncCall] = []
        """A call stays until it has been answered, so that give_up() finds an interrupted one."""
        self._wakeup = Wakeup()
        self._outcomes: list[Callable[[], Any]] = []
        """Each returns the result or raises. Only the first outcome counts."""

    def run_on(self, loop: asyncio.AbstractEventLoop) -> Any:
        """If this raises, call give_up()."""
        if asyncio._get_running_loop():
            raise RuntimeError("An async handler cannot be run from an event loop's own thread.")
        before = dict(known := vars(SyncToAsync.threadlocal))
        try:
            loop.call_soon_threadsafe(self._start, known.get("task_context", []))
            while self._calls or not self._outcomes:
                self._wakeup.wait_for(lambda: self._calls or self._outcomes)
                for call in self._calls[:1]:
                    call.run()
                    self._forget(call)
            return self._outcomes[0]()
        finally:
            known.clear()
            known.update(before)

    def give_up(self, result: object) -> None:
        """Makes run_on() return without waiting for the coroutine. Any thread may call this."""
        self._end(lambda: result)
        self._refuse_calls()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        if self._outcomes and self._old_executor:
            return self._old_executor.submit(function, *args, **kwargs)
        if threading.get_ident() == self._caller:
            raise RuntimeError("sync_to_async() would wait for the thread that has called it.")
        self._calls.append(call := _SyncCall(partial(function, *args, **kwargs)))
        self._wakeup.notify()
        if self._outcomes:
            self._refuse_calls()
        return call.future

    def _start(self, cancelled_with_caller: list[asyncio.Task[Any]]) -> None:
        """Runs in the loop's thread, in a copy of the caller's context."""

        def finish(task: asyncio.Task[Any]) -> None:
            cancelled_with_caller.remove(task)
            # Before asgiref 3.9, the caller's context shares this value.
            AsyncToSync.executors.current = self._old_executor
            self._end(task.result)

        if self._outcomes:
            return
        # This shows the caller's asgiref.Local values, such as its language, to this thread.
        _restore_context(copy_context())
        self._old_executor = getattr(AsyncToSync.executors, "current", None)
        AsyncToSync.executors.current = self
        self._task = asyncio.create_task(self._function())
        cancelled_with_caller.append(self._task)
        self._task.add_done_callback(finish)

    def _end(self, outcome: Callable[[], Any]) -> None:
        self._outcomes.append(outcome)
        self._wakeup.notify()

    def _forget(self, call: _SyncCall) -> None:
        with suppress(ValueError):  # Another thread has refused it.
            self._calls.remove(call)

    def _refuse_calls(self) -> None:
        for call in self._calls.copy():
            error = RuntimeError("The thread that ran this task's sync calls has stopped waiting.")
            call.answer(call.future.set_exception, error)
            self._forget(call)
