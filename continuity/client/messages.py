"""The inbox's operations that need more than their declaration."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from urllib3 import BaseHTTPResponse

from continuity.client import replies
from continuity.client.handlers import send, send_or_none
from continuity.client.requests import request_for
from continuity.client.transport import Transport
from continuity.protocol import claims, messages, tracing, turns
from continuity.types import WAITING, Message, revision_of


@send.register
def _send(asked: messages.Send, transport: Transport) -> Message:
    def result_at(sent_at: datetime) -> Message:
        key = asked.identity, asked.message_id
        due_at = max(sent_at + timedelta(milliseconds=asked.delay_ms), asked.at or sent_at)
        return Message(*key, asked.data, WAITING, sent_at, due_at, 0, None, None, asked.name)

    request = request_for(asked, read=partial(_message, asked))
    query = {**request.query, **tracing.as_headers(asked.trace)}
    return transport.send(replace(request, query=query, result_at=result_at))


@send.register
def _get(asked: messages.GetMessage, transport: Transport) -> Message | None:
    return send_or_none(transport, request_for(asked, read=partial(_message, asked)), **vars(asked))


@send.register
def _claim(asked: claims.Claim, transport: Transport) -> claims.Claimed:
    claimed = transport.send(request_for(asked))
    for each in claimed.turns:
        if each.grant.snapshot:
            transport.memory.remember(each.grant.identity, each.grant.snapshot.data)
    return claimed


@send.register
def _end_turn(asked: turns.EndTurn, transport: Transport) -> str | None:
    whole, short = _for_the_wire(asked, transport)
    in_full = None if short is whole else partial(request_for, whole)
    return transport.send(replace(request_for(short), in_full=in_full))


@send.register
def _end_turns(asked: turns.EndTurns, transport: Transport) -> list[str | None]:
    whole, short = zip(*(_for_the_wire(each, transport) for each in asked.turns), strict=True)
    in_full = None if short == whole else partial(request_for, turns.EndTurns(whole))
    return transport.send(replace(request_for(turns.EndTurns(short)), in_full=in_full))


def _for_the_wire(
    asked: turns.EndTurn, transport: Transport
) -> tuple[turns.EndTurn, turns.EndTurn]:
    """With its save's revision. The second has a delta in place of the bytes, if there is one."""

    if not (isinstance(done := asked.outcome, turns.Done) and done.save):
        transport.memory.forget([asked.identity])
        return asked, asked

    def with_save(**changed: Any) -> turns.EndTurn:
        return replace(asked, outcome=replace(done, save=replace(save, **changed)))

    save = replace(done.save, revision=revision_of(done.save.data))
    whole, delta = with_save(), transport.memory.delta_to(asked.identity, save.data)
    transport.memory.forget([asked.identity])
    return whole, with_save(data=delta, is_delta=True) if delta else whole


def _message(asked: messages.OnMessage[Any], response: BaseHTTPResponse) -> Message:
    message = replies.value(Message, response)
    if (message.identity, message.message_id) != (asked.identity, asked.message_id):
        raise ValueError("not the message that was asked for")
    return message
