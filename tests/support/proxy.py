"""A loopback HTTP proxy that drops, delays and cuts requests and replies.

A fault is a function of (proxy, request) that returns the bytes to answer with. Anything short of
a whole reply is followed by hanging up.
"""

import re
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from socketserver import StreamRequestHandler, ThreadingTCPServer

from tests.support.concurrency import LONGEST_WAIT


@dataclass(frozen=True)
class Request:
    head: bytes
    body: bytes

    @property
    def line(self):
        return self.head.partition(b"\r\n")[0].decode()


class Partial(bytes):
    """After these bytes, the proxy hangs up."""


class Proxy(ThreadingTCPServer):
    def __init__(self, upstream_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port = self.server_address[1]
        self.requests, self.connections = [], []
        self.ended = threading.Event()
        self._upstream = ("127.0.0.1", upstream_port)
        self._rules = []
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()
        return self

    def __exit__(self, *exc_info):
        self.ended.set()
        self.shutdown()
        self.close_connections()
        self.server_close()

    def on(self, pattern, faults):
        """Each request whose first line matches gets the next of these faults, while they last."""
        self._rules.append((pattern, iter(faults)))

    def count(self, pattern):
        return sum(bool(re.search(pattern, request.line)) for request in self.requests)

    def close_connections(self):
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def fault_for(self, request):
        with self._lock:
            self.requests.append(request)
            matching = (
                faults for pattern, faults in self._rules if re.search(pattern, request.line)
            )
            return next((fault for faults in matching for fault in faults), forward)

    def ask_upstream(self, request, whole=True):
        with socket.create_connection(self._upstream, LONGEST_WAIT) as upstream:
            upstream.sendall(request.head[:-2] + b"Connection: close\r\n\r\n" + request.body)
            if not whole:
                upstream.shutdown(socket.SHUT_WR)
            with upstream.makefile("rb") as reply:
                return re.sub(rb"(?i)connection: close\r\n", b"", reply.read(), count=1)


class _Handler(StreamRequestHandler):
    def handle(self):
        self.server.connections.append(self.connection)
        with suppress(ConnectionError):
            while request := self._read_request():
                reply = self.server.fault_for(request)(self.server, request)
                self.wfile.write(reply)
                if isinstance(reply, Partial):
                    return

    def _read_request(self):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            if not (line := self.rfile.readline()):
                return None
            head += line
        length = re.search(rb"(?i)content-length: (\d+)", head)
        return Request(head, self.rfile.read(int(length[1])) if length else b"")


def forward(proxy, request):
    return proxy.ask_upstream(request)


def drop_request(proxy, request):
    return Partial()


def drop_reply(proxy, request):
    forward(proxy, request)
    return Partial()


def cut_request(proxy, request):
    proxy.ask_upstream(Request(request.head, request.body[:-1]), whole=False)
    return Partial()


def cut_reply(proxy, request):
    head, gap, body = forward(proxy, request).partition(b"\r\n\r\n")
    return Partial(head + gap + body[:-1] if body else head[: len("HTTP/1.1 2")])


def hang(proxy, request):
    proxy.ended.wait(LONGEST_WAIT)
    return Partial()


def delay_reply(seconds):
    def fault(proxy, request):
        reply = forward(proxy, request)
        proxy.ended.wait(seconds)
        return reply

    return fault


def alter_request(change):
    return lambda proxy, request: forward(proxy, change(request))


def alter_reply(change):
    return lambda proxy, request: change(forward(proxy, request))


def then(fault, action):
    """Calls action() after the fault, before the client hears of it."""

    def both(proxy, request):
        reply = fault(proxy, request)
        action()
        return reply

    return both


def answer(status, body=b"<html>Not the store</html>", **headers):
    lines = [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
    head = "\r\n".join([f"HTTP/1.1 {status} Proxy", f"Content-Length: {len(body)}", *lines])
    return lambda proxy, request: f"{head}\r\n\r\n".encode() + body
