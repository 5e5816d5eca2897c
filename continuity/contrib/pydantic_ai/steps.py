"""Runs Pydantic AI's durable operations as steps of the running turn."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from pydantic_ai import durable_exec as kit
from pydantic_core import PydanticSerializationError

from continuity.contrib.pydantic_ai.arguments import as_argument, conversation
from continuity.contrib.pydantic_ai.runs import DurableRun, ToolCall, current_call, run_in
from continuity.contrib.turns import OpenStep, begin_model_call, open_step
from continuity.errors import TooLarge
from continuity.inbox import current_turn

DurableOperation = kit.DurableOperation[Any, Any, Any]

# These operations decide nothing, so each attempt repeats them.
NOT_RECORDED = (
    kit.EventStreamHandlerId,
    kit.ModelCancelSuspendedResponseId,
    kit.ModelCountTokensId,
    kit.ToolsetGetInstructionsId,
    kit.ToolsetGetToolsId,
)


class StepBackend(kit.DurableOperationBackend[dict[str, Any]]):
    def bind(self, operation: DurableOperation) -> "BoundStep":
        return BoundStep(operation)

    def config_for_tool(
        self, operation: DurableOperation, *, tool: object | None, tool_name: str
    ) -> dict[str, Any]:
        return {}

    def registrations(self) -> Sequence[Callable[..., object]]:
        return ()

    def execution_attempt(self) -> int:
        return current_turn().message.attempts


class BoundStep(kit.BoundDurableOperation[Any, Any, Any]):
    def __init__(self, operation: DurableOperation) -> None:
        self._operation = operation

    @property
    def operation(self) -> DurableOperation:
        return self._operation

    async def __call__(self, params: Any, *, config: object | None = None) -> Any:
        if isinstance(self._operation.operation_id, NOT_RECORDED):
            return await self._operation.handler(params)
        run = run_in(current_turn())
        run.check()
        async with run.beginning:
            with _failing(run):
                step = await self._begin(run, params)
        kit.record_durable_unit(executed=not step.is_recorded)
        if not step.is_recorded:
            result = await self._call(run, step, params)
            # A result that is too large or not JSON serves this attempt, and a retry calls again.
            with _failing(run), suppress(TooLarge, PydanticSerializationError):
                await step.arecord(self._operation.result_codec.dump(result))
            if not step.is_recorded:
                return result
        recorded = step.result
        match self._operation.operation_id, current_call.get():
            case kit.ModelRequestId(streaming=False), _:
                # If an earlier attempt streamed, the reply may be wrapped with its output mode.
                recorded = recorded.get("response", recorded)
            case kit.ToolsetCallToolId(toolset_kind="function"), ToolCall() as call:
                call.may_have_effects = any(each.has_inner_steps for each in call.steps)
        return self._operation.result_codec.load(recorded)

    async def _begin(self, run: DurableRun, params: Any) -> OpenStep:
        kind = self._operation.operation_id
        if isinstance(kind, kit.ModelRequestId):
            # The model's name is left out, so that a fallback's reply is reused once the first
            # model is available again.
            run.before_request()
            step = await begin_model_call(run.turn, [run.scope, conversation(params.messages)])
            run.add_reply(step)
            return step
        name, arguments = self._describe(params)
        step = open_step(run.turn, re.sub(r"[^\w.:-]", "_", name)[:100], run.scope, name, arguments)
        await step.abegin()
        if self._operation.config_role == "tool" and (call := current_call.get()):
            call.steps.append(step)
        return step

    def _describe(self, params: Any) -> tuple[str, Any]:
        match kind := self._operation.operation_id:
            case kit.ToolsetCallToolId() | kit.ToolsetValidateToolArgumentsId():
                what = "tool" if isinstance(kind, kit.ToolsetCallToolId) else "validate"
                call = current_call.get()
                arguments = call.arguments if call else as_argument(params.tool_args)
                return f"{what}:{params.name}", arguments
            case kit.ModelCompactMessagesId():
                return "compact", conversation(params.request_context.messages)
            case kit.CapabilityOperationId():
                is_workspace = isinstance(params, kit.WorkspaceCallParams)
                arguments = params.call if is_workspace else params.arguments
                return f"{kind.capability_id}.{kind.operation}", as_argument(arguments)
        # A later release may add other kinds.
        return type(kind).__name__, as_argument(self._operation.cache_identity.project(params))

    async def _call(self, run: DurableRun, step: OpenStep, params: Any) -> Any:
        with step.released_on_error():
            # Wait until the calls that started with this one have been looked up. That counts the
            # steps inside the recorded calls, so an equal step inside this call gets its own key.
            async with run.beginning:
                pass
            with step.running(), kit.durable_unit_scope():
                return await self._operation.handler(params)


@contextmanager
def _failing(run: DurableRun) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        run.fail(error)
        raise
