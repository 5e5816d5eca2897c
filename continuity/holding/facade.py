"""What users see of a backend: its calls, hold(), and both of them under `.aio`."""

from continuity.holding.hold import Hold
from continuity.holding.options import HoldOptions
from continuity.protocol import validation
from continuity.protocol.aio import AsyncCalls
from continuity.protocol.backend import Backend
from continuity.protocol.calls import Calls
from continuity.types import Duration, Key


class Facade(Calls):
    """The base of ContinuityStore and ContinuityClient."""

    @property
    def aio(self) -> "AsyncFacade":
        """The same calls as coroutines."""
        return AsyncFacade(self._backend)

    def hold(
        self,
        identity: Key,
        *,
        holder: str | None = None,
        ttl: Duration | None = None,
        wait: Duration = 0,
        max_duration: Duration | None = None,
    ) -> Hold:
        """Own the identity for a block. Raises LeaseHeld if it stays taken for `wait`."""
        return Hold(self._backend, HoldOptions.checked(identity, holder, ttl, wait, max_duration))


class AsyncFacade(AsyncCalls):
    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self.hold = Facade(backend).hold


def checked_facade(backend: object) -> Facade:
    if not isinstance(backend, Facade):
        raise validation.invalid("backend", "must be a ContinuityStore or a ContinuityClient")
    return backend
