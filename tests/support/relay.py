"""A loopback relay to the test database, whose connections can fall silent."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from django.db import connection

from tests.support.connecting import connecting_with


class Relay(ThreadingTCPServer):
    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Link)
        self.upstream, self.port = upstream, self.server_address[1]
        self.links, self.ended = [], threading.Event()
        self.new_ones_are_silent = False
        self.falls_silent_after = None
        self.round_trips = 0

    def round_trips_of(self, call):
        """How often any connection sends after a reply. Connecting counts, so connect first."""
        before = self.round_trips
        call()
        return self.round_trips - before

    def silence_open_connections(self):
        for link in self.links:
            link.is_silent = True


class _Link(BaseRequestHandler):
    def handle(self):
        self.is_silent = self.server.new_ones_are_silent
        self.server.links.append(self)
        with suppress(OSError), socket.create_connection(self.server.upstream) as server:
            other_end = {server: self.request, self.request: server}
            for each in other_end:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            last_source = server
            while not self.server.ended.is_set():
                for source in select.select(other_end, [], [], 0.05)[0]:
                    if not (data := source.recv(65536)):
                        return
                    self.server.round_trips += source is self.request and last_source is server
                    last_source = source
                    if not self.is_silent:
                        other_end[source].sendall(data)
                    if source is self.request and data.endswith(
                        self.server.falls_silent_after or ()
                    ):
                        self.is_silent = True


@contextmanager
def through_relay(options=(), **settings):
    given = connection.settings_dict
    port = given["PORT"] or {"postgresql": 5432, "mysql": 3306}[connection.vendor]
    # The relay reads what is sent.
    plain = {"sslmode": "disable"} if connection.vendor == "postgresql" else {}
    with Relay((given["HOST"] or "127.0.0.1", int(port))) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.02,)).start()
        try:
            with connecting_with(
                plain | dict(options), HOST="127.0.0.1", PORT=relay.port, **settings
            ):
                try:
                    yield relay
                finally:
                    relay.ended.set()
        finally:
            relay.shutdown()
