from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response

from continuity.api import inbox_inputs, long_polls, reading
from continuity.api.base import StoreView
from continuity.api.lists import KeyPagination, query_with
from continuity.api.replies import MessageSerializer
from continuity.db.connections import close_before_waiting
from continuity.errors import NotFound
from continuity.protocol import messages, operations, tracing, validation
from continuity.protocol.access import Level
from continuity.protocol.endings import wait_for_end
from continuity.store.messages.reading import FILTERS
from continuity.types import Message


class MessagePagination(KeyPagination):
    def _checked(self, position: Any) -> operations.Cursor:
        identity, _, number = (position or "").partition("/")
        validation.number(validation.integer_or_text(number), "cursor")
        return f"{validation.key(identity, 'cursor')}/{number}"


class MessageListView(StoreView):
    def get(self, request: Request) -> Response:
        """List messages without their data and results."""

        def fetch(after: operations.Cursor | None, size: int) -> operations.Page[Message]:
            return self.backend.run(messages.MessagePage(Message, filters, after, size))

        filters = self.read_query(query_with(FILTERS))
        return MessagePagination().respond(request, fetch, MessageSerializer)


class OnMessageView(StoreView):
    key: tuple[str, str]

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        identity = validation.key(kwargs["identity"], "identity")
        self.key = identity, validation.key(kwargs["message_id"], "message_id")


class MessageView(OnMessageView):
    def put(self, request: Request, **key: str) -> Response:
        """Send the body as a message, whatever its Content-Type."""
        asked = self.read_query(inbox_inputs.SendQuery)
        trace = tracing.from_headers(asked) or self.backend.trace
        self.refuse_early(self.key[0], Level.SEND)
        data = reading.body(request, "A message", self.backend.max_message_bytes)
        send = messages.Send(*self.key, data, asked.get("delay_ms") or 0, trace=trace)
        return Response(MessageSerializer.of(self.backend.run(send)))

    def get(self, request: Request, **key: str) -> Response:
        """Get a message. With `wait_ms` it may wait until that has ended, or may answer sooner."""
        asked = messages.GetMessage(*self.key)
        if wait_ms := self.read_query(inbox_inputs.GetQuery).get("wait_ms"):
            with long_polls.room_for(request._request) as may_wait:
                seconds = wait_ms / 1000 if may_wait else 0
                message = wait_for_end(self.backend, asked, seconds, close_before_waiting)
        else:
            message = self.backend.run(asked)
        if message is None:
            raise NotFound(
                f"{asked.identity!r} has no message {asked.message_id!r}.", **vars(asked)
            )
        return Response(MessageSerializer.of(message))

    def delete(self, request: Request, **key: str) -> Response:
        """Cancel a message that is waiting or failed."""
        return Response({"cancelled": self.backend.run(messages.Cancel(*self.key))})


class RetryView(OnMessageView):
    def post(self, request: Request, **key: str) -> Response:
        """Put a failed message at the back, with fresh attempts."""
        return Response({"retried": self.backend.run(messages.Retry(*self.key))})
