"""Each reply of a model is a step. It is recorded once ADK accepts it, and before any tool runs."""

import json
from dataclasses import dataclass, field
from typing import Any

from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.run_config import StreamingMode  # type: ignore[attr-defined]
from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai.types import Content, Part

from continuity.contrib.adk import conversation, internals
from continuity.contrib.adk.callbacks import run_model_callbacks
from continuity.contrib.turns import OpenStep, begin_model_call, count_steps_reached, record_reply
from continuity.inbox import Turn


@dataclass(eq=False)
class _ModelCall:
    context: CallbackContext
    conversation: list[Any]
    events_before: int
    step: OpenStep | None = None
    """Set from the step's beginning until it is recorded or released."""
    has_failed: bool = False
    received: LlmResponse | None = None
    """A copy of the last response, as the model gave it, until ADK makes an event from it."""
    received_content: Content | None = None
    accepted: LlmResponse | None = None
    """The accepted responses that are not yet recorded, joined into one."""

    def __post_init__(self) -> None:
        # ADK gives this same object to each callback and event of the call, so it identifies them.
        self.actions = self.context.actions


@dataclass
class Replies:
    """The replies of one run, including those of its sub-agents and its agents as tools."""

    turn: Turn
    _calls: list[_ModelCall] = field(default_factory=list)
    _last_text: tuple[OpenStep, int] | None = None
    """The last reply if it calls no tool, and the number of steps that the turn had reached."""

    async def prepare(self, context: CallbackContext, request: LlmRequest) -> None:
        """Notes the conversation before any callback adds its own instructions to the request."""
        await self.finish(context)
        asked = conversation.of_request(context, request)
        self._calls.append(_ModelCall(context, asked, len(context.session.events)))

    async def replay(self, context: CallbackContext, request: LlmRequest) -> LlmResponse | None:
        """The recorded reply, or None if the model has to be asked."""
        if not (call := self._call_of(context)):
            return None
        step = call.step = await begin_model_call(self.turn, call.conversation)
        if not step.is_recorded:
            return None
        self._calls.remove(call)
        reply = LlmResponse.model_validate_json(json.dumps(step.result))
        self._note(step, reply)
        return await run_model_callbacks(context, request, reply)

    def receive(self, context: CallbackContext, response: LlmResponse) -> None:
        if (call := self._call_of(context)) and not response.partial:
            for each in response.get_function_calls():
                # ADK would add the id later. With a recorded id, a tool sees the same in every
                # attempt.
                each.id = each.id or internals.new_function_call_id()
            call.has_failed |= response.error_code is not None
            call.received, call.received_content = response.model_copy(deep=True), response.content

    def fail(self, context: CallbackContext) -> None:
        if call := self._call_of(context):
            call.has_failed = True

    async def accept(self, event: Event) -> None:
        if event.partial or not (call := self._source_of(event)) or not call.received:
            return
        reply = call.accepted = _joined(call.accepted, call.received)
        call.received = None
        call.has_failed |= event.error_code is not None
        run_config = call.context.run_config
        is_streaming = run_config and run_config.streaming_mode is StreamingMode.SSE
        # A stream may give its text first, and its calls in a later response.
        if reply.get_function_calls() or reply.finish_reason or not is_streaming:
            await self._record(call)

    async def finish(self, context: CallbackContext | None = None) -> None:
        """Records and closes the last model call of this agent, or of every agent."""
        for call in list(self._calls):
            if context is None or _place(call.context) == _place(context):
                await self._record(call)
                self._calls.remove(call)

    async def forget_rejected(self) -> None:
        """Forgets the last text reply after a schema rejected it, unless a step has followed it."""
        if self._last_text and self._last_text[1] == count_steps_reached(self.turn):
            await self._last_text[0].aforget()

    async def _record(self, call: _ModelCall) -> None:
        step, reply = call.step, call.accepted
        call.step = call.accepted = None
        # ADK runs the tool calls even of an error or a fallback reply, so a retry must too.
        if reply and reply.get_function_calls():
            step = step or await self._begin_continuation(call)
        elif call.has_failed or not (reply and reply.content):
            reply = None
        if step and reply:
            await record_reply(step, conversation.as_plain_json(reply))
            self._note(step, reply)
        elif step:
            step.release()

    async def _begin_continuation(self, call: _ModelCall) -> OpenStep:
        """For calls that a stream gave after its first ran. A retry gets them as a new reply."""
        context = call.context
        since = (
            each.content
            for each in context.session.events[call.events_before :]
            if (each.author, each.branch) == (context.agent_name, context.branch)
        )
        return await begin_model_call(self.turn, call.conversation + conversation.parts_of(since))

    def _note(self, step: OpenStep, reply: LlmResponse) -> None:
        is_text = not reply.get_function_calls()
        self._last_text = (step, count_steps_reached(self.turn)) if is_text else None

    def _call_of(self, context: CallbackContext) -> _ModelCall | None:
        actions = context.actions
        return next((each for each in self._calls if each.actions is actions), None)

    def _source_of(self, event: Event) -> _ModelCall | None:
        for call in self._calls:
            # A code executor makes an event of its own from the reply's content.
            has_content = event.content is not None and event.content is call.received_content
            if has_content or event.actions is call.actions:
                return call
        return None


def _place(context: CallbackContext) -> object:
    return context.invocation_id, context.branch, context.node_path, context.agent_name


def _joined(first: LlmResponse | None, second: LlmResponse) -> LlmResponse:
    if not (first and first.content):
        return second
    parts: list[Part] = (second.content and second.content.parts) or []
    content = Content(role=first.content.role, parts=[*(first.content.parts or []), *parts])
    return second.model_copy(update={"content": content})
