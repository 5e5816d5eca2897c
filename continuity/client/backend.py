"""The backend that sends each operation to a server."""

from dataclasses import replace
from typing import Self

from continuity.client import handlers
from continuity.client.transport import Transport
from continuity.concurrency.backend_threads import BackendThreads
from continuity.protocol.backend import Backend
from continuity.protocol.operations import Operation, Result


class HttpBackend(Backend):
    def __init__(self, transport: Transport, threads: BackendThreads) -> None:
        self._transport = transport
        self._threads = threads

    def run(self, operation: Operation[Result]) -> Result:
        result: Result = handlers.send(operation, self._transport)
        return result

    @property
    def threads(self) -> BackendThreads:
        return self._threads

    def giving_up_after(self, seconds: float) -> Self:
        return type(self)(replace(self._transport, patience=seconds), self._threads)
