"""Which request each of the saver's operations is."""

from typing import Any

from urllib3 import BaseHTTPResponse

from continuity.client.handlers import send
from continuity.client.transport import Effect, Request, Transport
from continuity.contrib.langgraph import wire
from continuity.contrib.langgraph.operations import Change, SaverOperation
from continuity.errors import InvalidRequest
from continuity.protocol.wire import PRIVATE


@send.register(SaverOperation)
def _send(asked: SaverOperation[Any], transport: Transport) -> Any:
    def read(response: BaseHTTPResponse) -> Any:
        try:
            return wire.decode(wire.result_of(type(asked)), response.data)
        except InvalidRequest as malformed:
            raise ValueError(malformed.detail) from None

    effect = Effect.NONE
    if isinstance(asked, Change):
        effect = Effect.REPEATABLE if asked.may_be_repeated else Effect.ONCE
    route = f"{PRIVATE}langgraph/{asked.route}/"
    return transport.send(Request("POST", route, effect, read, data=wire.encode(asked)))
