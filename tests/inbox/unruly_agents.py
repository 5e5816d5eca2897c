"""Handlers that misbehave, for worker processes. They note what they do in the directory NOTES."""

import asyncio
import atexit
import logging
import logging.handlers
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from asgiref.sync import sync_to_async

from continuity.concurrency import exiting, timed_task
from tests.inbox.agents import inbox

NOTES = Path(os.environ["NOTES"])
own_executor = ThreadPoolExecutor()

# This handler writes nothing until it is flushed.
buffered = logging.handlers.MemoryHandler(10_000, 100, logging.FileHandler(NOTES / "buffered"))
logging.getLogger("continuity").addHandler(buffered)
atexit.register(lambda: (NOTES / "atexit").touch())


def hang(name):
    (NOTES / name).touch()
    time.sleep(600)


async def hang_in_a_thread(turn):
    name = turn.identity.partition(":")[2]
    if name == "asgiref":
        await sync_to_async(hang)(name)
    executor = own_executor if name == "own" else None
    await asyncio.get_running_loop().run_in_executor(executor, hang, name)


inbox.handler("hang:")(hang_in_a_thread)
inbox.handler("overdue:", max_duration=0.2)(hang_in_a_thread)


@inbox.handler("block", max_duration=0.2)
async def block_the_loop(turn):
    timed_task.STUCK_IF_OVERDUE = 0.5
    hang("block")


@inbox.handler("hook")
def register_a_hook_that_hangs(turn):
    exiting.HOOKS_GRACE = 0.2
    atexit.register(hang, "hook")


@inbox.handler("signal")
def signal_another_thread(turn):
    """The kernel may choose any thread for a signal, and only that thread's wait is interrupted."""
    threading.Timer(0.5, signal.raise_signal, [signal.SIGTERM]).start()


@inbox.handler("pool")
def leave_a_pool(turn):
    with (
        suppress(multiprocessing.TimeoutError),
        multiprocessing.get_context("fork").Pool(1) as pool,
    ):
        pool.apply_async(time.sleep, [600]).get(0.2)
    return b"left"


@inbox.handler("fork")
def signal_children_at_once(turn):
    statuses = set()
    for _ in range(10):
        if not (child := os.fork()):
            time.sleep(1)
            os._exit(0)
        os.kill(child, signal.SIGTERM)
        statuses.add(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    return repr((statuses, signal.pthread_sigmask(signal.SIG_BLOCK, []))).encode()
