"""What calls and holds need of a store, whether it runs in this process or behind the API."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

from continuity.concurrency.backend_threads import BackendThreads
from continuity.protocol import validation
from continuity.protocol.operations import Operation, Result
from continuity.waking.waker import Waker

DEFAULT_LOCK_TIMEOUT = 5


class Backend(ABC):
    """The defaults suit a client, which has no transactions and leaves limits to its server."""

    @abstractmethod
    def run(self, operation: Operation[Result]) -> Result:
        """Every call passes through here."""

    @property
    @abstractmethod
    def threads(self) -> BackendThreads: ...

    @property
    @abstractmethod
    def waker(self) -> Waker: ...

    @property
    def is_pinned(self) -> bool:
        return True

    def pinned(self) -> Self:
        """A backend that, in any thread, uses the database that this thread would use now."""
        return self

    def giving_up_after(self, seconds: float) -> Self:
        """A backend for calls that are pointless after that long, which then stops retrying."""
        return self

    def joins_a_transaction(self) -> bool:
        """Whether a write made now could still be rolled back by the caller."""
        return False

    def open_transaction(self) -> Callable[[], bool] | None:
        """If a write would join a transaction, a function that tells whether that is still open."""
        return None

    def check_for_outside_writes(self, identity: str) -> Callable[[], None] | None:
        """Call this before another thread writes for the caller, outside the caller's transaction.

        It raises if such a write cannot work. If only the database can tell, it returns a check
        for the other thread to run.
        """
        return None

    @property
    def lock_timeout(self) -> float:
        return DEFAULT_LOCK_TIMEOUT

    @property
    def max_batch(self) -> int:
        return validation.MAX_NUMBER

    @property
    def max_message_bytes(self) -> int:
        return validation.MAX_NUMBER

    @property
    def max_snapshot_bytes(self) -> int:
        return validation.MAX_NUMBER
