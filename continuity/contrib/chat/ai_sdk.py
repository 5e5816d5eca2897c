"""The AI SDK's requests, its UI message stream, and its UI messages."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Raw, Struct

from continuity.contrib.chat import ids
from continuity.contrib.chat.chats import Conversation
from continuity.contrib.chat.events import Start
from continuity.contrib.chat.parts import FAILED, Answer, Calls, ChatMessage, Text, ToolCall
from continuity.contrib.chat.requests import Posted, Question, decoded, text_in, unanswered_in
from continuity.contrib.chat.translator import REPLY_FAILED, RESUME, Events, Json, Prose, Translator
from continuity.protocol import validation
from continuity.types import CANCELLED, DONE, PENDING_STATES, Message

HEADERS = {"x-vercel-ai-ui-message-stream": "v1"}


class _Approval(Struct):
    id: str
    approved: bool | None = None
    reason: str | None = None


class _Part(Struct, rename="camel"):
    type: str
    text: str = ""
    state: str = ""
    tool_call_id: str = ""
    approval: _Approval | None = None


class _Message(Struct):
    id: str
    role: str
    parts: Raw

    def read_parts(self) -> list[_Part]:
        return decoded(self.parts, list[_Part], "messages")


class _Body(Struct, rename="camel"):
    id: str
    messages: list[_Message]
    trigger: Literal["submit-message", "regenerate-message"] = "submit-message"
    message_id: str | None = None


def read(data: bytes) -> tuple[Posted, dict[str, str]]:
    """Also returns the state of each call in the reply that the browser is going to continue."""
    body = decoded(data, _Body, "body")
    users = [each for each in body.messages if each.role == "user"]
    if body.trigger == "regenerate-message" and users:
        return Posted(body.id, retry_of=users[-1].id), {}
    named = [each for each in body.messages if each.id == body.message_id] or body.messages
    if named and named[-1].role == "assistant":
        parts = named[-1].read_parts()
        given = (p.approval for p in parts if p.approval and p.state == "approval-responded")
        if answers := {each.id: Answer(each.approved is True, each.reason) for each in given}:
            return Posted(body.id, answers=answers), {p.tool_call_id: p.state for p in parts}
    if message := unanswered_in(body.messages):
        text = text_in((each.type, each.text) for each in message.read_parts())
        return Posted(body.id, Question(message.id, text)), {}
    raise validation.invalid("messages", "must end with a user's message or answers to approvals")


class AiSdk(Translator):
    end_marker = b"data: [DONE]\n\n"

    def __init__(self, messages: Sequence[Message], known: dict[str, str] | None = None) -> None:
        """`known` is as from read(). The client adds to that reply, and replaces any other."""
        super().__init__(messages)
        self._known = dict(known or {})
        self._adds = bool(known)

    def begin_reply(self, start: Start) -> Events:
        if self._adds:
            self.skip_parts(start.reply)
            return [{"type": "start"}]
        earlier = self.translate_parts(start.reply)
        self.has_output = bool(earlier)
        return [{"type": "start", "messageId": start.reply.id}, *earlier]

    def begin_prose(self, kind: Prose, part_id: str) -> Events:
        yield {"type": f"{_name_of(kind)}-start", "id": part_id}

    def prose(self, kind: Prose, part_id: str, text: str) -> Events:
        yield {"type": f"{_name_of(kind)}-delta", "id": part_id, "delta": text}

    def end_prose(self, kind: Prose, part_id: str) -> Events:
        yield {"type": f"{_name_of(kind)}-end", "id": part_id}

    def call(self, unique_id: str, call: ToolCall) -> Events:
        self._known[unique_id] = "input-available"
        named = {"toolCallId": unique_id, "toolName": call.name}
        yield {"type": "tool-input-available", **named, "input": call.input}

    def outcome(self, unique_id: str, call: ToolCall) -> Iterator[Json]:
        match call.state:
            case "done":
                event = {"type": "tool-output-available", "output": call.output}
            case "failed":
                event = {"type": "tool-output-error", "errorText": FAILED}
            case "declined":
                event = {"type": "tool-output-denied"}
            case _:
                return
        if unique_id not in self._known:
            yield from self.call(unique_id, call)
        self._known[unique_id] = "ended"
        yield {**event, "toolCallId": unique_id}

    def drop_attempt(self) -> Events:
        """No chunk takes text back in version 6, so the page has to resume."""
        self.is_over = self.has_output
        return self.break_off() if self.is_over else ()

    def break_off(self) -> Events:
        yield {"type": "error", "errorText": RESUME}

    def end_response(self, state: str, asking: dict[str, ToolCall]) -> Iterator[Json]:
        # A client posts again and again while one of its answers has no outcome.
        for key in [key for key, known in self._known.items() if known == "approval-responded"]:
            yield {"type": "tool-output-error", "toolCallId": key, "errorText": FAILED}
        for key, call in asking.items():
            if key not in self._known:
                yield from self.call(key, call)
            yield {
                "type": "tool-approval-request",
                "toolCallId": key,
                "approvalId": call.approval_id,
            }
        if state in (DONE, CANCELLED):
            yield {"type": "finish" if state == DONE else "abort"}
        else:
            yield {"type": "error", "errorText": REPLY_FAILED}


def messages_of(conversation: Conversation) -> list[Json]:
    messages, taken = [], {each.id for each in conversation.messages}
    for message in conversation.messages:
        messages.append({"id": message.id, "role": message.role, "parts": _parts_of(message)})
        if state := conversation.states.get(message.id):
            messages[-1]["metadata"] = {"state": state}  # type: ignore[assignment]
        # The client would put a replayed reply last, behind the user's later messages.
        reply_id, is_last = ids.of_reply(message.id), message is conversation.messages[-1]
        is_waiting = state in PENDING_STATES and message.role == "user"
        if is_waiting and not is_last and reply_id not in taken:
            messages.append({"id": reply_id, "role": "assistant", "parts": []})
    return messages


def _parts_of(message: ChatMessage) -> list[Json]:
    calls, done = Calls(message.id), {"state": "done"} if message.role == "assistant" else {}
    return [
        _tool_part(calls.add(part), part)
        if isinstance(part, ToolCall)
        else {"type": _name_of(type(part)), "text": part.text, **done}
        for part in message.parts
    ]


def _tool_part(unique_id: str, call: ToolCall) -> Json:
    approval = {"id": call.approval_id or unique_id}
    by_state: dict[str, Json] = {
        "called": {"state": "input-available"},
        "asking": {"state": "approval-requested", "approval": approval},
        # As "approval-responded", the client would post the answer again.
        "approved": {"state": "input-available"},
        "done": {"state": "output-available", "output": call.output},
        "failed": {"state": "output-error", "errorText": FAILED},
        "declined": {"state": "output-denied", "approval": {**approval, "approved": False}},
    }
    named = {"type": f"tool-{call.name}", "toolCallId": unique_id}
    return {**named, "input": call.input, **by_state[call.state]}


def _name_of(kind: Prose) -> str:
    return "text" if kind is Text else "reasoning"
