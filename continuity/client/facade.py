from collections.abc import Mapping
from os import PathLike
from typing import Self

from continuity.client.backend import HttpBackend
from continuity.client.connections import Connections
from continuity.client.transport import Transport
from continuity.concurrency.backend_threads import BackendThreads
from continuity.concurrency.keeper import ConnectionKeeper
from continuity.holding.facade import Facade
from continuity.protocol import validation
from continuity.types import Duration

ASYNC_THREADS = 6


class ContinuityClient(Facade):
    """The store at `url`, where continuity.urls is mounted. Threads and tasks may share one."""

    def __init__(
        self,
        url: str,
        api_token: str | None = None,
        *,
        connect_timeout: Duration = 5,
        read_timeout: Duration = 30,
        retries: int = 7,
        ca_file: str | PathLike[str] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._connections = Connections(url, api_token, headers or {}, ca_file)
        transport = Transport(
            self._connections,
            validation.timeout(connect_timeout, "connect_timeout"),
            validation.timeout(read_timeout, "read_timeout"),
            validation.number(retries, "retries"),
        )
        super().__init__(HttpBackend(transport, BackendThreads(ASYNC_THREADS, ConnectionKeeper())))

    def __repr__(self) -> str:
        return f"ContinuityClient({self._connections.url.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections, and keep none open from now on."""
        self._connections.close()
