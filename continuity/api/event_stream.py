"""Serves a message's stream as server-sent events, in whatever format the caller gives them."""

import asyncio
import math
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any, Protocol

from django import db
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from rest_framework.request import Request

from continuity.api import long_polls, request_thread
from continuity.api.base import NEVER_CACHE, StoreView
from continuity.api.failures import as_continuity_error, error_response
from continuity.conf import config
from continuity.db.connections import close_before_waiting
from continuity.db.routing import grants_alias
from continuity.errors import Unavailable
from continuity.protocol import validation
from continuity.protocol.backend import Backend
from continuity.protocol.following import Batch, Following
from continuity.types import Chunk
from continuity.waking.subscriptions import Subscription
from continuity.waking.waker import Pause

MEDIA_TYPE = "text/event-stream"
# In seconds. How often a reader's access is checked, and an idle stream gets a comment.
HEARTBEAT = 10
# Events are joined into writes of about this size.
WRITE_BYTES = 64 * 1024
# How many requests for a stream may use a database connection of their own at once.
OPENING_AT_ONCE = 4
# No blank line follows a comment, because at a blank line some clients forget the last id.
KEEP_ALIVE = b": keep-alive\n"


class Format(Protocol):
    """Writes one response's events."""

    is_over: bool
    """Set once the response's last event has been given."""

    def opening(self) -> bytes: ...

    def encode(self, chunk: Chunk) -> Iterable[bytes]: ...

    def come_back(self, reason: str) -> bytes:
        """Ends a response that closes before the stream's end."""


class Reader(Following):
    """Yields at least an empty batch for each heartbeat, even during an outage."""

    def __init__(
        self,
        backend: Backend,
        identity: str,
        message_id: str,
        after: str | None,
        reauthorise: Callable[[], Backend],
    ) -> None:
        """`reauthorise` raises, or returns a backend with the access that the reader has now."""
        super().__init__(backend, identity, message_id, after, None)
        self._reauthorise = reauthorise
        self._check_at = time.monotonic() + HEARTBEAT
        self._is_open = False
        self._first: list[Batch] = []

    def open(self) -> None:
        """Makes the first read in this thread, while a failure can still be the reply."""
        self._first, self._is_open = self._read(), True

    def read(self) -> tuple[list[Batch], Subscription | None]:
        if (now := time.monotonic()) >= self._check_at:
            try:
                self.backend = self._reauthorise()
            except Exception as failure:
                if isinstance(failure, db.Error):
                    # The sessions may be in a database whose dead connection no call of ours drops.
                    close_before_waiting(persistent_too=True)
                if (error := as_continuity_error(failure, True)) in (None, failure):
                    raise
                raise error from failure
            self._check_at = now + HEARTBEAT
        return super().read()

    def read_from_poll(
        self, changes: Mapping[Subscription, str]
    ) -> tuple[list[Batch], Subscription] | None:
        return super().read_from_poll(changes) if time.monotonic() < self._check_at else None

    def outlasts_outage(self) -> bool:
        return self._is_open and time.monotonic() < self.ends_at

    def _read(self) -> list[Batch]:
        first, self._first = self._first, []
        return first or super()._read() or [()]

    def _shortened(self, pause: Pause) -> Pause:
        if pause.subscriptions:
            pause.seconds = min(pause.seconds, max(0, self._check_at - time.monotonic()))
        return super()._shortened(pause)


class _Body:
    def __init__(self, reader: Reader, events: Format) -> None:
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
        if pending or time.monotonic() >= self._wrote_at + HEARTBEAT / 2:
            self._wrote_at = time.monotonic()
            yield bytes(pending) or KEEP_ALIVE

    def _farewell(self, failure: Exception | None = None) -> Iterator[bytes]:
        """A reader that comes back after a failure gets the error as its reply."""
        if failure:
            if (response := error_response(failure, authenticated=True)) is None:
                raise failure
            yield self._events.come_back(response.data["code"])
        elif not self._events.is_over:
            yield self._events.come_back("more to come")


class _SyncBody(_Body):
    def __init__(self, reader: Reader, events: Format, room: ExitStack) -> None:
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
            yield from self._farewell(failure)
        else:
            yield from self._farewell()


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
            last = self._farewell(failure)
        else:
            last = self._farewell()
        for write in last:
            yield write


def respond(request: HttpRequest, reader: Reader, events: Format) -> HttpResponseBase:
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
        if request.method == "POST" and reader.pause is None:
            # A message that was just sent has no chunks yet. Django's test client, which cannot
            # wait, then gets those of a drain() between the request and the reading of its body.
            reader.pause = Pause(0)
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


_openings: dict[str, threading.Semaphore] = {}


class EventStreamView(StoreView):
    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with ExitStack() as self._opening:
            return super().dispatch(request, *args, **kwargs)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """After a restart all readers come back at once, and ASGI gives each of them a thread."""
        if isinstance(request._request, ASGIRequest):
            gate = _openings.setdefault(grants_alias(), threading.Semaphore(OPENING_AT_ONCE))
            if not gate.acquire(timeout=min(config().longest_attempt, threading.TIMEOUT_MAX)):
                raise Unavailable("Too many event streams are being opened at once.")
            self._opening.callback(gate.release)
            self._opening.callback(close_before_waiting, persistent_too=True)
        super().initial(request, *args, **kwargs)

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        response = super().finalize_response(request, response, *args, **kwargs)
        response["Cache-Control"] = f"{NEVER_CACHE}, no-transform"
        return response
