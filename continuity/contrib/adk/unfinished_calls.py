"""Results for the tool calls that a stop has cut short."""

from collections.abc import Iterator

from google.adk.events import Event
from google.genai.types import Content, FunctionResponse, Part

from continuity.contrib.adk.internals import QUESTION_NAMES
from continuity.contrib.stops import UNFINISHED


def results_for(events: list[Event]) -> Iterator[Event]:
    """ADK would hide a call without a result from the model, though it may have had its effect."""
    answered = {each.id for event in events for each in event.get_function_responses()}
    for event in events:
        results = [
            FunctionResponse(id=call.id, name=call.name, response={"error": UNFINISHED})
            for call in event.get_function_calls()
            if call.id not in answered and call.name not in QUESTION_NAMES
        ]
        if results:
            parts = [Part(function_response=each) for each in results]
            yield Event(
                invocation_id=event.invocation_id,
                author=event.author,
                branch=event.branch,
                isolation_scope=event.isolation_scope,
                node_info=event.node_info,
                content=Content(role="user", parts=parts),
            )
