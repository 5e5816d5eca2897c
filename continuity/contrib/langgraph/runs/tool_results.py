"""Adds the results that tool calls lack after new input has dropped their tasks.

Models refuse a history that has a tool call without a result.
"""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.base import CheckpointTuple, PendingWrite
from langgraph.checkpoint.serde.types import TASKS
from pydantic import BaseModel

from continuity.contrib.langgraph.internals import TRIGGER_PREFIX
from continuity.contrib.langgraph.runs.states import States

UNFINISHED = "This call did not finish. It is not known whether it had any effect."

Completed = dict[str, list[Any]]
"""By channel, the messages with the missing results added: what the tool returned, or an error."""


def in_root(states: States, saved: CheckpointTuple | None, given: object) -> Completed:
    if saved is None or not (state := states.at(saved._replace(pending_writes=[]))).tasks:
        return {}
    return _completed(states.by_channel(state), saved.pending_writes, given)


def in_subgraph(saved: CheckpointTuple) -> Completed:
    values = saved.checkpoint["channel_values"]
    has_tasks = values.get(TASKS) or any(name.startswith(TRIGGER_PREFIX) for name in values)
    return _completed(values, saved.pending_writes, None) if has_tasks else {}


def _completed(
    values: Mapping[str, Any], writes: list[PendingWrite] | None, given: object
) -> Completed:
    supplied = {_call_answered_by(each) for each in _results_in(given)}
    changed = {}
    for name, messages in values.items():
        if not isinstance(messages, list):
            continue
        replies = (n for n in reversed(range(len(messages))) if isinstance(messages[n], AIMessage))
        if (at := next(replies, None)) is None:
            continue
        answered = supplied | {_call_answered_by(each) for each in messages[at:]}
        if not (calls := [each for each in messages[at].tool_calls if each["id"] not in answered]):
            continue
        written = _results_in([value for _, channel, value in writes or () if channel == name])
        returned = {each.tool_call_id: each for each in written if isinstance(each, ToolMessage)}
        results = [returned.get(each["id"]) or _unfinished(each) for each in calls]
        results = [each.model_copy(update={"id": each.id or str(uuid4())}) for each in results]
        changed[name] = [*messages[: at + 1], *results, *messages[at + 1 :]]
    return changed


def _unfinished(call: Mapping[str, Any]) -> ToolMessage:
    return ToolMessage(UNFINISHED, tool_call_id=call["id"], name=call["name"], status="error")


def _call_answered_by(message: object) -> object:
    if isinstance(message, Mapping):
        return message.get("tool_call_id")
    return message.tool_call_id if isinstance(message, ToolMessage) else None


def _results_in(value: object) -> Iterator[object]:
    inner: list[object] = []
    if _call_answered_by(value):
        yield value
    elif isinstance(value, Mapping | BaseModel):
        inner = list(dict(value).values())
    elif is_dataclass(value):
        inner = [getattr(value, each.name) for each in fields(value)]
    elif isinstance(value, list | tuple):
        inner = list(value)
    for each in inner:
        yield from _results_in(each)
