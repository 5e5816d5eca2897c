"""Serves a message's stream as server-sent events, in whatever format the caller gives them."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import ExitStack
from typing import Protocol

from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse

from continuity.api import event_reader, long_polls, request_thread
from continuity.api.event_reader import EventReader
from continuity.api.failures import error_response
from continuity.db.connections import close_before_waiting
from continuity.protocol import validation
from continuity.protocol.following import Batch
from continuity.types import Chunk

MEDIA_TYPE = "text/event-stream"
# Events are joined into writes of about this size.
WRITE_BYTES = 64 * 1024
# No blank line follows a comment, because at a blank line some clients forget the last id.
KEEP_ALIVE = b": keep-alive\n"


class Format(Protocol):
    """Writes one response's events."""

    is_over: bool
    """Set once the response's last event has been given."""

    def opening(self) -> bytes: ...

    def encode(self, chunk: Chunk) -> Iterable[bytes]: ...

    def ask_to_reconnect(self, reason: str) -> bytes:
        """The last bytes of a response that closes before the stream's end."""


class _Body:
    def __init__(self, reader: EventReader, events: Format) -> None:
        self._reader = reader
        self._events = events
        self._wrote_at = -math.inf

    def _writes(self, batch: Batch) -> Iterator[bytes]:
        pending = bytearray(self._events.opening() if self._wrote_at == -math.inf else b"")
        for chunk in batch:
            for piece in self._events.encode(chunk):
                if len(pending) >= WRITE_BYTES:
                    yield bytes(pending)
                    pending.clear()
                pending += piece
        # A WSGI server sends the headers with the first write, so that one is never skipped.
        if pending or time.monotonic() >= self._wrote_at + event_reader.HEARTBEAT / 2:
            self._wrote_at = time.monotonic()
            yield bytes(pending) or KEEP_ALIVE

    def _last_writes(self, failure: Exception | None = None) -> Iterator[bytes]:
        """After a failure the client is asked to reconnect, and gets the error as that reply."""
        if failure:
            if (response := error_response(failure, authenticated=True)) is None:
                raise failure
            yield self._events.ask_to_reconnect(response.data["code"])
        elif not self._events.is_over:
            yield self._events.ask_to_reconnect("more to come")


class _SyncBody(_Body):
    def __init__(self, reader: EventReader, events: Format, room: ExitStack) -> None:
        super().__init__(reader, events)
        self.close = room.close

    def __iter__(self) -> Iterator[bytes]:
        if self._reader.ends_at > time.monotonic():
            close_before_waiting(persistent_too=True)
        try:
            for batch in self._reader:
                yield from self._writes(batch)
                if self._events.is_over:
                    break
        except Exception as failure:
            yield from self._last_writes(failure)
        else:
            yield from self._last_writes()


class _AsyncBody(_Body):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        await request_thread.release()
        try:
            async for batch in self._reader:
                for write in self._writes(batch):
                    yield write
                    if len(write) >= WRITE_BYTES:
                        # A server need not run other tasks while its socket takes what we send.
                        await asyncio.sleep(0)
                if self._events.is_over:
                    break
        except Exception as failure:
            last = self._last_writes(failure)
        else:
            last = self._last_writes()
        for write in last:
            yield write


def respond(request: HttpRequest, reader: EventReader, events: Format) -> HttpResponseBase:
    """Call this in a view that inherits from EventStreamView."""
    with ExitStack() as room:
        is_async = isinstance(request, ASGIRequest)
        may_wait = is_async or room.enter_context(long_polls.room_for(request))
        if not may_wait:
            reader.ends_at = time.monotonic()
        elif not (is_async or request.META.get("wsgi.multithread")):
            # A server without threads kills a worker whose request takes too long.
            reader.ends_at = time.monotonic() + validation.MAX_LONG_POLL_MS / 1000
        reader.open()
        if request.method == "HEAD":
            return HttpResponse(content_type=MEDIA_TYPE)
        body = _AsyncBody(reader, events) if is_async else _SyncBody(reader, events, room.pop_all())
    response = StreamingHttpResponse(body, content_type=MEDIA_TYPE)
    # GZipMiddleware would hold events back, unless the response already has an encoding.
    response["Content-Encoding"] = "identity"
    # Otherwise nginx may buffer, which keeps a slow reader from taking up a thread.
    if may_wait:
        response["X-Accel-Buffering"] = "no"
    return response
