"""Counts a process's round trips to PostgreSQL at the wire, over all of its connections."""

import select
import socket
import statistics
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from socketserver import BaseRequestHandler, ThreadingTCPServer

import psycopg

from benchmarks.harness.timing import expect
from benchmarks.speed.inbox import fresh_process
from benchmarks.speed.inbox.queues import Queue
from benchmarks.speed.inbox.traffic import Traffic, Workload
from devtools.postgresql import PostgreSQL

# In seconds. What follows a commit counts too, such as the worker's next claim and poll. The time
# is shorter than the pause between an idle worker's polls, which no message causes.
AFTERMATH = 0.1


def for_a_message(
    server: PostgreSQL, workload: Workload, kind: type[Queue], pauses: Sequence[float]
) -> dict[float, float]:
    """Sends a message after each of the pauses. Returns the median for each length of pause."""
    expect(min(pauses) > AFTERMATH, "A round trip would count for two messages.")
    with _counting(server) as (url, trips):
        windows = fresh_process.run(partial(_send_after, pauses, workload, kind), url)
    counts: dict[float, list[int]] = {pause: [] for pause in pauses}
    for pause, (began, committed) in zip(pauses, windows, strict=True):
        counts[pause].append(sum(began <= at <= committed + AFTERMATH for at in trips))
    return {pause: statistics.median(each) for pause, each in counts.items()}


def _send_after(
    pauses: Sequence[float], workload: Workload, kind: type[Queue]
) -> list[tuple[float, float]]:
    """time.monotonic() is the same clock in the proxy's process."""
    traffic, windows = Traffic(kind, workload), []
    for pause in pauses:
        time.sleep(pause)
        windows.append(traffic.one())
    time.sleep(AFTERMATH)
    traffic.check()
    return windows


@contextmanager
def _counting(server: PostgreSQL) -> Iterator[tuple[str, list[float]]]:
    """Yields the URL of a proxy on loopback, and the times of the round trips through it."""
    trips: list[float] = []

    class Handler(BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection(("127.0.0.1", server.port)) as upstream:
                _relay(self.request, upstream, trips)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        url = server.url.replace(f":{server.port}/", f":{proxy.server_address[1]}/")
        threading.Thread(target=proxy.serve_forever).start()
        try:
            with psycopg.connect(url, autocommit=True) as connection:
                trips.clear()
                for sql in ("SELECT 1", "SELECT 1; SELECT 2", "SELECT repeat('x', 1000000)"):
                    connection.execute(sql)
                expect(len(trips) == 3, "The proxy miscounts.")
            yield url, trips
        finally:
            proxy.shutdown()


def _relay(client: socket.socket, server: socket.socket, trips: list[float]) -> None:
    """A round trip is the server's first bytes after the client's. So a notification is none."""
    for each in (client, server):
        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    is_asked = False
    with suppress(ConnectionError):
        while True:
            source = select.select([server, client], [], [])[0][0]
            if not (data := source.recv(1 << 16)):
                return
            if source is server and is_asked:
                trips.append(time.monotonic())
            is_asked = source is client
            (server if is_asked else client).sendall(data)
