"""drain(): runs the turns that are due, one at a time, in the caller's thread."""

import asyncio
import sys
import threading
import time
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from traceback import walk_tb
from typing import Any

from asgiref.sync import sync_to_async

from continuity.concurrency import awaiting
from continuity.concurrency.loop_call import LoopCall, loop_for_caller, was_raised_in_caller
from continuity.concurrency.timed_task import LoopStuck
from continuity.inbox.claimer import Claimer
from continuity.inbox.effects import Offload
from continuity.inbox.execution import Execution

# In seconds. The pauses between claims while work is locked, usually by another short claim.
PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
# Listening for stops takes a connection, which a drain of a few short turns can do without.
LISTEN_AFTER = 0.02
# How long to wait for the end of a stopped turn, which another thread stores.
LONGEST_END = 10


def drain(claimer: Claimer) -> int:
    turns, pauses = 0, iter(PAUSES)
    while True:
        if claimer.is_sweep_due:
            claimer.sweep()
        claimed = claimer.claim(1)
        for execution in claimer.executions(claimed):
            _run(execution)
            turns, pauses = turns + 1, iter(PAUSES)
        if claimed.turns or claimed.retry_now:
            continue
        if not claimed.skipped_locked or (pause := next(pauses, None)) is None:
            return turns
        time.sleep(pause)


def _run(execution: Execution) -> None:
    try:
        try:
            run = _run_async if execution.handler.is_async else _run_sync
            offload = partial(_offload, execution, threading.get_ident())
            # In a copy of the context, so that no interrupt leaves the hold lent to the caller.
            error = copy_context().run(run, execution, offload)
            is_for_the_caller = error and _is_meant_for_the_caller(error)
            if is_for_the_caller and isinstance(error, KeyboardInterrupt):
                execution.hand_back()
            else:
                execution.end(error).wait(LONGEST_END)
            if error and is_for_the_caller:
                raise error
        finally:
            execution.stop_renewing()
    finally:
        # Once more, in case an interrupt cut the first call short.
        execution.stop_renewing()


def _run_sync(execution: Execution, offload: Offload) -> BaseException | None:
    execution.keep_lease(execution.handler.max_duration)
    return execution.run(offload)


def _run_async(execution: Execution, offload: Offload) -> BaseException | None:
    def on_stuck(error: LoopStuck, is_blocker: bool) -> None:
        # A turn that ends with no error and no commit is handed back.
        call.give_up(error if is_blocker else None)

    task = execution.timed_task(loop_for_caller(), on_stuck)
    call = LoopCall(partial(execution.arun, offload, task))
    try:
        try:
            task.watch()
            error: BaseException | None = call.run_on(task.loop.loop)
        finally:
            task.forget()
    except BaseException as interrupt:
        call.give_up(None)
        task.abandon("drain() was interrupted.")
        # run_on() refuses to wait in a thread whose own loop is running.
        if isinstance(interrupt, KeyboardInterrupt) or asyncio._get_running_loop():
            execution.hand_back()
        else:
            execution.end(interrupt)
        raise
    return error


async def _offload(execution: Execution, caller: int, call: Callable[[], Any]) -> Any:
    """Runs the call in the caller's thread, whose connection alone sees a TestCase's rows."""
    if threading.get_ident() == caller:
        # A sync handler runs a loop there. asgiref's own thread would never close its connection.
        return await awaiting.run(execution.threads.calls, call, lane=execution)
    return await sync_to_async(call)()


def _is_meant_for_the_caller(error: BaseException) -> bool:
    if isinstance(error, SystemExit | KeyboardInterrupt):
        # A signal's handler raises these in the caller's thread. Elsewhere they come from a tool.
        codes = {frame.f_code for frame, _ in walk_tb(error.__traceback__)}
        return Execution.arun.__code__ not in codes or was_raised_in_caller(error)
    # Celery's soft time limit is an ordinary Exception.
    time_limit = getattr(sys.modules.get("billiard.exceptions"), "SoftTimeLimitExceeded", ())
    is_ordinary = isinstance(error, Exception | asyncio.CancelledError)
    return isinstance(error, time_limit) or not is_ordinary
