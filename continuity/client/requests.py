"""Makes an operation's request from its declaration."""

import json
from functools import partial
from types import NoneType
from typing import Any
from urllib.parse import quote

import msgspec
from urllib3 import BaseHTTPResponse

from continuity.client import replies
from continuity.client.transport import Request
from continuity.protocol import codec
from continuity.protocol.operations import Operation, Result
from continuity.protocol.routes import PublicRoute, Route


def request_for(asked: Operation[Result]) -> Request[Result]:
    route = asked.route
    fields = codec.dump_fields(codec.request_fields(type(asked), route), asked)
    keys = {name: quote(str(fields.pop(name)), safe="") for name in route.keys}
    read = partial(_read_result, route, codec.result_type(type(asked)))
    request = partial(Request, route.method, route.full_path.format(**keys), asked.effect, read)
    if not isinstance(route, PublicRoute):
        return request(data=codec.pack(fields), media_type=codec.MSGPACK)
    if route.has_query:
        return request(fields, data=vars(asked)["data"] if route.has_raw_body else None)
    body = json.dumps(fields, ensure_ascii=False).encode()
    return request(data=body, media_type="application/json")


def _read_result(route: Route, kind: Any, response: BaseHTTPResponse) -> Any:
    if kind is NoneType:
        return replies.nothing(response)
    if isinstance(route, PublicRoute):
        reply = replies.body(response)
        return msgspec.convert(reply[route.reply_field] if route.reply_field else reply, kind)
    # Almost any single byte is valid msgpack, so a foreign reply could pass for a result.
    if response.headers.get("Content-Type") != codec.MSGPACK:
        raise ValueError("not msgpack")
    return msgspec.msgpack.decode(response.data, type=kind)
