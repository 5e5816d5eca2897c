"""What a chat's handler writes its reply with."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from uuid import uuid4

import msgspec

from continuity.contrib.chat import events, ids
from continuity.contrib.chat.events import Change, Start, applied
from continuity.contrib.chat.parts import (
    Answer,
    ChatMessage,
    Reasoning,
    Text,
    ToolCall,
    ToolUpdate,
    as_dicts,
    checked_messages,
)
from continuity.contrib.chat.transcript import (
    History,
    empty_reply,
    history_in_snapshot,
    shown_input,
)
from continuity.contrib.turns import checked_turn, copy_chunks
from continuity.holding.facade import Facade
from continuity.inbox import Fail, Turn
from continuity.protocol import validation


class Reply:
    """Each call adds to the turn's stream at once, from any thread or task of the turn."""

    question: str = ""
    """The message's text. It is empty if the message answers approvals."""
    is_resumed: bool = False
    """Whether the message answers approvals, so that the last reply goes on."""
    answers: Sequence[tuple[ToolCall, Answer]] = ()
    """Each call that was waiting for approval. Any message but an answer declines them all."""

    def __init__(self, turn: Turn, history: Iterable[Mapping[str, Any]] = ()) -> None:
        """`history` is the chat before this turn. Only its last message can have open approvals."""
        self._turn = checked_turn(turn)
        self._before = checked_messages(history)
        # The turn's chunks, which include those that a reused step has emitted again.
        self._chunks = copy_chunks(turn)
        self._mark = ids.mark_of(turn.message)
        self.is_resumed = ids.is_answers(turn.message)
        self._start = self._resume() if self.is_resumed else self._begin()
        turn.emit(events.encode(self._start))
        for call, answer in self.answers if self.is_resumed else ():
            self._add(ToolUpdate(call.id, "approved" if answer.approved else "declined"))

    def text(self, text: str) -> None:
        self._add(Text(_checked_text(text, "text")))

    def reasoning(self, text: str) -> None:
        self._add(Reasoning(_checked_text(text, "text")))

    def tool_call(self, name: str, input: object, *, call_id: str | None = None) -> str:  # noqa: A002
        """Returns the call's id, by which the calls below name it."""
        call_id = _checked_text(call_id or uuid4().hex, "call_id")
        self._add(ToolCall(call_id, _checked_text(name, "name"), input))
        return call_id

    def tool_result(self, call_id: str, output: object) -> None:
        self._add(ToolUpdate(self._checked_call(call_id), "done", output))

    def tool_error(self, call_id: str) -> None:
        self._add(ToolUpdate(self._checked_call(call_id), "failed"))

    def ask_approval(self, call_id: str) -> None:
        """The user is asked once the turn has committed. The answer is another message."""
        self._add(ToolUpdate(self._checked_call(call_id), "asking", approval_id=uuid4().hex))

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The history, the user's message, and the reply so far, as JSON values."""
        return as_dicts([*self._before, reply] if (reply := self._whole()).parts else self._before)

    def save(self) -> None:
        """Makes `messages` the agent's state, for saved_history() and for the next turn."""
        self._turn.save(json.dumps(self.messages).encode())

    def _add(self, change: Change) -> None:
        if chunk := events.encode(change):
            self._turn.emit(chunk)

    def _whole(self) -> ChatMessage:
        return applied(self._start.reply, map(events.decode, self._chunks.copy()))

    def _begin(self) -> Start:
        self.question = (self._turn.message.data or b"").decode(errors="replace")
        declined = None
        if self._before and (asked := self._before[-1].open_approvals.values()):
            self.answers = [(call, Answer(approved=False)) for call in asked]
            declined = self._before.pop()
            self._before.append(applied(declined, (ToolUpdate(c.id, "declined") for c in asked)))
        self._before += shown_input(self._mark, self.question)
        return Start(empty_reply(self._mark), declined)

    def _resume(self) -> Start:
        try:
            given = msgspec.json.decode(self._turn.message.data or b"", type=dict[str, Answer])
        except ValueError as error:
            raise Fail(f"The message does not have answers to approvals: {error}") from None
        if not self._before or self._before[-1].role != "assistant":
            return Start(empty_reply(self._mark))
        asked = (last := self._before.pop()).open_approvals
        # An earlier message may have declined these approvals since the route checked them.
        if given.keys() == asked.keys():
            self.answers = [(call, given[approval]) for approval, call in asked.items()]
        return Start(last)

    def _checked_call(self, call_id: str) -> str:
        recent = map(events.decode, reversed(self._chunks))
        for parts in (recent, self._start.reply.parts):
            if any(isinstance(each, ToolCall) and each.id == call_id for each in parts):
                return call_id
        raise validation.invalid("call_id", "must be that of a tool call in this reply")


def saved_history(backend: Facade) -> History:
    """For chat_urls(), if the handler calls Reply.save()."""
    return history_in_snapshot(backend, lambda data, identity: checked_messages(json.loads(data)))


def _checked_text(given: object, field: str) -> str:
    if not isinstance(given, str):
        raise validation.invalid(field, f"must be a str, not {type(given).__name__}")
    return given
