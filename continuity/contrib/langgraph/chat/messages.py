"""LangChain's messages as a chat's."""

from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
)
from langgraph.types import Command, StateSnapshot

from continuity.contrib.chat import ids
from continuity.contrib.chat.events import Change
from continuity.contrib.chat.parts import (
    DECLINED,
    ChatMessage,
    Reasoning,
    Text,
    ToolCall,
    ToolUpdate,
)
from continuity.contrib.chat.transcript import Transcript
from continuity.contrib.langgraph.chat import approvals


def messages_in(value: Any) -> list[BaseMessage]:
    """Takes a state, or what a node has returned."""
    if isinstance(value, Command):
        return messages_in(value.update)
    if isinstance(value, list):
        return [each for update in value for each in messages_in(update)]
    found = (
        value.get("messages") if isinstance(value, Mapping) else getattr(value, "messages", None)
    )
    if isinstance(found, BaseMessage | Mapping | tuple):
        found = [found]
    return convert_to_messages(found) if isinstance(found, list) else []


def prose_in(message: BaseMessage) -> Iterator[Text | Reasoning]:
    for block in message.content_blocks:
        if block["type"] == "text":
            yield Text(block["text"])
        elif block["type"] == "reasoning":
            yield Reasoning(block.get("reasoning", ""))


def calls_in(message: BaseMessage) -> Iterator[ToolCall | ToolUpdate]:
    if isinstance(message, AIMessage):
        yield from (ToolCall(c["id"] or "", c["name"], c["args"]) for c in message.tool_calls)
    elif isinstance(message, ToolMessage):
        if message.text.startswith(DECLINED):
            yield ToolUpdate(message.tool_call_id, "declined")
        elif message.status == "error" or message.text == approvals.NOT_ASKED:
            yield ToolUpdate(message.tool_call_id, "failed")
        else:
            yield ToolUpdate(message.tool_call_id, "done", message.content)


def chat_in(state: StateSnapshot) -> list[ChatMessage]:
    transcript, has_marks = Transcript(), False
    for message in messages_in(state.values):
        changes: list[Change] = [*prose_in(message)] if isinstance(message, AIMessage) else []
        transcript.add([*changes, *calls_in(message)])
        if isinstance(message, HumanMessage):
            mark = message.response_metadata.get(ids.MARK)
            # Once a chat has begun, a human message without a mark is a node's prompt to its model.
            if mark or not has_marks:
                transcript.ask(mark, message.text)
            has_marks |= bool(mark)
    if state.interrupts:
        last = next(reversed(transcript.messages()), None)
        transcript.add(approvals.as_changes(state.interrupts, last))
    return transcript.messages()
