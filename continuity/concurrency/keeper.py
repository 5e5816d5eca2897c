"""Hooks with which our threads manage their database connections. A client needs no hooks."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

IDLE_SECONDS = 2


class ConnectionKeeper:
    def may_stay_idle(self, idle_since: float) -> bool:
        """Whether an idle thread should stay, to keep its connection. Asked every IDLE_SECONDS."""
        return False

    def run_call(self, call: Callable[[], T]) -> T:
        return call()

    def run_renewal(self, call: Callable[[], T]) -> T:
        return call()

    def connect_for_renewal(self) -> None:
        """Until disconnect_renewal(), run_renewal() finds a connection that is already open."""

    def disconnect_renewal(self) -> None: ...
