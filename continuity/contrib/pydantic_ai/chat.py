"""A chat's handler and history for a Pydantic AI agent."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from uuid import uuid4

from pydantic_ai import RunContext, capture_run_messages
from pydantic_ai import messages as pai
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import ReinjectSystemPrompt
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ModelRequest, ModelResponse
from pydantic_ai.tools import DeferredToolRequests, DeferredToolResults, ToolDenied
from pydantic_ai.ui.vercel_ai import VercelAIAdapter
from pydantic_ai.ui.vercel_ai import request_types as ui

from continuity.concurrency.context import bound
from continuity.contrib.chat import ids
from continuity.contrib.chat.parts import (
    ChatMessage,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolState,
    ToolUpdate,
    as_dicts,
)
from continuity.contrib.chat.run_reply import RunReply
from continuity.contrib.chat.transcript import History, Transcript, history_in_snapshot
from continuity.contrib.pydantic_ai.capability import ContinuityDurability, event_listener
from continuity.contrib.turns import checked_turn
from continuity.holding.facade import Facade
from continuity.inbox import Fail, Turn
from continuity.protocol import validation

# In the last message's metadata: by the id of each call that waits, the id of its approval.
APPROVALS = "continuity_approvals"
# The answer's message may have failed after the tool had acted.
MOVED_ON = "The user moved on. Check whether this was done before you try it again."
STATES: dict[str, ToolState] = {
    "output-available": "done",
    "output-error": "failed",
    "output-denied": "declined",
}


async def chat_turn(agent: AbstractAgent[Any, Any], turn: Turn, **options: Any) -> None:
    """Runs the agent on the turn's message, streams its reply, and saves the conversation."""
    if not isinstance(agent, AbstractAgent) or not ContinuityDurability.from_agent(agent):
        raise validation.invalid(
            "agent", "must be an Agent with the ContinuityDurability capability"
        )
    history = _decoded(await checked_turn(turn).aload())
    # Only an approval needs the last reply, which takes converting the whole conversation.
    needs_last = ids.is_answers(turn.message) or (history and _metadata(history[-1], APPROVALS))
    reply = RunReply(turn, as_dicts(_messages_in(history)[-1:]) if needs_last else ())
    if reply.is_resumed and not reply.answers:
        return
    if history:
        history[-1] = _with_metadata(history[-1], APPROVALS, {})
    if reply.is_resumed:
        answers = {c.id: a.approved or ToolDenied(a.refusal) for c, a in reply.answers}
        options["deferred_tool_results"] = DeferredToolResults(approvals={**answers})
    else:
        # The request is made here, so that a stop before the run's first step still keeps it.
        history.append(_request_for(reply))
    marks = {key: mark for each in history for key, mark in _metadata(each, ids.MARK).items()}
    # Pydantic AI itself adds a system prompt only to an empty history.
    options["capabilities"] = [ReinjectSystemPrompt(), *options.get("capabilities", ())]
    forward = _Forwarder(reply, run_id := options.setdefault("run_id", uuid4().hex))
    with bound(event_listener, (turn, forward)), capture_run_messages() as captured:
        async with turn.until_interrupted():
            result = await agent.run(message_history=history, **options)
            *earlier, last = result.all_messages()
            asking = _with_metadata(last, APPROVALS, _ask(reply, result.output))
            turn.save(ModelMessagesTypeAdapter.dump_json(_marked([*earlier, asking], marks)))
            return
    *earlier, last = captured or history
    # In that state, the next run closes the calls that have no result.
    kept = _marked([*earlier, replace(last, state="interrupted")], marks)
    if text := reply.text_missing_from(_messages_in(kept)):
        kept.append(ModelResponse([pai.TextPart(text)], run_id=run_id))
    turn.save(ModelMessagesTypeAdapter.dump_json(kept))


def chat_history(backend: Facade) -> History:
    """For chat_urls(), with the store or the client of the inbox."""
    return history_in_snapshot(backend, lambda data, identity: _messages_in(_decoded(data)))


def _decoded(data: bytes | None) -> list[ModelMessage]:
    return ModelMessagesTypeAdapter.validate_json(data or b"[]")


def _marked(messages: list[ModelMessage], marks: dict[str, str]) -> list[ModelMessage]:
    """Pydantic AI drops a request's metadata when it merges two, so a mark names its prompt."""
    return [
        _with_metadata(
            each, ids.MARK, {key: marks[key] for key in _prompts_in(each) if key in marks}
        )
        for each in messages
    ]


def _prompts_in(message: ModelMessage) -> dict[str, str]:
    """By its time, each prompt's text."""
    prompts = {}
    for part in message.parts:
        if isinstance(part, pai.UserPromptPart):
            content = [part.content] if isinstance(part.content, str) else part.content
            texts = (each for each in content if isinstance(each, str))
            prompts[part.timestamp.isoformat()] = "\n".join(texts)
    return prompts


def _metadata(message: ModelMessage, key: str) -> dict[str, str]:
    return dict((message.metadata or {}).get(key, {}))


def _with_metadata(message: ModelMessage, key: str, value: dict[str, str]) -> ModelMessage:
    others = {name: each for name, each in (message.metadata or {}).items() if name != key}
    return replace(message, metadata=({**others, key: value} if value else others) or None)


def _request_for(reply: RunReply) -> ModelRequest:
    """Pydantic AI refuses a prompt while a call has no answer."""
    denials = [
        pai.ToolReturnPart(call.name, MOVED_ON, call.id, outcome="denied")
        for call, _ in reply.answers
    ]
    prompt = pai.UserPromptPart(reply.question)
    return ModelRequest(
        [*denials, prompt], metadata={ids.MARK: {prompt.timestamp.isoformat(): reply.mark}}
    )


def _ask(reply: RunReply, output: object) -> dict[str, str]:
    if not isinstance(output, DeferredToolRequests):
        return {}
    if output.calls or any(each.ui_visibility == "private" for each in output.approvals):
        raise Fail("A chat cannot wait for an external tool, or for approval of a private one.")
    approvals = {each.tool_call_id: uuid4().hex for each in output.approvals}
    reply.add(*(ToolUpdate(call, "asking", approval_id=key) for call, key in approvals.items()))
    return approvals


class _Forwarder:
    """The model's events come inside its step, and the tools' events in every attempt."""

    def __init__(self, reply: RunReply, run_id: str) -> None:
        self._reply = reply
        self._run_id = run_id
        self._native: dict[str, pai.NativeToolCallPart] = {}
        # A resumed run announces these calls again.
        self._answered = {call.id for call, _ in reply.answers if reply.is_resumed}

    def __call__(self, ctx: RunContext[Any], event: pai.AgentStreamEvent) -> None:
        reply = self._reply
        # An agent that a tool runs does not speak to the user.
        match event if ctx.run_id == self._run_id else None:
            case pai.PartStartEvent(part=pai.TextPart(content=text)):
                reply.text(text)
            case pai.PartDeltaEvent(delta=pai.TextPartDelta(content_delta=text)):
                reply.text(text)
            case pai.PartStartEvent(part=pai.ThinkingPart(content=text)):
                reply.reasoning(text)
            case pai.PartDeltaEvent(delta=pai.ThinkingPartDelta(content_delta=str(text))):
                reply.reasoning(text)
            case pai.PartEndEvent(part=pai.NativeToolCallPart() as native):
                self._native[native.tool_call_id] = native
            case pai.PartStartEvent(part=pai.NativeToolReturnPart() as returned):
                if called := self._native.get(returned.tool_call_id):
                    reply.add(*_parts_in([ModelResponse([called, returned])]))
            case pai.ToolCallEvent(part=call) if call.tool_call_id not in self._answered:
                reply.add(*_parts_in([ModelResponse([call])]))
            case pai.ToolResultEvent(part=result):
                self._answered.discard(result.tool_call_id)
                reply.add(*_updates_for(result, ctx.messages))


def _updates_for(result: Any, messages: Sequence[ModelMessage]) -> Iterator[ToolUpdate]:
    """The call says whether the browser may see its result."""
    calls = (c for m in reversed(messages) if isinstance(m, ModelResponse) for c in m.tool_calls)
    if call := next((each for each in calls if each.tool_call_id == result.tool_call_id), None):
        for part in _parts_in([ModelResponse([call]), ModelRequest([result])]):
            if isinstance(part, ToolCall):
                yield ToolUpdate(part.id, part.state, part.output)


def _parts_in(messages: Sequence[ModelMessage]) -> list[Part]:
    shown = VercelAIAdapter.dump_messages(messages, sdk_version=6)
    return [part for each in shown if each.role == "assistant" for part in _converted(each)]


def _converted(message: ui.UIMessage) -> Iterator[Part]:
    for part in message.parts:
        if isinstance(part, ui.TextUIPart):
            yield Text(part.text)
        elif isinstance(part, ui.ReasoningUIPart):
            yield Reasoning(part.text)
        elif part.type.startswith("tool-"):
            call: Any = part
            state, output = STATES.get(call.state, "called"), getattr(call, "output", None)
            name = call.type.removeprefix("tool-")
            yield ToolCall(call.tool_call_id, name, call.input, state, output)


def _messages_in(messages: Sequence[ModelMessage]) -> list[ChatMessage]:
    """Pydantic AI's converter leaves out what a tool's `ui_visibility` hides."""
    transcript, start = Transcript(), 0
    for at, message in enumerate(messages):
        marks = _metadata(message, ids.MARK)
        # A prompt beside a tool's result comes from the tool, unless it has our mark.
        has_result = any(isinstance(each, pai.ToolReturnPart) for each in message.parts)
        for key, text in _prompts_in(message).items():
            if key in marks or not (marks or has_result):
                # This request may also have results for the reply before it.
                transcript.add(_parts_in(messages[start : at + 1]))
                transcript.ask(marks.get(key), text)
                start = at + 1
    transcript.add(_parts_in(messages[start:]))
    asking = _metadata(messages[-1], APPROVALS) if messages else {}
    transcript.add(ToolUpdate(call, "asking", approval_id=key) for call, key in asking.items())
    return transcript.messages()
