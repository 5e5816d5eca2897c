"""Hooks with which our threads manage their database connections. A client needs no hooks."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

IDLE_SECONDS = 2
# With CONN_MAX_AGE=0, how long idle threads keep their connections while a worker runs.
WORKER_IDLE_SECONDS = 60


class ConnectionKeeper:
    def may_stay_idle(self, idle_since: float) -> bool:
        """Whether an idle thread should stay, to keep its connection. Asked every IDLE_SECONDS."""
        return False

    def run_call(self, call: Callable[[], T]) -> T:
        return call()

    def add_worker(self, worker: object) -> None:
        """Until remove_worker(), idle threads stay for WORKER_IDLE_SECONDS."""

    def remove_worker(self, worker: object) -> None: ...

    def watch_use(self) -> None:
        """Begins to note whether the project's own code uses this thread's connection."""

    def keep_for_next_turn(self, connection: Any) -> bool:
        """Whether the connection stays open despite CONN_MAX_AGE=0, as only the store used it."""
        return False

    def run_renewal(self, call: Callable[[], T]) -> T:
        return call()

    def connect_for_renewal(self) -> None:
        """Until disconnect_renewal(), run_renewal() finds a connection that is already open."""

    def disconnect_renewal(self) -> None: ...
