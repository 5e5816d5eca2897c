"""Gives on_stream a run's events, so that each text is in a partial event exactly once."""

import inspect
from collections.abc import Callable
from typing import Any

from google.adk.events import Event
from google.genai.types import Content

OnStream = Callable[[Event], object]


def place_of(event: Event) -> dict[str, Any]:
    """The fields that make another event come from the same agent in the same run."""
    return event.model_dump(include={"invocation_id", "author", "branch", "node_info"})


class EventForwarder:
    def __init__(self, on_stream: OnStream) -> None:
        self._on_stream = on_stream
        self._streaming: set[object] = set()
        """The agents that have streamed text since their last complete text."""

    async def forward(self, event: Event) -> None:
        agent = event.author, event.branch, event.node_info.path
        if event.content and (texts := [each for each in event.content.parts or () if each.text]):
            if event.partial:
                self._streaming.add(agent)
            elif agent in self._streaming:
                self._streaming.remove(agent)
            else:
                # A recorded reply comes whole, as does one from a callback.
                content = Content(role=event.content.role, parts=texts)
                await self._call(Event(**place_of(event), content=content, partial=True))
        await self._call(event)

    async def _call(self, event: Event) -> None:
        if inspect.isawaitable(result := self._on_stream(event)):
            await result
