"""Turns stored streams into one protocol's events, and closes what a handler has left open."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from continuity.contrib.chat import events, ids
from continuity.contrib.chat.events import Event, Start
from continuity.contrib.chat.parts import (
    Calls,
    ChatMessage,
    Reasoning,
    Text,
    ToolCall,
    ToolUpdate,
)
from continuity.contrib.chat.transcript import empty_reply
from continuity.types import DONE, RESET, Chunk, Message

Json = dict[str, Any]
Events = Iterable[Json]
Prose = type[Text] | type[Reasoning]

# The error after which a page should ask for the reply again.
RESUME = "resume"
REPLY_FAILED = "The reply failed."


class Translator(ABC):
    """Follows the replies to these messages, one after the other, in one response."""

    end_marker = b""

    def __init__(self, messages: Sequence[Message]) -> None:
        self.is_over = False
        self._messages = list(messages)
        self._finished: set[str] = set()
        self._forget_attempt()

    def _forget_attempt(self) -> None:
        self.reply_id: str | None = None
        self.calls = Calls("")
        self.count = 0
        """How many parts the reply has so far."""
        self.has_output = False
        self._open: Prose | None = None

    # A protocol's events

    def begin_response(self) -> Events:
        return ()

    @abstractmethod
    def begin_reply(self, start: Start) -> Events: ...

    @abstractmethod
    def begin_prose(self, kind: Prose, part_id: str) -> Events: ...

    @abstractmethod
    def prose(self, kind: Prose, part_id: str, text: str) -> Events: ...

    @abstractmethod
    def end_prose(self, kind: Prose, part_id: str) -> Events: ...

    @abstractmethod
    def call(self, unique_id: str, call: ToolCall) -> Events: ...

    @abstractmethod
    def outcome(self, unique_id: str, call: ToolCall) -> Events:
        """For a call whose state has changed."""

    @abstractmethod
    def drop_attempt(self) -> Events: ...

    @abstractmethod
    def end_response(self, state: str, asking: dict[str, ToolCall]) -> Events: ...

    @abstractmethod
    def break_off(self) -> Events:
        """Tells the page to ask again."""

    # What event_stream.respond() calls

    def opening(self) -> bytes:
        return b"".join(self._written(self.begin_response()))

    def encode(self, chunk: Chunk) -> Iterator[bytes]:
        if self.is_over:
            return
        if chunk.data is not None:
            yield from self._written(self._on_event(events.decode(chunk.data)))
        elif chunk.kind == RESET:
            yield from self._written([*self._close(), *self.drop_attempt()])
            self._forget_attempt()
        else:
            yield from self._written(self._on_end(chunk.state or ""))
        if self.is_over:
            yield self.end_marker

    def ask_to_reconnect(self, reason: str) -> bytes:
        return b"".join(self._written([*self._close(), *self.break_off()])) + self.end_marker

    def nothing(self) -> bytes:
        """The whole response, if there is no message to follow."""
        ending = self._written(self.end_response(DONE, {}))
        return b"".join([self.opening(), *ending, self.end_marker])

    def _on_event(self, event: Event) -> Iterator[Json]:
        if self.reply_id is None:
            own = empty_reply(ids.mark_of(self._messages[0]))
            start = event if isinstance(event, Start) else Start(own)
            self.reply_id, self.calls = start.reply.id, Calls(start.reply.id)
            if self.reply_id not in self._finished:
                yield from self.begin_reply(start)
        # A message that take_more() took has the stream of the message before it.
        if self.reply_id not in self._finished and not isinstance(event, Start):
            self.has_output = True
            yield from self.translate(event)

    def translate(self, change: events.Change) -> Iterator[Json]:
        if isinstance(change, Text | Reasoning):
            if not change.text:
                return
            if self._open is not (kind := type(change)):
                yield from self._close()
                self._open, self.count = kind, self.count + 1
                yield from self.begin_prose(kind, self.part_id(kind))
            yield from self.prose(kind, self.part_id(kind), change.text)
        elif isinstance(change, ToolCall):
            yield from self._close()
            self.count += 1
            yield from self.call(unique_id := self.calls.add(change), change)
            yield from self.outcome(unique_id, change)
        elif updated := self.calls.update(change):
            yield from self.outcome(updated, self.calls.by_unique_id[updated])

    def translate_parts(self, reply: ChatMessage) -> list[Json]:
        translated = [each for part in reply.parts for each in self.translate(part)]
        return [*translated, *self._close()]

    def skip_parts(self, reply: ChatMessage) -> None:
        """For parts that the client gets in another way. Later events go on from their ids."""
        self.count += len(reply.parts)
        for part in reply.parts:
            if isinstance(part, ToolCall):
                self.calls.add(part)

    def part_id(self, kind: type) -> str:
        return part_id(self.reply_id or "", self.count, kind)

    def _on_end(self, state: str) -> Iterator[Json]:
        yield from self._close()
        # An approval can be answered only once the turn that asks has committed.
        calls = self.calls.by_unique_id
        asking = {key: c for key, c in calls.items() if c.state == "asking" and state == DONE}
        if self.reply_id not in self._finished:
            for key, call in list(calls.items()):
                if key not in asking:
                    yield from self.translate(ToolUpdate(call.id, "failed"))
                elif len(self._messages) > 1:
                    # The next message is going to decline it.
                    yield from self.translate(ToolUpdate(call.id, "declined"))
        self._finished.add(self.reply_id or "")
        del self._messages[0]
        if not self._messages:
            self.is_over = True
            yield from self.end_response(state, asking)
        self._forget_attempt()

    def _close(self) -> Events:
        kind, self._open = self._open, None
        return self.end_prose(kind, self.part_id(kind)) if kind else ()

    def _written(self, translated: Events) -> Iterator[bytes]:
        # ASCII on one line, so that no text can end an event or begin another.
        return (
            f"data: {json.dumps(each, separators=(',', ':'))}\n\n".encode() for each in translated
        )


def part_id(reply_id: str, number: int, kind: type) -> str:
    return f"{reply_id}/{kind.__name__.lower()}{number}"
