"""The public route of a message's stream, and the format of its events."""

import codecs
import json
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any

from django.http import HttpResponse, HttpResponseBase
from rest_framework.request import Request

from continuity.api import event_stream
from continuity.api.access import access_of
from continuity.api.endpoints import EndpointView, serves
from continuity.api.event_reader import EventReader
from continuity.api.event_view import EventStreamView
from continuity.api.reauthentication import Reauthentication
from continuity.errors import Throttled, Unavailable
from continuity.protocol import cursors
from continuity.protocol.arguments import Identity, MessageId, Rule
from continuity.protocol.backend import Backend
from continuity.protocol.operations import READ_ERRORS
from continuity.protocol.routes import Effect, PublicRoute
from continuity.protocol.streams import ReadStream
from continuity.types import END, Chunk

LAST_EVENT_ID = "Last-Event-ID"
# How soon EventSource comes back after a response that closed before the stream's end.
RETRY_SECONDS = 1
CURSOR_SCHEMA = {"type": "string", "description": "The id of the last event that you have."}
# A large chunk is encoded in slices. A multiple of 3 needs no padding in base64.
SLICE_BYTES = 3 * 8192
# JSON allows these in a string, but some clients end a line at them.
LINE_SEPARATORS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}

STREAM = PublicRoute(
    "inbox/{identity}/{message_id}/stream/",
    Effect.READ_ONLY,
    method="GET",
    name="stream_message",
    refusals=READ_ERRORS,
)


@dataclass(frozen=True)
class StreamArguments:
    """Follow a message's stream as server-sent events: `data`, `reset`, and at last `end`."""

    identity: Identity
    message_id: MessageId
    after: Annotated[str, Rule(lambda given, name: given, CURSOR_SCHEMA)] | None = None


class EventSourceView(EventStreamView):
    def handle_exception(self, exc: Exception) -> Any:
        """EventSource gives up for good at any status but 200, even if the cause will pass."""
        response = super().handle_exception(exc)
        will_pass = response.status_code in (Unavailable.status, Throttled.status)
        if will_pass and self.request.META.get("HTTP_ACCEPT") == event_stream.MEDIA_TYPE:
            seconds = int(response.get("Retry-After") or RETRY_SECONDS)
            return HttpResponse(
                _reconnect_after(response.data["code"], seconds), event_stream.MEDIA_TYPE
            )
        return response


@serves(StreamArguments, STREAM, str, mixins=(EventSourceView,))
def stream(view: EndpointView) -> HttpResponseBase:
    given, request = StreamArguments(**view.read_arguments()), view.request
    key = given.identity, given.message_id
    ReadStream(*key).authorise(view.backend.access)
    # EventSource comes back to the same URL, so the header is the newer of the two.
    header = request.META.get("HTTP_LAST_EVENT_ID")
    after = header or given.after or None
    if cursors.parse(given.identity, after, LAST_EVENT_ID if header else "after").is_end:
        return HttpResponse(status=204)
    backend, reauthentication = view.backend.pinned(), Reauthentication(request)

    def take_access(again: Request) -> None:
        nonlocal backend
        backend = replace(backend, access=access_of(again, backend.alias))

    def reauthorise() -> Backend:
        reauthentication.run(take_access)
        return backend

    reader = EventReader(backend, *key, after, reauthorise)
    return event_stream.respond(request._request, reader, _Events())


class _Events:
    is_over = False

    def opening(self) -> bytes:
        return b""

    def encode(self, chunk: Chunk) -> Iterator[bytes]:
        self.is_over = chunk.kind == END
        return encode(chunk)

    def ask_to_reconnect(self, reason: str) -> bytes:
        return _reconnect_after(reason, RETRY_SECONDS)


def _reconnect_after(reason: str, seconds: int) -> bytes:
    return f": {reason}\nretry: {seconds * 1000}\n".encode()


def encode(chunk: Chunk) -> Iterator[bytes]:
    """The data is one line of JSON, so a chunk's bytes can neither end it nor begin a field."""
    yield f"id: {chunk.cursor}\nevent: {chunk.kind}\ndata: ".encode()
    if chunk.data is not None:
        yield from _as_json(chunk.data)
    else:
        yield b'{"state":"%s"}' % chunk.state.encode() if chunk.state else b"{}"
    yield b"\n\n"


def _as_json(data: bytes) -> Iterator[bytes]:
    slices = (data[start : start + SLICE_BYTES] for start in range(0, len(data), SLICE_BYTES))
    if _is_text(data):
        yield b'{"text":"'
        for text in codecs.iterdecode(slices, "utf-8"):
            yield json.dumps(text, ensure_ascii=False)[1:-1].translate(LINE_SEPARATORS).encode()
    else:
        yield b'{"base64":"'
        yield from map(b64encode, slices)
    yield b'"}'


def _is_text(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
