"""What a stand-in for a model needs from the SDK, and finds under no public name.

The tests compare the requests and results of run_turn() with those of the plain Runner.
"""

from dataclasses import fields, replace
from typing import Any

from agents import Agent, Model, ModelResponse, ModelSettings, RunConfig, Tool
from agents.run_internal import turn_preparation


def model_of(agent: Agent[Any], config: RunConfig) -> Model:
    return turn_preparation.get_model(agent, config)


def with_model_defaults(
    settings: ModelSettings,
    agent: Agent[Any],
    config: RunConfig,
    model: Model,
    stand_in: Model,
    **request: Any,
) -> ModelSettings:
    """The Runner chose `settings` for the stand-in, so they lack the real model's defaults."""
    choose = turn_preparation.get_model_settings
    chosen = choose(agent, replace(config, model=stand_in), stand_in, **request)
    right = choose(agent, config, model, **request)
    names = [each.name for each in fields(right)]
    changes = {n: getattr(right, n) for n in names if getattr(right, n) != getattr(chosen, n)}
    return replace(settings, **changes) if changes else settings


def takes_prompt_cache_key(model: Model) -> bool:
    return bool(getattr(model, "_supports_default_prompt_cache_key", bool)())


def has_own_run_config(tool: Tool) -> bool:
    """Whether it was made by as_tool(run_config=...)."""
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
    response: ModelResponse = getattr(ModelResponse, "_from_provider_output", ModelResponse)(
        **parts
    )
    return response
