"""The capability that makes an agent's runs durable in an inbox's turn."""

from contextlib import nullcontext
from typing import Any

from pydantic_ai import AgentRunResult, RunContext, ToolCallPart, ToolDefinition
from pydantic_ai import durable_exec as kit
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

# The errors that end a run when Pydantic AI accepts none of the model's latest replies.
REJECTIONS = FallbackExceptionGroup, UnexpectedModelBehavior, UsageLimitExceeded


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
