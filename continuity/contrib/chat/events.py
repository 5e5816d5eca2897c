"""What a reply's stream holds. Plain text is stored as it is, and any other event as JSON."""

from collections.abc import Iterable
from itertools import groupby

import msgspec
from msgspec import Struct

from continuity.contrib.chat.parts import (
    Calls,
    ChatMessage,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolUpdate,
)

# No UTF-8 text has this byte, so a model's words cannot pass for an event.
LEAD = b"\xff"


class Start(Struct, tag="start", frozen=True):
    reply: ChatMessage
    """Has parts if this turn goes on with a reply that had stopped for an approval."""
    declined: ChatMessage | None = None
    """The reply before, if this turn's message has declined its open approvals."""


Change = Part | ToolUpdate
Event = Start | Change

_decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)


def encode(event: Event) -> bytes | str:
    return (
        event.text if isinstance(event, Text) else LEAD + msgspec.json.encode(event, enc_hook=str)
    )


def decode(chunk: bytes) -> Event:
    """A chunk that the handler has emitted by itself is text."""
    if chunk.startswith(LEAD):
        try:
            return _decoder.decode(chunk[1:])
        except ValueError:
            pass
    return Text(chunk.decode(errors="replace"))


def applied(message: ChatMessage, changes: Iterable[Event]) -> ChatMessage:
    calls, pieces = Calls(message.id), list[Text | Reasoning | str]()
    for change in (*message.parts, *changes):
        if isinstance(change, ToolCall):
            pieces.append(calls.add(change))
        elif isinstance(change, ToolUpdate):
            calls.update(change)
        elif not isinstance(change, Start) and change.text:
            pieces.append(change)
    parts: list[Part] = []
    for kind, run in groupby(pieces, type):
        if kind is Text or kind is Reasoning:
            parts.append(kind("".join(each.text for each in run)))  # type: ignore[union-attr]
        else:
            parts += (calls.by_unique_id[str(each)] for each in run)
    return ChatMessage(message.id, message.role, parts)
