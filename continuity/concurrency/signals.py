"""Signal handlers that a forked child does not inherit."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from continuity.concurrency.per_process import on_fork

# For each signal that is being handled: our handler, and the handler that it replaced.
_handlers: dict[int, tuple[Any, Any]] = {}
_forking_thread = threading.local()


@contextmanager
def handling(numbers: Iterable[int], handler: Callable[..., None]) -> Iterator[None]:
    """Does nothing outside the main thread, where Python allows no handlers."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    try:
        for number in numbers:
            # None stands for a handler that was not set from Python.
            _handlers[number] = handler, signal.getsignal(number) or signal.SIG_DFL
            signal.signal(number, handler)
        yield
    finally:
        _restore_handlers()


def _restore_handlers() -> None:
    for number, (ours, replaced) in _handlers.items():
        if signal.getsignal(number) is ours:
            signal.signal(number, replaced)
    _handlers.clear()


def _block() -> None:
    """A signal that reached the child before its handlers were restored would be lost."""
    if _handlers:
        _forking_thread.mask = signal.pthread_sigmask(signal.SIG_BLOCK, list(_handlers))


def _unblock() -> None:
    if (mask := vars(_forking_thread).pop("mask", None)) is not None:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _enter_child() -> None:
    try:
        _restore_handlers()
    finally:
        _unblock()


on_fork(before=_block, after_in_parent=_unblock, after_in_child=_enter_child)
