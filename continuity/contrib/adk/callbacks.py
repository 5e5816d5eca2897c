"""ADK skips a model's callbacks when a plugin supplies the reply, so a replay runs them itself."""

import inspect
from typing import Any

from google.adk.agents.callback_context import CallbackContext
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse


async def run_model_callbacks(
    context: CallbackContext, request: LlmRequest, reply: LlmResponse
) -> LlmResponse:
    """Does all that ADK does after the plugins' before_model_callback, except call the model."""
    invocation = context.get_invocation_context()
    agent: Any = invocation.agent
    before: dict[str, Any] = {"callback_context": context, "llm_request": request}
    after: dict[str, Any] = {"callback_context": context, "llm_response": reply}
    if instead := await _first_response(agent.canonical_before_model_callbacks, before):
        return instead
    invocation.increment_llm_call_count()
    altered = await invocation.plugin_manager.run_after_model_callback(**after)
    altered = (
        altered or await _first_response(agent.canonical_after_model_callbacks, after) or reply
    )
    usage = altered.usage_metadata or reply.usage_metadata
    return altered.model_copy(update={"usage_metadata": usage})


async def _first_response(callbacks: list[Any], arguments: dict[str, Any]) -> LlmResponse | None:
    for callback in callbacks:
        # As in ADK, a callback whose parameters have other names gets the arguments by position.
        by_name = _accepts(callback, arguments)
        result = callback(**arguments) if by_name else callback(*arguments.values())
        response: LlmResponse | None = await result if inspect.isawaitable(result) else result
        if response:
            return response
    return None


def _accepts(callback: Any, arguments: dict[str, Any]) -> bool:
    try:
        inspect.signature(callback).bind(**arguments)
    except (TypeError, ValueError):
        return False
    return True
