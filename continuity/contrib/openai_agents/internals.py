"""All that the adapter needs from the SDK and finds under no public name.

The tests compare our sessions with SQLiteSession, and run_turn() with the plain Runner.
"""

import inspect
from collections.abc import Iterator
from dataclasses import fields, replace
from types import FrameType
from typing import Any, TypeVar, cast

from agents import Agent, Model, ModelResponse, ModelSettings, RunConfig, Tool
from agents import OpenAIResponsesCompactionSession as CompactionSession
from agents.memory import SessionABC
from agents.memory import session as sdk_session
from agents.run_internal import turn_preparation

from continuity.errors import InvalidRequest
from continuity.versions import warn_if_untested

warn_if_untested("openai-agents")

T = TypeVar("T", bound=type)

# The SDK looks for these optional methods on a session or a model. Each maps to our name for it.
HOOKS = {
    "_windowed_get_items": "get_items",
    "_validatable_pop": "pop_item",
    "_pop_item_with_validation": "_pop_validated",
    "_atomic_replace_items": "_replace_all",
    "_get_compaction_snapshot": "_newest_for_compaction",
    "_supports_default_prompt_cache_key": "_takes_prompt_cache_key",
}

# The method of CompactionSession that makes one compaction.
COMPACTS = "_run_compaction_locked"
# Its methods that clear and then add, each with the argument that has the items to add.
ADDS_AFTER_CLEAR = {
    "_replace_underlying_session_items": "output_items",
    "_restore_underlying_session_items": "previous_items",
}


def with_hooks(our_class: T) -> T:
    """Gives the methods of one of our classes the names under which the SDK looks for them."""
    for theirs, ours in HOOKS.items():
        if hasattr(our_class, ours):
            setattr(our_class, theirs, getattr(our_class, ours))
    return our_class


def tell_runner_the_limit(session: SessionABC, limit: int | None) -> None:
    """The Runner then drops any tool output whose call the limit has cut off."""
    if window := session._take_history_window():
        window.limit = limit


def compaction_snapshot(*parts: Any) -> Any:
    # The SDK's own class, which gains fields from one version to the next.
    return sdk_session._CompactionSnapshot(*parts)


def running_compaction() -> FrameType | None:
    return next((each for each in _compaction_frames() if each.f_code.co_name == COMPACTS), None)


def running_replacement() -> FrameType | None:
    """The SDK's call that is clearing a session in order to add items, if the caller is in one."""
    is_known = all(hasattr(CompactionSession, name) for name in (COMPACTS, *ADDS_AFTER_CLEAR))
    for frame in _compaction_frames():
        if argument := ADDS_AFTER_CLEAR.get(frame.f_code.co_name):
            return frame if frame.f_locals.get(argument) else None
        if not is_known and frame.f_code.co_name != "clear_session":
            raise InvalidRequest(
                "This version of openai-agents compacts in a way that could lose the conversation, "
                "so nothing was changed. Install the version that "
                "django-continuity[openai-agents] asks for."
            )
    return None


def _compaction_frames() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__") == CompactionSession.__module__:
            yield frame


def model_of(agent: Agent[Any], config: RunConfig) -> Model:
    return turn_preparation.get_model(agent, config)


def with_model_defaults(
    settings: ModelSettings,
    agent: Agent[Any],
    config: RunConfig,
    model: Model,
    proxy: Model,
    **request: Any,
) -> ModelSettings:
    """The Runner chose `settings` for our proxy, so they lack the real model's defaults."""
    choose = turn_preparation.get_model_settings
    chosen = choose(agent, replace(config, model=proxy), proxy, **request)
    right = choose(agent, config, model, **request)
    names = [each.name for each in fields(right)]
    changes = {n: getattr(right, n) for n in names if getattr(right, n) != getattr(chosen, n)}
    return replace(settings, **changes) if changes else settings


def takes_prompt_cache_key(model: Model) -> bool:
    return bool(getattr(model, "_supports_default_prompt_cache_key", bool)())


def has_own_run_config(tool: Tool) -> bool:
    """Whether the tool was made by as_tool(run_config=...)."""
    resolve = getattr(tool, "_resolve_agent_tool_run_config", None)
    return resolve is not None and resolve(None) is not None


def decision_of(terminal_event: object) -> object:
    """What Model.with_turn_decision() has put on a stream's last event, or None."""
    return getattr(terminal_event, "_agents_control", None)


def whole_output(response: ModelResponse) -> list[Any]:
    """Since 0.30, `output` leaves out the provider's configuration updates."""
    return list(getattr(response, "_ordered_output", lambda: response.output)())


def new_response(**parts: Any) -> ModelResponse:
    """The reverse of whole_output()."""
    new = getattr(ModelResponse, "_from_provider_output", ModelResponse)
    return cast("ModelResponse", new(**parts))
