"""The operations on messages."""

from dataclasses import dataclass, field
from typing import Annotated

from continuity.errors import EncryptionKeyMissing, InboxFull, MessageConflict, StaleRequest
from continuity.protocol import tracing, validation
from continuity.protocol.access import Access, Level
from continuity.protocol.arguments import (
    DueTime,
    MessageId,
    Name,
    Rule,
    between,
)
from continuity.protocol.operations import (
    READ_ERRORS,
    ListPage,
    OnIdentity,
    Result,
)
from continuity.protocol.routes import Effect, PublicRoute
from continuity.types import Message

_MESSAGE = "inbox/{identity}/{message_id}/"


@dataclass(frozen=True)
class OnMessage(OnIdentity[Result]):
    level = Level.WRITE

    message_id: MessageId


@dataclass(frozen=True)
class BySender(OnMessage[Result]):
    """With only the level `send`, the store also checks who sent the message that it finds."""

    level = Level.SEND


@dataclass(frozen=True)
class Send(BySender[Message]):
    route = PublicRoute(
        _MESSAGE,
        Effect.IDEMPOTENT,
        method="PUT",
        name="send_message",
        has_raw_body=True,
        omits=["data", "reply", "has_new_id", "trace"],
        refusals=[MessageConflict, InboxFull, *READ_ERRORS, StaleRequest],
    )

    data: bytes = field(repr=False)
    delay_ms: Annotated[int, between(0, validation.MAX_DELAY_MS)] = 0
    interrupt: bool = False
    """Whether a new message also interrupts the one that has begun. A turn's sends never do."""
    name: Name | None = None
    """A new message cancels the identity's earlier one of this name, unless that has begun."""
    at: DueTime | None = None
    reply: bool = False
    """Whether the message's end is reported to the turn's identity. Only a turn can ask."""
    has_new_id: Annotated[bool, Rule(lambda given, name: False)] = False
    """Whether the id was just made up, so that a store need not look for it. The API ignores it."""
    trace: Annotated[str, Rule(lambda given, name: tracing.valid(given))] | None = None
    """Of the span in which the message was sent, which its turns link to."""

    def __post_init__(self) -> None:
        if self.at and self.delay_ms:
            raise validation.invalid("at", "cannot be given together with a delay")


@dataclass(frozen=True)
class GetMessage(BySender[Message | None]):
    route = PublicRoute(
        _MESSAGE, Effect.READ_ONLY, method="GET", name="get_message", refusals=READ_ERRORS
    )

    def authorise(self, access: Access) -> None:
        if not access.has(Level.SEND, self.identity):
            access.require(Level.READ, [self.identity])


class MessagePage(ListPage[Message]):
    pass


@dataclass(frozen=True)
class Cancel(BySender[bool]):
    """Cancel a message that is waiting or failed, or is running without a live lease."""

    route = PublicRoute(
        _MESSAGE,
        Effect.IDEMPOTENT,
        method="DELETE",
        name="cancel_message",
        reply_field="cancelled",
        refusals=[EncryptionKeyMissing, StaleRequest],
    )


@dataclass(frozen=True)
class CancelNamed(OnIdentity[bool]):
    """Cancel the identity's message of that name, unless it has begun."""

    # The client does not retry it, because a copy might cancel the next message of that name.
    route = PublicRoute(
        "named/{identity}/{name}/",
        Effect.NOT_IDEMPOTENT,
        method="DELETE",
        name="cancel_named_message",
        reply_field="cancelled",
        refusals=[EncryptionKeyMissing],
    )
    level = Level.SEND

    name: Name


@dataclass(frozen=True)
class Retry(OnMessage[bool]):
    """Put a failed message at the back, with fresh attempts."""

    route = PublicRoute(
        _MESSAGE + "retry/", Effect.NOT_IDEMPOTENT, name="retry_message", reply_field="retried"
    )
