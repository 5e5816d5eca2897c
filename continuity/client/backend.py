"""The backend that sends each operation to a server."""

from dataclasses import replace
from functools import partial
from typing import Self

from continuity.client import handlers, messages  # noqa: F401
from continuity.client.poller import HttpPoller
from continuity.client.transport import Transport
from continuity.concurrency.backend_threads import BackendThreads
from continuity.protocol import tracing
from continuity.protocol.backend import Backend
from continuity.protocol.operations import Operation, Result
from continuity.waking.waker import Waker


class HttpBackend(Backend):
    def __init__(
        self, transport: Transport, threads: BackendThreads, waker: Waker | None = None
    ) -> None:
        self._transport = transport
        self._threads = threads
        self._waker = waker or _new_waker(transport)

    def run(self, operation: Operation[Result]) -> Result:
        with tracing.call(operation, is_remote=True):
            result: Result = handlers.send(operation, self._transport)
        return result

    @property
    def threads(self) -> BackendThreads:
        return self._threads

    @property
    def waker(self) -> Waker:
        return self._waker

    def giving_up_after(self, seconds: float) -> Self:
        return type(self)(
            replace(self._transport, give_up_after=seconds), self._threads, self._waker
        )


def _new_waker(transport: Transport) -> Waker:
    # Polls are not retried, because their waiters would hear nothing during the backoff.
    send = partial(handlers.send, transport=replace(transport, retries=0))
    return Waker(partial(HttpPoller, send))
