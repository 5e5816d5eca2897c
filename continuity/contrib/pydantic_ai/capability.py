"""The capability that makes an agent's runs durable in an inbox's turn."""

from collections.abc import AsyncIterable, AsyncIterator, Callable
from contextlib import nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any

from pydantic_ai import AgentRunResult, AgentStreamEvent, RunContext, ToolCallPart, ToolDefinition
from pydantic_ai import durable_exec as kit
from pydantic_ai.agent import EventStreamHandler
from pydantic_ai.capabilities import (
    RawToolArgs,
    ValidatedToolArgs,
    WrapRunHandler,
    WrapToolExecuteHandler,
    WrapToolValidateHandler,
)
from pydantic_ai.exceptions import (
    FallbackExceptionGroup,
    UnexpectedModelBehavior,
    UsageLimitExceeded,
)
from pydantic_ai.tools import AgentDepsT

from continuity.contrib.pydantic_ai.runs import run_in, started
from continuity.contrib.pydantic_ai.steps import StepBackend
from continuity.contrib.turns import running_turn
from continuity.inbox import Turn
from continuity.versions import warn_if_untested

warn_if_untested("pydantic-ai-slim")

# The errors that end a run when Pydantic AI accepts none of the model's latest replies.
REJECTIONS = FallbackExceptionGroup, UnexpectedModelBehavior, UsageLimitExceeded


Listener = Callable[[RunContext[Any], AgentStreamEvent], None]
event_listener: ContextVar[tuple[Turn, Listener] | None] = ContextVar(
    "continuity_pydantic_ai_listener", default=None
)
"""Gets the events of that turn's runs, as the capability's `event_stream_handler` does."""


class ContinuityDurability(kit.BaseDurabilityCapability[AgentDepsT]):
    """Records each reply and each tool call as a step. Outside a turn it does nothing."""

    engine_spec = kit.DurabilityEngineSpec(
        engine_name="Continuity",
        durable_unit_noun="step",
        durable_container_noun="turn",
        codec=kit.JSON_CODEC,
    )

    @property
    def in_durable_context(self) -> bool:
        return running_turn() is not None

    def get_durable_operation_backend(self) -> StepBackend:
        return StepBackend()

    def _effective_event_stream_handler(self) -> EventStreamHandler[AgentDepsT] | None:
        """Pydantic AI lets an engine override this, to choose the handler for each run."""
        own, (turn, listener) = self._event_stream_handler, event_listener.get() or (None, None)
        if listener is None or turn is not running_turn():
            return own
        return partial(_listening, listener, own)

    async def wrap_run(
        self, ctx: RunContext[AgentDepsT], *, handler: WrapRunHandler
    ) -> AgentRunResult[Any]:
        if (turn := running_turn()) is None:
            return await super().wrap_run(ctx, handler=handler)
        with started(turn, self.name, ctx) as run, kit.replay_scope():
            try:
                result = await super().wrap_run(ctx, handler=handler)
            except Exception as error:
                run.check()
                if isinstance(error, REJECTIONS):
                    await run.forget_rejected()
                raise
            run.check()
            return result

    async def wrap_tool_validate(
        self,
        ctx: RunContext[AgentDepsT],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: RawToolArgs,
        handler: WrapToolValidateHandler,
    ) -> ValidatedToolArgs:
        turn = running_turn()
        with run_in(turn).in_call(ctx, call, executes=False) if turn else nullcontext():
            return await handler(args)

    async def wrap_tool_execute(
        self,
        ctx: RunContext[AgentDepsT],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: ValidatedToolArgs,
        handler: WrapToolExecuteHandler,
    ) -> Any:
        turn = running_turn()
        with run_in(turn).in_call(ctx, call, executes=True) if turn else nullcontext():
            return await super().wrap_tool_execute(
                ctx, call=call, tool_def=tool_def, args=args, handler=handler
            )

    async def on_tool_execute_error(
        self,
        ctx: RunContext[AgentDepsT],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: ValidatedToolArgs,
        error: Exception,
    ) -> Any:
        # The innermost capability sees an error first, before another can recover from it.
        if turn := running_turn():
            run_in(turn).fail_if_ours(error)
        raise error


async def _listening(
    listener: Listener,
    handler: EventStreamHandler[Any] | None,
    ctx: RunContext[Any],
    events: AsyncIterable[AgentStreamEvent],
) -> None:
    async def heard() -> AsyncIterator[AgentStreamEvent]:
        async for event in events:
            listener(ctx, event)
            yield event

    passed_on = heard()
    if handler:
        await handler(ctx, passed_on)
    async for _ in passed_on:
        pass
