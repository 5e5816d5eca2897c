"""A chat's handler and history for an ADK runner."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from google.adk.agents.run_config import RunConfig
from google.adk.events import Event
from google.adk.runners import Runner
from google.genai.types import ModelContent, UserContent

from continuity.contrib.adk.document import StoredSession, as_event
from continuity.contrib.adk.streaming import place_of
from continuity.contrib.adk.turns import run_turn
from continuity.contrib.chat import ids
from continuity.contrib.chat.events import Change
from continuity.contrib.chat.parts import ChatMessage, Reasoning, Text, ToolCall, ToolUpdate
from continuity.contrib.chat.run_reply import RunReply
from continuity.contrib.chat.transcript import History, Transcript, history_in_snapshot
from continuity.holding.facade import Facade
from continuity.inbox import Fail, Turn


async def chat_turn(
    runner: Runner, turn: Turn, *, run_config: RunConfig | None = None, **options: Any
) -> None:
    """Runs the agent on the turn's message, streams its reply, and saves the session."""
    if (reply := RunReply(turn)).is_resumed:
        return
    config = run_config or RunConfig()
    marked = {**(config.custom_metadata or {}), ids.MARK: reply.mark}
    options["run_config"] = config.model_copy(update={"custom_metadata": marked})
    forward = partial(_forward, reply, speakers := list[Event]())
    async with turn.until_interrupted():
        question = UserContent(reply.question)
        events = await run_turn(runner, turn, question, on_stream=forward, **options)
        if events and (last := events[-1]).error_code:
            raise RuntimeError(f"{last.error_code}: {last.error_message}")
        if any(each.actions.requested_tool_confirmations for each in events):
            raise Fail("A chat cannot wait for the confirmation of an ADK tool.")
        return
    stored = StoredSession.decode(await turn.aload(), turn.identity)
    if stored and (text := reply.text_missing_from(_messages_in(stored))) and speakers:
        said = Event(**place_of(speakers[0]), content=ModelContent(text))
        await runner.session_service.append_event(stored.as_session({}, None), said)


def chat_history(backend: Facade) -> History:
    """For chat_urls(), with the store or the client of the inbox."""
    return history_in_snapshot(backend, lambda *saved: _messages_in(StoredSession.decode(*saved)))


def _forward(reply: RunReply, speakers: list[Event], event: Event) -> None:
    """Each text comes in partial events, and each call and result in a complete one."""
    for change in _changes_in(event):
        if isinstance(change, Text | Reasoning) == bool(event.partial):
            speakers[:] = [event]
            reply.add(change)


def _messages_in(stored: StoredSession | None) -> list[ChatMessage]:
    transcript = Transcript()
    for event in _not_rewound(map(as_event, stored.events if stored else ())):
        changes = list(_changes_in(event))
        if event.author != "user":
            transcript.add(changes)
        elif texts := [each.text for each in changes if isinstance(each, Text)]:
            transcript.ask((event.custom_metadata or {}).get(ids.MARK), "\n".join(texts))
    return transcript.messages()


def _not_rewound(events: Iterable[Event]) -> list[Event]:
    kept: list[Event] = []
    for event in events:
        if not (target := event.actions.rewind_before_invocation_id):
            kept.append(event)
        elif target in (invocations := [each.invocation_id for each in kept]):
            del kept[invocations.index(target) :]
    return kept


def _changes_in(event: Event) -> Iterator[Change]:
    for part in (event.content and event.content.parts) or ():
        if part.text:
            yield Reasoning(part.text) if part.thought else Text(part.text)
        elif call := part.function_call:
            yield ToolCall(call.id or "", call.name or "", call.args)
        elif result := part.function_response:
            # ADK reports a tool's failure under this key.
            if "error" in (result.response or {}):
                yield ToolUpdate(result.id or "", "failed")
            else:
                yield ToolUpdate(result.id or "", "done", result.response)
