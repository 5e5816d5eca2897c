"""Reads server-sent events, and runs the turn that they come from."""

import json
import queue
import re
from base64 import b64decode
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import NamedTuple

from continuity.inbox import Inbox
from tests.support.api import BASE
from tests.support.concurrency import LONGEST_WAIT
from tests.support.inbox import working

ROUTE = "inbox/a/m/stream/"
# For the test client, whose requests otherwise have no room to wait.
THREADED = {"wsgi.multithread": True}


class Event(NamedTuple):
    id: str
    name: str
    data: str

    @property
    def value(self):
        """A chunk's bytes, the state at the end, or "reset"."""
        given = json.loads(self.data)
        if self.name != "data":
            return given.get("state", self.name)
        return given["text"].encode() if "text" in given else b64decode(given["base64"])


def events_in(writes):
    """Parses as a browser does, and yields each event as soon as it is complete."""
    rest, last_id, name, data = b"", "", "message", []
    for write in writes:
        *lines, rest = re.split(rb"\r\n|\r|\n", rest + write)
        for line in lines:
            field, _, value = line.decode().partition(":")
            value = value.removeprefix(" ")
            if not line:
                if data:
                    yield Event(last_id, name, "\n".join(data))
                name, data = "message", []
            elif field == "data":
                data.append(value)
            elif field == "event":
                name = value
            elif field == "id":
                last_id = value


def values_in(writes):
    return (each.value for each in events_in(writes))


@contextmanager
def opened(port, api_token, route=ROUTE, **headers):
    """Yields a server's reply once its headers have come."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=LONGEST_WAIT)) as connection:
        connection.request(
            "GET", BASE + route, None, {"Authorization": f"Token {api_token}", **headers}
        )
        with connection.getresponse() as reply:
            yield reply


def writes_of(reply):
    return iter(lambda: reply.read1(2**20), b"")


def finish_turn(store, *chunks):
    """Message "m" of "a" is done, and has that stream."""
    inbox = Inbox(store)

    @inbox.handler("a")
    def handle(turn):
        for chunk in chunks:
            turn.emit(chunk)

    inbox.send("a", b"", message_id="m")
    inbox.drain()


@contextmanager
def running_turn(store):
    """Yields tell(), which gives the turn of "m" a chunk to emit, an error, or None to commit."""
    inbox, orders = Inbox(store), queue.SimpleQueue()

    @inbox.handler("a")
    def handle(turn):
        while (order := orders.get()) is not None:
            if isinstance(order, Exception):
                raise order
            turn.emit(order)

    inbox.send("a", b"", message_id="m")
    with working(inbox):
        try:
            yield orders.put
        finally:
            orders.put(None)
