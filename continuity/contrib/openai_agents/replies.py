"""Converts a model call's conversation and reply to the JSON of a step, and back.

A reply is stored in one form, whether it was streamed or not.
"""

import json
from collections.abc import Iterator
from itertools import count
from typing import Any, get_args

from agents import Model, ModelResponse, TResponseInputItem, Usage
from openai.types import responses
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from continuity.contrib.openai_agents import internals

RecordedReply = dict[str, Any]

TOKEN_COUNTS = "input_tokens", "output_tokens", "total_tokens"
TOKEN_DETAILS = "input_tokens_details", "output_tokens_details"
DECISIONS = "end_turn", "checkpoint_reason"


def conversation(items: str | list[TResponseInputItem]) -> Any:
    """The items without generated ids. Calls get numbers, so that each output names its call."""
    if isinstance(items, str):
        return items
    numbers: dict[str, int] = {}

    def without_ids(item: dict[str, Any]) -> dict[str, Any]:
        kept = {key: value for key, value in item.items() if key not in ("id", "provider_data")}
        if kept.keys() <= {"type"}:
            # A reference to an item on the server has nothing but its id.
            return item
        for key in ("call_id", "approval_request_id"):
            if key in kept:
                kept[key] = numbers.setdefault(kept[key], len(numbers))
        return kept

    return [without_ids(_as_json(item)) for item in items]


def calls_in(reply: RecordedReply) -> list[dict[str, Any]]:
    return [item for item in reply["output"] if "call_id" in item]


def arguments_of(call: dict[str, Any]) -> object:
    try:
        return json.loads(call["arguments"])
    except ValueError:
        return call["arguments"]


def from_response(response: ModelResponse) -> RecordedReply:
    output = internals.whole_output(response)
    return _reply(response.response_id, output, response.usage, response)


def to_response(reply: RecordedReply) -> ModelResponse:
    parsed = _parsed(reply)
    usage = {name: getattr(parsed.usage, name) for name in reply["usage"] or ()}
    return internals.new_response(
        output=parsed.output,
        usage=Usage(requests=1, **usage),
        response_id=reply["id"],
        **reply["decision"],
    )


class StreamedReply:
    """Collects a reply from its events, as the Runner does."""

    def __init__(self) -> None:
        self._items: list[Any] = []
        self._last: Any = None

    def add(self, event: Any) -> None:
        if isinstance(event, responses.ResponseOutputItemDoneEvent):
            self._items.append(event.item)
        elif isinstance(
            event, responses.ResponseCompletedEvent | responses.ResponseIncompleteEvent
        ):
            self._last = event

    def reply(self) -> RecordedReply | None:
        """None if the stream was cut short."""
        if self._last is None:
            return None
        response, decision = self._last.response, internals.decision_of(self._last)
        return _reply(response.id, response.output or self._items, response.usage, decision)


def to_events(reply: RecordedReply) -> Iterator[Any]:
    """The reply as a stream, with the whole of each text in one delta."""
    numbers, response = count(), _parsed(reply)

    def event(kind: type[BaseModel], **parts: Any) -> Any:
        (name,) = get_args(kind.model_fields["type"].annotation)
        return kind.model_construct(type=name, sequence_number=next(numbers), **parts)

    begun = response.model_copy(update={"output": [], "status": "in_progress", "usage": None})
    yield event(responses.ResponseCreatedEvent, response=begun)
    for index, item in enumerate(response.output):
        added, texts = item, []
        place = {"output_index": index, "item_id": getattr(item, "id", None)}
        if isinstance(item, responses.ResponseOutputMessage):
            added, texts = item.model_copy(update={"content": []}), item.content
        elif isinstance(item, responses.ResponseFunctionToolCall):
            added = item.model_copy(update={"arguments": ""})
        yield event(responses.ResponseOutputItemAddedEvent, output_index=index, item=added)
        for number, part in enumerate(texts):
            if isinstance(part, responses.ResponseOutputText):
                at: dict[str, Any] = {**place, "content_index": number}
                empty = part.model_copy(update={"text": ""})
                yield event(responses.ResponseContentPartAddedEvent, part=empty, **at)
                yield event(responses.ResponseTextDeltaEvent, delta=part.text, logprobs=[], **at)
                yield event(responses.ResponseTextDoneEvent, text=part.text, logprobs=[], **at)
                yield event(responses.ResponseContentPartDoneEvent, part=part, **at)
            elif isinstance(part, responses.ResponseOutputRefusal):
                at = {**place, "content_index": number}
                yield event(responses.ResponseRefusalDeltaEvent, delta=part.refusal, **at)
        if isinstance(item, responses.ResponseReasoningItem):
            for number, summary in enumerate(item.summary or ()):
                at = {**place, "summary_index": number, "delta": summary.text}
                yield event(responses.ResponseReasoningSummaryTextDeltaEvent, **at)
        if isinstance(item, responses.ResponseFunctionToolCall):
            kind = responses.ResponseFunctionCallArgumentsDeltaEvent
            yield event(kind, delta=item.arguments, **place)
        yield event(responses.ResponseOutputItemDoneEvent, output_index=index, item=item)
    last = event(responses.ResponseCompletedEvent, response=response)
    yield Model.with_turn_decision(last, **reply["decision"]) if reply["decision"] else last


def _reply(
    response_id: str | None, output: list[Any], usage: object, decision: object
) -> RecordedReply:
    tokens = {name: getattr(usage, name, None) for name in TOKEN_COUNTS + TOKEN_DETAILS}
    decided = {name: getattr(decision, name, None) for name in DECISIONS}
    return {
        "id": response_id,
        "output": [_as_json(item) for item in output],
        "usage": {name: _as_json(n) for name, n in tokens.items() if n is not None} or None,
        "decision": {name: value for name, value in decided.items() if value is not None},
    }


def _parsed(reply: RecordedReply) -> responses.Response:
    # Without validation, as the OpenAI client reads a reply: providers leave fields out.
    return responses.Response.model_construct(
        id=reply["id"], status="completed", output=reply["output"], usage=reply["usage"]
    )


def _as_json(value: object) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    return to_jsonable_python(value)
