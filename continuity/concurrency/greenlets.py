"""Under gevent's patches a thread is a greenlet, and shares the real thread's asyncio loop."""

import _thread
import asyncio
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from typing import Any


def unpatched(module: str, name: str) -> Any:
    if monkey := sys.modules.get("gevent.monkey"):
        return monkey.get_original(module, name)
    return getattr(import_module(module), name)


def start_thread(name: str, work: Callable[[], None]) -> None:
    """Raises RuntimeError only if no thread can be started, so callers may ignore that error."""
    being_handled = sys.exception()
    try:
        threading.Thread(target=_run_without_loop, args=(work,), name=name, daemon=True).start()
    except RuntimeError as error:
        # An interrupt can make start() release a lock twice, and that error hides the interrupt.
        if error.__context__ and error.__context__ is not being_handled:
            raise error.__context__ from None
        raise


class _LoopHider:
    """Gives each of our greenlets a running loop of its own, or none, as a real thread has.

    Django refuses queries where a loop is running.
    """

    def __init__(self, next_tracer: Any) -> None:
        self._next_tracer = next_tracer
        self._hidden: dict[object, asyncio.AbstractEventLoop | None] = {}
        """While the greenlet runs, the other greenlets' loop. Otherwise its own."""

    def swap_loops(self, greenlet: object) -> None:
        own, self._hidden[greenlet] = self._hidden.get(greenlet), asyncio._get_running_loop()
        asyncio._set_running_loop(own)

    def forget(self, greenlet: object) -> None:
        asyncio._set_running_loop(self._hidden.pop(greenlet))

    def __call__(self, event: str, switch: tuple[object, object]) -> None:
        for greenlet in switch:
            if greenlet in self._hidden:
                self.swap_loops(greenlet)
        if self._next_tracer:
            self._next_tracer(event, switch)


_hiders: dict[int, _LoopHider] = {}
"""By the id of the real thread, because greenlet keeps one tracer for each real thread."""


def _run_without_loop(work: Callable[[], None]) -> None:
    if unpatched("_thread", "start_new_thread") is _thread.start_new_thread:
        return work()
    greenlet = import_module("greenlet")
    real_thread = unpatched("_thread", "get_ident")()
    hider = _hiders.get(real_thread)
    # greenlet removes a tracer in which a signal handler has raised.
    if hider is None or greenlet.gettrace() is None:
        hider = _hiders.setdefault(real_thread, _LoopHider(greenlet.gettrace()))
        greenlet.settrace(hider)
    hider.swap_loops(greenlet.getcurrent())
    try:
        return work()
    finally:
        hider.forget(greenlet.getcurrent())
