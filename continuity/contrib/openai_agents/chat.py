"""A chat's handler and history for an agent of the Agents SDK."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from agents import Agent, StreamEvent

from continuity.contrib.chat import ids
from continuity.contrib.chat.events import Change
from continuity.contrib.chat.parts import ChatMessage, Reasoning, Text, ToolCall, ToolUpdate
from continuity.contrib.chat.run_reply import RunReply
from continuity.contrib.chat.transcript import History, Transcript, history_in_snapshot
from continuity.contrib.openai_agents import document
from continuity.contrib.openai_agents.turn_session import TurnSession
from continuity.contrib.openai_agents.turns import run_turn
from continuity.holding.facade import Facade
from continuity.inbox import Fail, Turn


async def chat_turn(agent: Agent[Any], turn: Turn, **options: Any) -> None:
    """Runs the agent on the turn's message, streams its reply, and saves the conversation."""
    if (reply := RunReply(turn)).is_resumed:
        return
    question: Any = {
        "type": "message",
        "role": "user",
        "content": reply.question,
        # The SDK keeps this in the session, and does not send it to a model.
        "provider_data": {ids.MARK: reply.mark},
    }
    session, forward = TurnSession(turn), partial(_forward, reply)
    async with turn.until_interrupted():
        result = await run_turn(
            agent, turn, [question], on_stream=forward, session=session, **options
        )
        if result.interruptions:
            raise Fail("A chat cannot wait for approval of a tool of the Agents SDK.")
        return
    if text := reply.text_missing_from(_messages_in(await session.get_items())):
        await session.add_items([{"role": "assistant", "content": text}])


def chat_history(backend: Facade) -> History:
    """For chat_urls(), with the store or the client of the inbox."""
    return history_in_snapshot(backend, lambda *stored: _messages_in(document.decode(*stored)))


def _forward(reply: RunReply, event: StreamEvent) -> None:
    if event.type == "raw_response_event":
        if event.data.type == "response.output_text.delta":
            reply.text(event.data.delta)
        elif event.data.type == "response.reasoning_summary_text.delta":
            reply.reasoning(event.data.delta)
    elif event.type == "run_item_stream_event" and event.item.type != "tool_approval_item":
        changes = _changes_in(event.item.to_input_item())
        reply.add(*(each for each in changes if isinstance(each, ToolCall | ToolUpdate)))


def _messages_in(items: Iterable[Any]) -> list[ChatMessage]:
    transcript = Transcript()
    for item in items:
        if item.get("role") == "user":
            mark = (item.get("provider_data") or {}).get(ids.MARK)
            transcript.ask(mark, _text_in(item["content"]))
        else:
            transcript.add(_changes_in(item))
    return transcript.messages()


def _changes_in(item: Any) -> Iterator[Change]:
    match item:
        case {"role": "assistant", "content": content}:
            yield Text(_text_in(content))
        case {"type": "reasoning", "summary": summary}:
            yield Reasoning(_text_in(summary))
        case {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}:
            yield ToolCall(call_id, name, _parsed(arguments))
        case {"type": "function_call_output", "call_id": call_id, "output": output}:
            yield ToolUpdate(call_id, "done", output)


def _text_in(content: Any) -> str:
    return (
        content if isinstance(content, str) else "".join(p.get("text", "") for p in content or ())
    )


def _parsed(arguments: str) -> Any:
    """A model's arguments need not be valid JSON."""
    try:
        return json.loads(arguments or "{}")
    except ValueError:
        return arguments
