"""Which request each of the inbox's operations is."""

import json
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any, TypeVar

from urllib3 import BaseHTTPResponse

from continuity.client import replies
from continuity.client.handlers import route_to, send
from continuity.client.transport import Effect, Request, Transport
from continuity.errors import NotFound
from continuity.protocol import messages, tracing
from continuity.protocol.messages import Claimed, ClaimedTurn, InTurn, OnMessage, Send, Step
from continuity.protocol.wire import PRIVATE
from continuity.types import WAITING, Message, revision_of

T = TypeVar("T")


@send.register
def _send(asked: Send, transport: Transport) -> Message:
    def first_answer(sent_at: datetime) -> Message:
        key = asked.identity, asked.message_id
        due_at = sent_at + timedelta(milliseconds=asked.delay_ms)
        return Message(*key, asked.data, WAITING, sent_at, due_at, 0, None, None)

    query = {"delay_ms": asked.delay_ms or None, **tracing.as_headers(asked.trace)}
    read = partial(_message, asked)
    request = Request("PUT", _route(asked), Effect.REPEATABLE, read, query, data=asked.data)
    return transport.send(replace(request, first_answer=first_answer))


@send.register
def _get(asked: messages.GetMessage, transport: Transport) -> Message | None:
    try:
        return transport.send(Request("GET", _route(asked), Effect.NONE, partial(_message, asked)))
    except NotFound as missing:
        if (missing.identity, missing.message_id) != (asked.identity, asked.message_id):
            raise
        return None


@send.register
def _cancel(asked: messages.Cancel, transport: Transport) -> bool:
    read = partial(replies.field, "cancelled", bool)
    return transport.send(Request("DELETE", _route(asked), Effect.REPEATABLE, read))


@send.register
def _retry(asked: messages.Retry, transport: Transport) -> bool:
    read = partial(replies.field, "retried", bool)
    return transport.send(Request("POST", _route(asked) + "retry/", Effect.ONCE, read, json={}))


@send.register
def _claim(asked: messages.Claim, transport: Transport) -> Claimed:
    def read(response: BaseHTTPResponse) -> Claimed:
        data = replies.body(response)
        return Claimed(
            [replies.value(ClaimedTurn, each) for each in replies.exactly(list, data["turns"])],
            replies.exactly(str, data["after"]),
            replies.exactly(bool, data["retry_now"]),
            replies.exactly(bool, data["skipped_locked"]),
            replies.exactly(list, data["deserted"]),
        )

    body = {**vars(asked), "handlers": [vars(each) for each in asked.handlers]}
    del body["may_be_a_repeat"]
    route = f"{PRIVATE}turns/claim/"
    return transport.send(Request("POST", route, Effect.REPEATABLE, read, json=body))


@send.register
def _begin_step(asked: messages.BeginStep, transport: Transport) -> Step:
    read, query = partial(replies.whole, Step), _in_turn(asked, step=asked.step)
    return transport.send(Request("GET", _turn_route(asked, "step"), Effect.NONE, read, query))


@send.register
def _record_step(asked: messages.RecordStep, transport: Transport) -> Step:
    journal, read = asked.journal or b"", partial(replies.whole, Step)
    query = _in_turn(asked, step=asked.step, journal_size=len(journal))
    route, body = _turn_route(asked, "step"), journal + asked.result
    return transport.send(Request("PUT", route, Effect.REPEATABLE, read, query, data=body))


@send.register
def _forget_step(asked: messages.ForgetStep, transport: Transport) -> None:
    query = _in_turn(asked, step=asked.step, revision=asked.revision)
    route = _turn_route(asked, "step")
    transport.send(Request("DELETE", route, Effect.REPEATABLE, replies.nothing, query))


@send.register
def _take_more(asked: messages.TakeMore, transport: Transport) -> list[Message]:
    def read(response: BaseHTTPResponse) -> list[Message]:
        return [replies.value(Message, each) for each in replies.field("messages", list, response)]

    return _post(transport, asked, "more", read, call=asked.call, limit=asked.limit)


@send.register
def _end_attempt(asked: messages.EndAttempt, transport: Transport) -> str | None:
    def read(response: BaseHTTPResponse) -> str | None:
        state = replies.body(response)["state"]
        return None if state is None else replies.exactly(str, state)

    fields = {"error": asked.error, "attempts": asked.attempts, "handed": asked.handed}
    return _post(transport, asked, "end", read, **fields)


@send.register
def _commit(asked: messages.CommitTurn, transport: Transport) -> None:
    save = asked.save
    change = transport.memory.change_to(asked.identity, save.data) if save else None
    transport.memory.forget([asked.identity])
    request = _commit_request(asked, change)
    if change:
        request = replace(request, in_full=partial(_commit_request, asked, None))
    transport.send(request)


def _commit_request(asked: messages.CommitTurn, change: bytes | None) -> Request[None]:
    def size_of(data: bytes | None) -> int | None:
        blobs.append(data or b"")
        return None if data is None else len(data)

    blobs: list[bytes] = []
    head = _in_turn(asked, result_size=size_of(asked.result))
    if save := asked.save:
        head["save"] = {
            **{name: value for name, value in vars(save.at).items() if name != "identity"},
            "revision": revision_of(save.data),
            "size": size_of(change or save.data),
            "is_change": bool(change),
            "keep_history": save.keep_history,
        }
    head["outbox"] = [
        {"identity": each.identity, "message_id": each.message_id}
        | (
            {"size": size_of(each.data), "delay_ms": each.delay_ms, "trace": each.trace}
            if isinstance(each, Send)
            else {}
        )
        for each in asked.outbox
    ]
    reached = None if asked.reached is None else "".join(asked.reached).encode()
    head |= {"handed": asked.handed, "reached_size": size_of(reached)}
    body = b"".join([json.dumps(head, ensure_ascii=False).encode(), b"\n", *blobs])
    route = _turn_route(asked, "commit")
    return Request("POST", route, Effect.REPEATABLE, replies.nothing, data=body)


def _route(asked: OnMessage[Any]) -> str:
    return route_to("inbox", asked.identity, asked.message_id)


def _turn_route(asked: InTurn[Any], action: str) -> str:
    return route_to(f"{PRIVATE}turns", asked.identity, asked.message_id, action)


def _in_turn(asked: InTurn[Any], **fields: object) -> dict[str, object]:
    return {"fencing_token": asked.fencing_token, **fields}


def _post(
    transport: Transport,
    asked: InTurn[Any],
    action: str,
    read: Callable[[BaseHTTPResponse], T],
    **fields: object,
) -> T:
    route, body = _turn_route(asked, action), _in_turn(asked, **fields)
    return transport.send(Request("POST", route, Effect.REPEATABLE, read, json=body))


def _message(asked: OnMessage[Any], response: BaseHTTPResponse) -> Message:
    message = replies.whole(Message, response)
    if (message.identity, message.message_id) != (asked.identity, asked.message_id):
        raise ValueError("not the message that was asked for")
    return message
