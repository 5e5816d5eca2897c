"""Runs things at the same moment, in threads or processes, and carries their failures back."""

import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager

from django.db import connection, connections

from devtools.processes import LONGEST_WAIT as LONGEST_WAIT
from devtools.processes import eventually as eventually

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.support.django_ready"])


def background_threads():
    """Python also lists for ever a thread whose start() was interrupted, and that never ran."""
    ours = (each for each in threading.enumerate() if each.name.startswith("continuity"))
    return [each for each in ours if each.is_alive()]


def _then_disconnect(function, *args):
    try:
        return function(*args)
    finally:
        connections.close_all()


@contextmanager
def in_background(function):
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(_then_disconnect, function)
        yield future
        future.result(LONGEST_WAIT)


def in_threads(count, function):
    """Calls function(number) in each thread."""
    barrier = threading.Barrier(count)

    def run(number):
        barrier.wait(LONGEST_WAIT)
        return _then_disconnect(function, number)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


_barrier = None


def _enter_process(database, barrier):
    global _barrier
    _barrier = barrier
    connection.settings_dict.update(database)
    connection.ensure_connection()


def together():
    """Waits for the other processes of the same in_processes() call."""
    _barrier.wait(LONGEST_WAIT)


def _run_in_process(function, number):
    try:
        together()
        return function(number)
    except BaseException:
        _barrier.abort()
        raise


def in_processes(count, function, **database):
    """Calls function(number) in each process. Keywords override the connection's settings."""
    entry = ({**connection.settings_dict, **database}, _context.Barrier(count))
    with ProcessPoolExecutor(count, _context, _enter_process, entry) as pool:
        futures = [pool.submit(_run_in_process, function, number) for number in range(count)]
    # The failure that broke the barrier says more than those that found it broken.
    for future in futures:
        if not isinstance(future.exception(), threading.BrokenBarrierError):
            future.result()
    return [future.result() for future in futures]


def _steered(function, database, pipe):
    _enter_process(database, None)
    function(pipe)


@contextmanager
def other_process(function):
    """Runs function(pipe) in a process that the block may signal. Yields its pid and the pipe."""
    ours, theirs = _context.Pipe()
    process = _context.Process(target=_steered, args=(function, connection.settings_dict, theirs))
    process.start()
    theirs.close()
    try:
        yield process.pid, ours
    finally:
        process.kill()
        process.join()
        ours.close()
