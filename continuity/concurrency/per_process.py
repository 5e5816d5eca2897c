"""A forked child has its parent's memory and sockets, but none of its other threads."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakSet


class PerProcess(ABC):
    """State that a child must not inherit, such as work in progress and the locks around it."""

    def __init__(self) -> None:
        self._start_afresh()
        _instances.add(self)

    @abstractmethod
    def _start_afresh(self) -> None: ...

    def _leave_parent(self) -> None:
        self._start_afresh()


_instances: WeakSet[PerProcess] = WeakSet()


def _enter_child() -> None:
    for instance in list(_instances):
        instance._leave_parent()


def let_go_of(socket: Any) -> None:
    """Points a child's inherited socket at the null device, so the parent's connection survives."""
    # A closed connection has no descriptor, and each library has its own error for that.
    with suppress(Exception), open(os.devnull, "r+b") as nowhere:
        os.dup2(nowhere.fileno(), socket.fileno(), inheritable=False)


def on_fork(**hooks: Callable[[], object]) -> None:
    # Windows cannot fork.
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**hooks)


on_fork(after_in_child=_enter_child)
