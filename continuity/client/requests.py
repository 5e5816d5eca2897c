"""Makes an operation's request from its declaration."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import quote

from urllib3 import BaseHTTPResponse

from continuity.client import replies
from continuity.client.transport import Request
from continuity.protocol import codec
from continuity.protocol.operations import Operation, Result
from continuity.protocol.routes import PublicRoute, Route


def request_for(
    asked: Operation[Result],
    route: Route | None = None,
    read: Callable[[BaseHTTPResponse], Any] | None = None,
) -> Request[Result]:
    """By default it takes the operation's route, and reads the reply as the declared result."""
    route, kind = route or asked.route, asked.__class__
    fields = codec.dump_fields(codec.request_fields(kind, route), asked)
    keys = {name: quote(str(fields.pop(name)), safe="") for name in route.keys}
    read = read or partial(replies.result, route, codec.result_type(kind))
    request = partial(Request, route.method, route.full_path.format(**keys), asked.effect, read)
    if not isinstance(route, PublicRoute):
        return request(body=codec.pack(fields), media_type=codec.MSGPACK)
    if route.has_query:
        return request(fields, body=vars(asked)["data"] if route.has_raw_body else None)
    body = json.dumps(fields, ensure_ascii=False).encode()
    return request(body=body, media_type="application/json")
