"""Drops late answers. A function response in a user's message must answer an open question."""

from google.adk.events import get_active_events
from google.genai.types import Content

from continuity.contrib.adk.document import StoredSession, as_event
from continuity.protocol import validation


def without_late_answers(message: Content, stored: StoredSession | None) -> Content | None:
    """None if nothing is left of the message."""
    if not any(part.function_response for part in message.parts or []):
        return message
    questions, parts = _open_questions(stored), []
    for part in message.parts or []:
        if answer := part.function_response:
            if not answer.id:
                raise validation.invalid("new_message", "has a function response without an id")
            if answer.id not in questions:
                continue
            if (name := questions.pop(answer.id)) != answer.name:
                problem = f"answers {answer.name!r}, but the call {answer.id!r} is of {name!r}"
                raise validation.invalid("new_message", problem)
        parts.append(part)
    return message.model_copy(update={"parts": parts}) if parts else None


def _open_questions(stored: StoredSession | None) -> dict[str | None, str | None]:
    """The names of the long-running calls that no user has answered, by their ids.

    ADK's requests for a confirmation, a credential or input are long-running calls too.
    """
    questions = {}
    for event in get_active_events(list(map(as_event, stored.events if stored else []))):
        for call in event.get_function_calls():
            if call.id in (event.long_running_tool_ids or ()):
                questions[call.id] = call.name
        for answer in event.get_function_responses():
            if event.author == "user" and not answer.will_continue:
                questions.pop(answer.id, None)
    return questions
