"""Sending and scheduling a message, whose data is the body, and getting one, which may wait."""

from dataclasses import dataclass
from typing import Annotated

from continuity.api import long_polls, reading
from continuity.api.endpoints import EndpointView, serves
from continuity.db.connections import close_before_waiting
from continuity.errors import NotFound
from continuity.protocol import tracing
from continuity.protocol.arguments import Identity, MessageId, Rule, WaitMs
from continuity.protocol.endings import wait_for_end
from continuity.protocol.messages import GetMessage, Send
from continuity.protocol.schedules import SetSchedule
from continuity.types import Message, Schedule

_TRACE_SCHEMA = {"type": "string", "description": "As the W3C's header. A bad one is ignored."}
TraceHeader = Annotated[str, Rule(lambda given, name: given, _TRACE_SCHEMA)]


@dataclass(frozen=True)
class SendArguments(Send):
    """Send the body as a message, whatever its Content-Type."""

    traceparent: TraceHeader | None = None
    tracestate: TraceHeader | None = None


@serves(SendArguments)
def send(view: EndpointView) -> Message:
    given = view.read_arguments()
    trace = tracing.from_headers({name: given.pop(name, None) for name in tracing.HEADERS})
    data = reading.body(view.request, "A message", view.backend.max_message_bytes)
    return view.backend.run(Send(**given, data=data, trace=trace or view.backend.trace))


@serves(SetSchedule)
def schedule(view: EndpointView) -> Schedule:
    given = view.read_arguments()
    data = reading.body(view.request, "A message", view.backend.max_message_bytes)
    return view.backend.run(SetSchedule(**given, data=data))


@dataclass(frozen=True)
class GetArguments:
    """Get a message. With `wait_ms` the server may wait until the message has ended."""

    identity: Identity
    message_id: MessageId
    wait_ms: WaitMs = 0


@serves(GetArguments, GetMessage.route, Message)
def get(view: EndpointView) -> Message:
    given = GetArguments(**view.read_arguments())
    asked = GetMessage(given.identity, given.message_id)
    if given.wait_ms:
        with long_polls.room_for(view.request._request) as may_wait:
            seconds = given.wait_ms / 1000 if may_wait else 0
            message = wait_for_end(view.backend, asked, seconds, close_before_waiting)
    else:
        message = view.backend.run(asked)
    if message is None:
        raise NotFound(f"{asked.identity!r} has no message {asked.message_id!r}.", **vars(asked))
    return message
