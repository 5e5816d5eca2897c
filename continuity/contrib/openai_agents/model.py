"""A proxy for the model of every agent in a run, which records each reply as a step.

The SDK passes only the RunConfig on to handoffs and to agents as tools. The config's `model`
replaces each agent's model, and its input filter shows which agent is about to call.
"""

import inspect
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from agents import (
    Handoff,
    Model,
    ModelBehaviorError,
    ModelResponse,
    ModelSettings,
    RunConfig,
    Tool,
    ToolExecutionConfig,
    TResponseInputItem,
)
from agents.retry import ModelRetryAdvice, ModelRetryAdviceRequest
from agents.run_config import CallModelData, ModelInputData, ToolErrorFormatterArgs
from agents.tool import FunctionTool, get_function_tool_origin

from continuity.contrib.openai_agents import internals, replies
from continuity.contrib.openai_agents.progress import ModelCall, RunProgress, current_call
from continuity.contrib.turns import OpenStep, begin_model_call, record_reply
from continuity.contrib.verdicts import verdict_in
from continuity.errors import StaleFencingToken, Throttled, Unavailable
from continuity.protocol import validation

ModelInput = str | list[TResponseInputItem]


@internals.with_hooks
class RecordingModel(Model):
    def __init__(self, config: RunConfig, progress: RunProgress, scope: object) -> None:
        self._config = config
        self._progress = progress
        self._scope = scope
        self.run_config = replace(
            config,
            model=self,
            call_model_input_filter=self._before_call,
            tool_error_formatter=self._after_tool_error,
        )

    async def get_response(
        self,
        system_instructions: str | None,
        input: ModelInput,  # noqa: A002
        model_settings: ModelSettings,
        tools: list[Tool],
        output_schema: Any,
        handoffs: list[Handoff],
        tracing: Any,
        **options: Any,
    ) -> ModelResponse:
        async with self._step(input, tools, options) as step:
            if step.is_recorded:
                return replies.to_response(self._replay(step, tools, handoffs))
            response = await _call().model.get_response(
                system_instructions=system_instructions,
                input=input,
                model_settings=self._settings(model_settings, bool(tools or handoffs), options),
                tools=tools,
                output_schema=output_schema,
                handoffs=handoffs,
                tracing=tracing,
                **options,
            )
            await self._record(step, replies.from_response(response), tools)
            return response

    async def stream_response(
        self,
        system_instructions: str | None,
        input: ModelInput,  # noqa: A002
        model_settings: ModelSettings,
        tools: list[Tool],
        output_schema: Any,
        handoffs: list[Handoff],
        tracing: Any,
        **options: Any,
    ) -> AsyncIterator[Any]:
        async with self._step(input, tools, options) as step:
            if step.is_recorded:
                for event in replies.to_events(self._replay(step, tools, handoffs)):
                    yield event
                return
            settings = self._settings(model_settings, bool(tools or handoffs), options)
            arguments = input, settings, tools, output_schema, handoffs, tracing
            stream = _call().model.stream_response(system_instructions, *arguments, **options)
            streamed = replies.StreamedReply()
            try:
                async for event in stream:
                    streamed.add(event)
                    yield event
            finally:
                if close := getattr(stream, "aclose", None):
                    await close()
            if (reply := streamed.reply()) is None:
                raise ModelBehaviorError("The model's stream ended before its reply was complete.")
            # The Runner acts on a reply only when its stream has ended, so this record comes first.
            await self._record(step, reply, tools)

    def get_retry_advice(self, request: ModelRetryAdviceRequest) -> ModelRetryAdvice | None:
        return _call().model.get_retry_advice(request)

    def _takes_prompt_cache_key(self) -> bool:
        return internals.takes_prompt_cache_key(_call().model)

    async def _before_call(self, data: CallModelData[Any]) -> ModelInputData:
        self._progress.begin_call(data.agent, internals.model_of(data.agent, self._config))
        if _call().depth == 0:
            self.run_config.tool_execution = self._config.tool_execution
        own = self._config.call_model_input_filter
        filtered: ModelInputData = await awaited(own(data)) if own else data.model_data
        return filtered

    async def _after_tool_error(self, failed: ToolErrorFormatterArgs[Any]) -> str | None:
        if verdict := verdict_in(failed.error):
            self._progress.fail(verdict)
        elif isinstance(failed.error, StaleFencingToken | Throttled | Unavailable):
            self._progress.fail(failed.error)
        own = self._config.tool_error_formatter
        text: str | None = await awaited(own(failed)) if own else None
        return text

    def _settings(self, chosen: ModelSettings, has_tools: bool, options: Any) -> ModelSettings:
        call, request = _call(), {"has_tools": has_tools, "prompt": options.get("prompt")}
        return internals.with_model_defaults(
            chosen, call.agent, self._config, call.model, self, **request
        )

    @asynccontextmanager
    async def _step(
        self, items: ModelInput, tools: list[Tool], options: dict[str, Any]
    ) -> AsyncIterator[OpenStep]:
        """One try at the current model call. The SDK's retry settings can cause several."""
        call = _call()
        call.is_running, call.error = True, None
        self._progress.has_input.set()
        try:
            step = await self._begin(items, tools, options)
            with step.released_on_error():
                yield step
        except BaseException as error:
            call.error = error
            raise
        finally:
            call.is_running = False

    async def _begin(
        self, items: ModelInput, tools: list[Tool], options: dict[str, Any]
    ) -> OpenStep:
        if tool := next(filter(internals.has_own_run_config, tools), None):
            raise validation.invalid(
                "run_config",
                f"of the agent tool {tool.name!r} would keep its replies from being recorded. "
                "Leave it out, or call run_turn() with it in a function tool",
            )
        conversation = {
            "agent": _call().agent.name,
            "scope": self._scope,
            "items": replies.conversation(items),
            # With either id, the server has the rest of the conversation.
            "after": options.get("conversation_id") or options.get("previous_response_id"),
        }
        return await begin_model_call(self._progress.turn, conversation)

    async def _record(
        self, step: OpenStep, reply: replies.RecordedReply, tools: list[Tool]
    ) -> None:
        await record_reply(step, reply)
        self._progress.add_reply(_call(), step, calls_tools=bool(replies.calls_in(reply)))
        self._keep_equal_calls_in_order(reply, tools)

    def _replay(
        self, step: OpenStep, tools: list[Tool], handoffs: list[Handoff]
    ) -> replies.RecordedReply:
        reply: replies.RecordedReply = step.result
        calls = replies.calls_in(reply)
        known = {tool.name for tool in tools} | {each.tool_name for each in handoffs}
        runs_no_tool = not calls or (
            self._config.tool_not_found_behavior == "raise_error"
            and any(each["type"] == "function_call" and each["name"] not in known for each in calls)
        )
        # A reply that runs tools is kept even if it is rejected now, because those tools may have
        # made steps in an earlier attempt.
        if runs_no_tool:
            self._progress.add_reply(_call(), step, calls_tools=bool(calls))
        self._keep_equal_calls_in_order(reply, tools)
        return reply

    def _keep_equal_calls_in_order(self, reply: replies.RecordedReply, tools: list[Tool]) -> None:
        """Equal steps are numbered as they begin, so a retry could otherwise swap their results."""
        origins = (t for t in tools if isinstance(t, FunctionTool))
        agents = {t.name: o.agent_name for t in origins if (o := get_function_tool_origin(t))}
        calls = [
            (agents.get(each["name"]) or each["name"], replies.arguments_of(each))
            for each in replies.calls_in(reply)
            if each["type"] == "function_call"
        ]
        if any(calls.count(each) > 1 for each in calls):
            execution = self._config.tool_execution or ToolExecutionConfig()
            self.run_config.tool_execution = replace(execution, max_function_tool_concurrency=1)


def _call() -> ModelCall:
    if (call := current_call.get()) is None:
        raise RuntimeError("This model works only with the RunConfig that run_turn() made.")
    return call


async def awaited(result: Any) -> Any:
    return await result if inspect.isawaitable(result) else result
