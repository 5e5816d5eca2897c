"""Which request each of the inbox's operations is."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from urllib3 import BaseHTTPResponse

from continuity.client import replies
from continuity.client.handlers import route_to, send
from continuity.client.requests import request_for
from continuity.client.transport import Request, Transport
from continuity.errors import NotFound
from continuity.protocol import messages, tracing
from continuity.protocol.messages import OnMessage, Send
from continuity.protocol.routes import Effect
from continuity.types import WAITING, Message, revision_of


@send.register
def _send(asked: Send, transport: Transport) -> Message:
    def first_answer(sent_at: datetime) -> Message:
        key = asked.identity, asked.message_id
        due_at = sent_at + timedelta(milliseconds=asked.delay_ms)
        return Message(*key, asked.data, WAITING, sent_at, due_at, 0, None, None)

    query = {"delay_ms": asked.delay_ms or None, **tracing.as_headers(asked.trace)}
    read = partial(_message, asked)
    request = Request("PUT", _route(asked), Effect.IDEMPOTENT, read, query, data=asked.data)
    return transport.send(replace(request, first_answer=first_answer))


@send.register
def _get(asked: messages.GetMessage, transport: Transport) -> Message | None:
    try:
        return transport.send(
            Request("GET", _route(asked), Effect.READ_ONLY, partial(_message, asked))
        )
    except NotFound as missing:
        if (missing.identity, missing.message_id) != (asked.identity, asked.message_id):
            raise
        return None


@send.register
def _cancel(asked: messages.Cancel, transport: Transport) -> bool:
    read = partial(replies.field, "cancelled", bool)
    return transport.send(Request("DELETE", _route(asked), Effect.IDEMPOTENT, read))


@send.register
def _retry(asked: messages.Retry, transport: Transport) -> bool:
    read = partial(replies.field, "retried", bool)
    return transport.send(
        Request("POST", _route(asked) + "retry/", Effect.NOT_IDEMPOTENT, read, json={})
    )


@send.register
def _commit(asked: messages.CommitTurn, transport: Transport) -> None:
    def request_with(**changed: Any) -> Request[None]:
        return request_for(replace(asked, save=save and replace(save, **changed)))

    save = asked.save and replace(asked.save, revision=revision_of(asked.save.data))
    delta = save and transport.memory.change_to(asked.identity, save.data)
    transport.memory.forget([asked.identity])
    if delta:
        transport.send(replace(request_with(data=delta, is_change=True), in_full=request_with))
    else:
        transport.send(request_with())


def _route(asked: OnMessage[Any]) -> str:
    return route_to("inbox", asked.identity, asked.message_id)


def _message(asked: OnMessage[Any], response: BaseHTTPResponse) -> Message:
    message = replies.whole(Message, response)
    if (message.identity, message.message_id) != (asked.identity, asked.message_id):
        raise ValueError("not the message that was asked for")
    return message
