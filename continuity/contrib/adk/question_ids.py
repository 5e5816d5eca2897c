"""Keeps the random id of a request for a confirmation or a credential the same in a retry.

An earlier attempt may have passed the id to a person, whose answer has to find the question.
"""

import json

from google.adk.events import Event
from google.genai.types import FunctionCall

from continuity.contrib.adk.conversation import as_plain_json
from continuity.contrib.adk.internals import QUESTION_NAMES
from continuity.inbox import Turn


class QuestionIds:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._replaced: dict[str, str] = {}

    async def restore(self, event: Event) -> None:
        """Changes the event in place, before any other plugin has seen it."""
        waiting = event.long_running_tool_ids or set()
        for call in event.get_function_calls():
            if call.name in QUESTION_NAMES and call.id and call.id in waiting:
                new, first = call.id, await self._first_id(event, call)
                waiting.remove(new)
                waiting.add(first)
                call.id = self._replaced[new] = first
        if self._replaced and event.actions.agent_state:
            # A resumable workflow lists the questions that its nodes wait for.
            state = json.dumps(as_plain_json(event.actions)["agent_state"])
            for new, first in self._replaced.items():
                state = state.replace(json.dumps(new), json.dumps(first))
            event.actions.agent_state = json.loads(state)

    async def _first_id(self, event: Event, call: FunctionCall) -> str:
        # The arguments name the call that is asked about, so another question gets another id.
        question = [event.author, event.node_info.path, call.name, as_plain_json(call).get("args")]
        first: str = await self._turn.astep("question", lambda key, asked: call.id, question)
        return first
