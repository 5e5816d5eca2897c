"""drain(): runs the turns that are due, one at a time, in the caller's thread."""

import sys
import threading
import time
from asyncio import CancelledError
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async

from continuity.concurrency import awaiting
from continuity.inbox.claimer import Claimer
from continuity.inbox.execution import Execution

# In seconds. The pauses between claims while work is locked, usually by another short claim.
PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)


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
            execution.keep_lease(execution.handler.max_duration)
            run = async_to_sync(execution.arun) if execution.handler.is_async else execution.run
            # In a copy of the context, so that no interrupt leaves the hold lent to the caller.
            error = copy_context().run(run, partial(_offload, execution, threading.get_ident()))
            if isinstance(error, KeyboardInterrupt):
                execution.hand_back()
            else:
                execution.end(error)
            if error and _is_meant_for_the_caller(error):
                raise error
        finally:
            execution.stop_renewing()
    finally:
        # Once more, in case an interrupt cut the first call short.
        execution.stop_renewing()


async def _offload(execution: Execution, caller: int, call: Callable[[], Any]) -> Any:
    """Runs the call in the caller's thread, whose connection alone sees a TestCase's rows."""
    if threading.get_ident() == caller:
        # A sync handler runs a loop there. asgiref's own thread would never close its connection.
        return await awaiting.run(execution.threads.calls, call, lane=execution)
    return await sync_to_async(call)()


def _is_meant_for_the_caller(error: BaseException) -> bool:
    # Celery's soft time limit is an ordinary Exception.
    time_limit = getattr(sys.modules.get("billiard.exceptions"), "SoftTimeLimitExceeded", ())
    return isinstance(error, time_limit) or not isinstance(error, Exception | CancelledError)
