"""The inbox's operations that need more than their declaration."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from urllib3 import BaseHTTPResponse

from continuity.client import replies
from continuity.client.handlers import send, send_or_none
from continuity.client.requests import request_for
from continuity.client.transport import Request, Transport
from continuity.protocol import messages, tracing
from continuity.types import WAITING, Message, revision_of


@send.register
def _send(asked: messages.Send, transport: Transport) -> Message:
    def result_at(sent_at: datetime) -> Message:
        key = asked.identity, asked.message_id
        due_at = sent_at + timedelta(milliseconds=asked.delay_ms)
        return Message(*key, asked.data, WAITING, sent_at, due_at, 0, None, None)

    request = request_for(asked, read=partial(_message, asked))
    query = {**request.query, **tracing.as_headers(asked.trace)}
    return transport.send(replace(request, query=query, result_at=result_at))


@send.register
def _get(asked: messages.GetMessage, transport: Transport) -> Message | None:
    return send_or_none(transport, request_for(asked, read=partial(_message, asked)), **vars(asked))


@send.register
def _commit(asked: messages.CommitTurn, transport: Transport) -> None:
    def request_with(**changed: Any) -> Request[None]:
        return request_for(replace(asked, save=save and replace(save, **changed)))

    save = asked.save and replace(asked.save, revision=revision_of(asked.save.data))
    delta = save and transport.memory.delta_to(asked.identity, save.data)
    transport.memory.forget([asked.identity])
    if delta:
        transport.send(replace(request_with(data=delta, is_delta=True), in_full=request_with))
    else:
        transport.send(request_with())


def _message(asked: messages.OnMessage[Any], response: BaseHTTPResponse) -> Message:
    message = replies.value(Message, response)
    if (message.identity, message.message_id) != (asked.identity, asked.message_id):
        raise ValueError("not the message that was asked for")
    return message
