"""Ends the process on time. Python would wait for every thread of every executor, hung or not."""

import atexit
import logging
import math
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from continuity.concurrency.greenlets import start_thread
from continuity.concurrency.latch import Latch
from continuity.concurrency.logs import logger

# In seconds. How long an exiting process waits for its threads, its atexit hooks and its logs.
THREADS_GRACE, HOOKS_GRACE, FLUSH_GRACE = 1, 5, 1


@contextmanager
def exiting_on_time() -> Iterator[None]:
    """Put this around the last thing that a program does, which decides its exit status."""
    status = 1
    try:
        yield
        status = 0
    except SystemExit as error:
        status = error.code if isinstance(error.code, int) else int(error.code is not None)
        raise
    finally:
        _Exit(status).start()


class _Exit:
    """Each stage has a thread, because any stage may hang. Usually Python exits before them."""

    def __init__(self, status: int) -> None:
        self._status = status
        self._has_begun = Latch()
        self._hooks_runner: dict[str, int] = {}

    def start(self) -> None:
        # Of each kind, the hook that was registered last runs first.
        threading._register_atexit(self._has_begun.set)  # type: ignore[attr-defined]
        atexit.register(self._before_hooks)
        # Now, because an interpreter that is shutting down starts no thread.
        for stage in (self._skip_threads, self._skip_hooks, self._skip_flush):
            start_thread("continuity-exit", stage)

    def _wait(self, seconds: float) -> None:
        self._has_begun.wait(math.inf)
        time.sleep(seconds)

    def _may_run_hooks(self) -> bool:
        """True in the first thread that asks."""
        return self._hooks_runner.setdefault("id", threading.get_ident()) == threading.get_ident()

    def _before_hooks(self) -> None:
        if not self._may_run_hooks():
            # The threads have ended late. The thread that is running the hooks ends the process.
            time.sleep(HOOKS_GRACE + FLUSH_GRACE)

    def _skip_threads(self) -> None:
        self._wait(THREADS_GRACE)
        if self._may_run_hooks():
            others = set(threading.enumerate()) - {threading.main_thread()}
            names = ", ".join(sorted(each.name for each in others if not each.daemon))
            logger.warning("The process exits without waiting for these threads: %s", names)
            atexit._run_exitfuncs()
            self._flush_and_exit()

    def _skip_hooks(self) -> None:
        self._wait(THREADS_GRACE + HOOKS_GRACE)
        logger.warning("The process exits without waiting for its atexit hooks.")
        self._flush_and_exit()

    def _skip_flush(self) -> None:
        self._wait(THREADS_GRACE + HOOKS_GRACE + FLUSH_GRACE)
        os._exit(self._status)

    def _flush_and_exit(self) -> None:
        with suppress(Exception):
            logging.shutdown()
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
        os._exit(self._status)
