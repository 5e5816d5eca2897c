"""Runs an agent for an inbox's message, so that a retry resumes where the last attempt stopped."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack
from functools import partial
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

from agents import (
    Agent,
    MaxTurnsExceeded,
    ModelBehaviorError,
    ModelRefusalError,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    Runner,
    RunResult,
    RunResultStreaming,
    RunState,
    StreamEvent,
    ToolInputGuardrailTripwireTriggered,
    TResponseInputItem,
)

from continuity.concurrency.latch import Latch
from continuity.contrib.openai_agents import replies
from continuity.contrib.openai_agents.model import RecordingModel, awaited
from continuity.contrib.openai_agents.progress import RunProgress, current_call, depth_of_caller
from continuity.contrib.openai_agents.turn_session import TurnSession
from continuity.contrib.stops import keeping_input
from continuity.contrib.turns import checked_turn, enclosing_step_key, watching_steps
from continuity.contrib.verdicts import raise_verdict_in
from continuity.inbox import Turn
from continuity.protocol import validation

REJECTIONS = (
    MaxTurnsExceeded,
    ModelBehaviorError,
    ModelRefusalError,
    OutputGuardrailTripwireTriggered,
    ToolInputGuardrailTripwireTriggered,
)

_runs: WeakKeyDictionary[Turn, defaultdict[str, Iterator[int]]] = WeakKeyDictionary()


async def run_turn(
    agent: Agent[Any],
    turn: Turn,
    input: str | list[TResponseInputItem] | RunState[Any],  # noqa: A002
    *,
    on_stream: Callable[[StreamEvent], object] | None = None,
    run_config: RunConfig | dict[str, Any] | None = None,
    **options: Any,
) -> RunResult | RunResultStreaming:
    """As Runner.run() on the turn's conversation, with each reply of a model as a step."""
    checked_turn(turn)
    if not isinstance(agent, Agent):
        raise validation.invalid("agent", f"must be an Agent, not {type(agent).__name__}")
    if not isinstance(input, str | list | RunState):
        raise validation.invalid(
            "input", f"must be text, a list of items or a RunState, not {type(input).__name__}"
        )
    if not (on_stream is None or callable(on_stream)):
        raise validation.invalid("on_stream", "must be a function that takes an event")
    run = partial(_run_recorded, agent, turn, input, on_stream, run_config, options)
    outer = current_call.get()
    return await (
        run(Latch()) if outer and outer.progress.turn is turn else keeping_input(turn, run)
    )


async def _run_recorded(
    agent: Agent[Any],
    turn: Turn,
    given: object,
    on_stream: Callable[[StreamEvent], object] | None,
    run_config: object,
    options: dict[str, Any],
    has_input: Latch,
) -> RunResult | RunResultStreaming:
    async with AsyncExitStack() as stack:
        config = _checked_config(run_config, stack)
        stack.callback(current_call.set, outer := current_call.get())
        if outer and outer.progress.turn is turn:
            # A tool has called this. As with as_tool(), the run has no session by default.
            progress, depth = outer.progress, depth_of_caller()
        else:
            progress, depth = RunProgress(turn, has_input), 0
            current_call.set(None)
            options.setdefault("session", TurnSession(turn))
            stack.enter_context(watching_steps(turn, progress.watch))
        model = RecordingModel(config, progress, _scope_of(turn, agent, given))
        try:
            result = await _run(agent, given, on_stream, run_config=model.run_config, **options)
            progress.check(depth)
        except BaseException as error:
            if depth == 0:
                await progress.end(error, is_rejection=isinstance(error, REJECTIONS))
            raise_verdict_in(error)
            raise
        return result


def _scope_of(turn: Turn, agent: Agent[Any], given: object) -> object:
    """Tells equal runs apart, so that parallel runs cannot swap their replies in a retry."""
    items = replies.conversation(given) if isinstance(given, str | list) else None
    step_key, counts = enclosing_step_key(turn), _runs.setdefault(turn, defaultdict(count))
    # A retry may skip or repeat a step's call, so the runs inside a call are not counted.
    return step_key or next(counts[json.dumps([agent.name, items], sort_keys=True)])


def _checked_config(given: object, stack: AsyncExitStack) -> RunConfig:
    if isinstance(given, RunConfig):
        config = given
    elif given is None or isinstance(given, dict):
        config = RunConfig(**(given or {}))
        if "model_provider" not in (given or {}):
            # The Runner also closes a provider that it has made itself.
            stack.push_async_callback(config.model_provider.aclose)
    else:
        raise validation.invalid("run_config", "must be a RunConfig or a dict")
    if getattr(config, "input_queue", None) is not None:
        raise validation.invalid(
            "run_config", "must not have an input_queue, which a retry would lose: use take_more()"
        )
    return config


async def _run(
    agent: Agent[Any],
    given: Any,
    on_stream: Callable[[StreamEvent], object] | None,
    **options: Any,
) -> RunResult | RunResultStreaming:
    if on_stream is None:
        return await Runner.run(agent, given, **options)
    result = Runner.run_streamed(agent, given, **options)
    events: Any = result.stream_events()
    try:
        async for event in events:
            await awaited(on_stream(event))
    except BaseException:
        result.cancel()
        raise
    finally:
        await events.aclose()
        if result.run_loop_task:
            # After a cancellation, the run could otherwise change the session during the commit.
            await asyncio.wait([result.run_loop_task])
    return result
