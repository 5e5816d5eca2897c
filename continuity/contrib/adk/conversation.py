"""What identifies a model call: its conversation, without anything that a retry may change."""

import json
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from google.adk.agents.callback_context import CallbackContext
from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.genai.types import Content
from pydantic import BaseModel

from continuity.contrib.adk.internals import INSTRUCTION_TAGS, RELAYED_START


def of_request(context: CallbackContext, request: LlmRequest) -> list[Any]:
    events = context.session.events
    said = {_first_text(each.content) for each in events if each.content}
    extra = (context.run_config and context.run_config.model_input_context) or []

    def is_relayed(content: Content) -> bool:
        """Whether the content quotes another agent."""
        return (text := _first_text(content)).startswith(RELAYED_START) and text not in said

    def is_instruction(content: Content) -> bool:
        if (text := _first_text(content)) and text in said:
            return False
        return content in extra or any(tag in text for tag in INSTRUCTION_TAGS)

    contents = [each for each in request.contents if not is_instruction(each)]
    conversation: list[Any] = [context.agent_name]
    for at, (relayed, group) in enumerate(groupby(contents, is_relayed)):
        if relayed:
            endings = _endings_of_branches(context) if at == 0 else []
            # Parallel agents finish in any order.
            conversation += sorted(parts_of(endings or group), key=json.dumps)
        else:
            conversation += parts_of(group)
    return conversation


def of_events(events: Iterable[Event]) -> list[Any]:
    return parts_of(each.content for each in sorted(events, key=lambda each: each.branch or ""))


def parts_of(contents: Iterable[Content | None]) -> list[Any]:
    """A flat list, because a reply that came in several pieces is replayed as one."""
    without_ids = {"function_call": {"id"}, "function_response": {"id"}}
    return [
        [content.role, as_plain_json(part, without_ids)]
        for content in filter(None, contents)
        for part in content.parts or []
    ]


def as_plain_json(model: BaseModel, exclude: dict[str, set[str]] | None = None) -> Any:
    dumped = model.model_dump(mode="json", exclude_none=True, exclude=exclude, fallback=str)
    return json.loads(json.dumps(dumped), parse_constant=lambda constant: None)


def _endings_of_branches(context: CallbackContext) -> list[Content]:
    """The last content from each parallel agent that has just finished, if there are any.

    An agent with include_contents="none" sees only the agent that happened to finish last.
    """
    above = f"{context.branch}." if context.branch else ""
    endings: dict[str, Content] = {}
    for event in context.session.events:
        if not event.content or event.author == context.agent_name:
            continue
        if event.branch and event.branch.startswith(above):
            endings[event.branch] = event.content
        elif event.branch in (None, context.branch):
            endings.clear()
    return list(endings.values())


def _first_text(content: Content) -> str:
    return (content.parts[0].text or "") if content.parts else ""
