"""AG-UI's run input, its events, and its messages."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec import Raw, Struct

from continuity.contrib.chat.chats import Conversation
from continuity.contrib.chat.events import Start
from continuity.contrib.chat.parts import (
    DECLINED,
    FAILED,
    Answer,
    Calls,
    ChatMessage,
    Reasoning,
    Text,
    ToolCall,
)
from continuity.contrib.chat.requests import Posted, Question, decoded, text_in, unanswered_in
from continuity.contrib.chat.translator import (
    REPLY_FAILED,
    RESUME,
    Events,
    Json,
    Prose,
    Translator,
    part_id,
)
from continuity.types import CANCELLED, DONE, Message

ANSWER_SCHEMA = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
}


class _Part(Struct):
    type: str
    text: str = ""


class _Message(Struct):
    id: str
    role: str
    content: Raw = Raw(b"null")


class _Resume(Struct, rename="camel"):
    interrupt_id: str
    status: Literal["resolved", "cancelled"]
    payload: Raw = Raw(b"null")

    def as_answer(self) -> Answer:
        if self.status == "cancelled":
            return Answer(approved=False)
        return decoded(self.payload, Answer, "resume")


class Run(Struct, rename="camel"):
    thread_id: str
    run_id: str
    messages: list[_Message]
    resume: list[_Resume] | None = None


class _Copy(Struct):
    messages: list[Raw]


def read(data: bytes) -> tuple[Posted, Run]:
    run, question = decoded(data, Run, "body"), None
    if message := unanswered_in(run.messages):
        content: str | list[_Part] = decoded(message.content, str | list[_Part], "messages")  # type: ignore[arg-type]
        parts = [_Part("text", content)] if isinstance(content, str) else content
        question = Question(message.id, text_in((each.type, each.text) for each in parts))
    resume = run.resume or []
    # The client has to cancel its interrupts to send a message, which declines them anyway.
    if question and all(each.status == "cancelled" for each in resume):
        resume = []
    return Posted(run.thread_id, question, {r.interrupt_id: r.as_answer() for r in resume}), run


class AgUi(Translator):
    def __init__(self, messages: Sequence[Message], run: Run, body: bytes) -> None:
        super().__init__(messages)
        self._ids = {"threadId": run.thread_id, "runId": run.run_id}
        self._headings = run.messages
        self._body = body
        """Only a snapshot makes the client drop a message, and it has to list all the others."""
        self._streamed: dict[str, Json] = {}
        """By id, the messages that this response has added. Their content is a list of deltas."""

    def begin_response(self) -> Events:
        yield {"type": "RUN_STARTED", **self._ids}

    def begin_reply(self, start: Start) -> Iterator[Json]:
        if start.declined:
            calls = Calls(start.declined.id)
            for call in (each for each in start.declined.parts if isinstance(each, ToolCall)):
                unique_id = calls.add(call)
                if call.state == "asking":
                    yield from self._result(unique_id, DECLINED)
        self.skip_parts(start.reply)
        yield from self._replace_reply(start.reply.id, _messages_in(start.reply))

    def drop_attempt(self) -> Events:
        return self._replace_reply(self.reply_id, []) if self.reply_id else ()

    def _replace_reply(self, reply_id: str, replacement: list[Json]) -> Iterator[Json]:
        ids = [*(each.id for each in self._headings), *self._streamed]
        if not replacement and not any(each.startswith(f"{reply_id}/") for each in ids):
            return
        posted = (json.loads(bytes(each)) for each in decoded(self._body, _Copy, "body").messages)
        streamed = (_joined(each) for each in self._streamed.values())
        kept = {each["id"]: each for each in (*posted, *streamed)}
        own = [kept.pop(key) for key in list(kept) if key.startswith(f"{reply_id}/")]
        kept |= {each["id"]: each for each in replacement}
        # If a snapshot has no reasoning at all, the client keeps its own. So empty that instead.
        if not any(each["role"] == "reasoning" for each in kept.values()):
            kept |= {m["id"]: {**m, "content": ""} for m in own if m["role"] == "reasoning"}
        self._streamed = {
            k: v for k, v in self._streamed.items() if not k.startswith(f"{reply_id}/")
        }
        self._streamed |= {
            key: each for key, each in kept.items() if key.startswith(f"{reply_id}/")
        }
        yield {"type": "MESSAGES_SNAPSHOT", "messages": list(kept.values())}

    def begin_prose(self, kind: Prose, part_id: str) -> Iterator[Json]:
        role = "assistant" if kind is Text else "reasoning"
        self._streamed[part_id] = {"id": part_id, "role": role, "content": []}
        if kind is Reasoning:
            yield {"type": "REASONING_START", "messageId": part_id}
        yield {"type": f"{_name_of(kind)}_START", "messageId": part_id, "role": role}

    def prose(self, kind: Prose, part_id: str, text: str) -> Events:
        self._streamed[part_id]["content"].append(text)
        yield {"type": f"{_name_of(kind)}_CONTENT", "messageId": part_id, "delta": text}

    def end_prose(self, kind: Prose, part_id: str) -> Iterator[Json]:
        yield {"type": f"{_name_of(kind)}_END", "messageId": part_id}
        if kind is Reasoning:
            yield {"type": "REASONING_END", "messageId": part_id}

    def call(self, unique_id: str, call: ToolCall) -> Iterator[Json]:
        message = _calling(self.part_id(ToolCall), unique_id, call)
        self._streamed[message["id"]] = message
        named = {"toolCallName": call.name, "parentMessageId": message["id"]}
        yield {"type": "TOOL_CALL_START", "toolCallId": unique_id, **named}
        yield {"type": "TOOL_CALL_ARGS", "toolCallId": unique_id, "delta": json.dumps(call.input)}
        yield {"type": "TOOL_CALL_END", "toolCallId": unique_id}

    def outcome(self, unique_id: str, call: ToolCall) -> Events:
        return () if (content := _content_of(call)) is None else self._result(unique_id, content)

    def _result(self, unique_id: str, content: str) -> Events:
        message = _answering(unique_id, content)
        self._streamed[message["id"]] = message
        named = {"messageId": message["id"], "toolCallId": unique_id}
        yield {"type": "TOOL_CALL_RESULT", **named, "content": content, "role": "tool"}

    def break_off(self) -> Events:
        yield {"type": "RUN_ERROR", "message": "Run again to get the reply.", "code": RESUME}

    def end_response(self, state: str, asking: dict[str, ToolCall]) -> Iterator[Json]:
        if state not in (DONE, CANCELLED):
            yield {"type": "RUN_ERROR", "message": REPLY_FAILED, "code": "failed"}
            return
        outcome: Json = {"type": "success" if state == DONE else "cancelled"}
        if asking:
            interrupts = [_interrupt(key, call) for key, call in asking.items()]
            outcome = {"type": "interrupt", "interrupts": interrupts}
        yield {"type": "RUN_FINISHED", **self._ids, "outcome": outcome}


def messages_of(conversation: Conversation) -> list[Json]:
    messages = []
    for message in conversation.messages:
        if message.role == "assistant":
            messages += _messages_in(message)
        else:
            messages.append({"id": message.id, "role": "user", "content": message.text})
        if state := conversation.states.get(message.id):
            messages[-1].setdefault("metadata", {})["state"] = state
    return messages


def _messages_in(reply: ChatMessage) -> list[Json]:
    """One for each part, and one for each result."""
    calls, messages = Calls(reply.id), []
    for number, part in enumerate(reply.parts, 1):
        message_id = part_id(reply.id, number, type(part))
        if not isinstance(part, ToolCall):
            role = "assistant" if isinstance(part, Text) else "reasoning"
            messages.append(dict[str, Any](id=message_id, role=role, content=part.text))
            continue
        messages.append(_calling(message_id, unique_id := calls.add(part), part))
        if part.state == "asking":
            messages[-1]["metadata"] = {"interrupt": _interrupt(unique_id, part)}
        if (content := _content_of(part)) is not None:
            messages.append(_answering(unique_id, content))
    return messages


def _calling(message_id: str, unique_id: str, call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": json.dumps(call.input)}
    calls = [{"id": unique_id, "type": "function", "function": function}]
    return {"id": message_id, "role": "assistant", "toolCalls": calls}


def _answering(unique_id: str, content: str) -> Json:
    return {
        "id": f"{unique_id}/result",
        "role": "tool",
        "toolCallId": unique_id,
        "content": content,
    }


def _content_of(call: ToolCall) -> str | None:
    if call.state == "done":
        return call.output if isinstance(call.output, str) else json.dumps(call.output)
    return {"failed": FAILED, "declined": DECLINED}.get(call.state)


def _interrupt(unique_id: str, call: ToolCall) -> Json:
    named = {"id": call.approval_id, "toolCallId": unique_id}
    return {**named, "reason": "tool_call", "responseSchema": ANSWER_SCHEMA}


def _joined(message: Json) -> Json:
    content = message.get("content")
    return {**message, "content": "".join(content)} if isinstance(content, list) else message


def _name_of(kind: Prose) -> str:
    return "TEXT_MESSAGE" if kind is Text else "REASONING_MESSAGE"
