"""Runs a graph for an inbox's message, resuming wherever an earlier attempt stopped."""

import asyncio
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from continuity.concurrency.latch import Latch
from continuity.contrib import naming
from continuity.contrib.langgraph import hooks
from continuity.contrib.langgraph.runs.history import ThreadHistory
from continuity.contrib.langgraph.runs.in_turn import TurnView
from continuity.contrib.langgraph.runs.log import RunLog
from continuity.contrib.langgraph.runs.planner import (
    MESSAGE,
    FinishedRun,
    Invocation,
    Planner,
    TurnRuns,
)
from continuity.contrib.langgraph.runs.run_hooks import RUN
from continuity.contrib.langgraph.runs.states import Graph, States
from continuity.contrib.langgraph.runs.tasks import EndRun
from continuity.contrib.langgraph.runs.tokens import OnStream, TokenForwarder
from continuity.contrib.langgraph.saver import ContinuitySaver
from continuity.contrib.langgraph.translation import setting
from continuity.contrib.stops import keeping_input
from continuity.contrib.turns import checked_turn, journals_from, unique_message_id
from continuity.errors import InvalidRequest
from continuity.holding.turn_context import lent
from continuity.inbox import Turn
from continuity.protocol import validation

STEP = "continuity: interrupts"

_turn_runs: WeakKeyDictionary[Turn, TurnRuns] = WeakKeyDictionary()


def run_turn(
    graph: Graph,
    turn: Turn,
    given: Any,
    config: RunnableConfig | None = None,
    *,
    on_stream: OnStream | None = None,
    **options: Any,
) -> Any:
    """As graph.invoke() on the turn's thread. All attempts together apply the input once."""
    config = _streaming_to(on_stream, config)
    with _planning(graph, turn, given, config, options) as (planner, config):
        if (waiting := planner.load()) is not None:
            _turn_runs[turn].first_asked = turn.step(STEP, lambda key: waiting)
        if isinstance(plan := planner.decide(), FinishedRun):
            return plan.result
        with _invoking(turn, planner, plan, config) as config:
            return graph.invoke(plan.given, config, durability="sync", **options)


async def arun_turn(
    graph: Graph,
    turn: Turn,
    given: Any,
    config: RunnableConfig | None = None,
    *,
    on_stream: OnStream | None = None,
    **options: Any,
) -> Any:
    """As run_turn(), with graph.ainvoke()."""
    run = partial(_arun, graph, turn, given, _streaming_to(on_stream, config), options)
    return await keeping_input(checked_turn(turn), run)


async def _arun(
    graph: Graph,
    turn: Turn,
    given: Any,
    config: RunnableConfig | None,
    options: dict[str, Any],
    has_input: Latch,
) -> Any:
    with _planning(graph, turn, given, config, options) as (planner, config):
        if (waiting := await asyncio.to_thread(planner.load)) is not None:
            _turn_runs[turn].first_asked = await turn.astep(STEP, lambda key: waiting)
        if isinstance(plan := await asyncio.to_thread(planner.decide), FinishedRun):
            return plan.result
        with _invoking(turn, planner, plan, config) as config:
            plan.hooks.tracker.has_input.when_set(has_input.set)
            return await graph.ainvoke(plan.given, config, durability="sync", **options)


def late_answers(turn: Turn) -> dict[str | None, Any]:
    """The answers of the turn's latest run that reached no interrupt, by the id that they named.

    The key is None for an answer that named no id.
    """
    turn_runs = _turn_runs.get(checked_turn(turn))
    return dict(turn_runs.late_answers) if turn_runs else {}


@contextmanager
def _planning(
    graph: Graph, turn: Turn, given: Any, config: RunnableConfig | None, options: dict[str, Any]
) -> Iterator[tuple[Planner, RunnableConfig]]:
    saver, config = _prepared(graph, turn, given, config, options)
    log = RunLog(saver._calls_for(turn.identity), turn.identity, turn.fencing_token)
    turn_runs = _turn_runs.setdefault(turn, TurnRuns(log))
    if not turn_runs.is_running.acquire(blocking=False):
        raise InvalidRequest(f"Another run on {turn.identity!r} has not ended. Make one at a time.")
    try:
        turn_runs.late_answers = {}
        thread: RunnableConfig = {"configurable": {"thread_id": setting(config, "thread_id")}}
        history = ThreadHistory(saver, thread, turn_runs.log)
        states = States(graph, thread, turn.identity, options)
        view = TurnView(turn, turn_runs.taken)
        yield (planner := Planner(turn_runs, view, history, states, given)), config
        planner.finish()
    finally:
        turn_runs.is_running.release()


@contextmanager
def _invoking(
    turn: Turn, planner: Planner, plan: Invocation, config: RunnableConfig
) -> Iterator[RunnableConfig]:
    config = _with_handler(config, tracker := plan.hooks.tracker)
    ours = {MESSAGE: unique_message_id(turn.message), RUN: planner.run.id}
    metadata = {**config.get("metadata", {}), **ours}
    config = hooks.added_to({**config, "metadata": metadata}, plan.hooks)
    try:
        with journals_from(turn, tracker.find_journal):
            yield config
    except EndRun as ended:
        raise ended.verdict from ended.verdict.__cause__


def _streaming_to(
    on_stream: OnStream | None, config: RunnableConfig | None
) -> RunnableConfig | None:
    if on_stream is None:
        return config
    # It is called in a sync node's thread too, where nothing could await it.
    if not callable(on_stream) or inspect.iscoroutinefunction(on_stream):
        raise validation.invalid(
            "on_stream", "must be a sync function of a message and its metadata"
        )
    return _with_handler(config or {}, TokenForwarder(on_stream))


def _with_handler(config: RunnableConfig, handler: BaseCallbackHandler) -> RunnableConfig:
    """The handler comes first, so the others find a task's earlier chunks in the stream."""
    if isinstance(callbacks := config.get("callbacks"), BaseCallbackManager):
        callbacks = callbacks.copy()
        callbacks.handlers.insert(0, handler)
        callbacks.inheritable_handlers.insert(0, handler)
    else:
        callbacks = [handler, *(callbacks or ())]
    return {**config, "callbacks": callbacks}


def saver_of(graph: Graph) -> ContinuitySaver:
    if not isinstance(saver := getattr(graph, "checkpointer", None), ContinuitySaver):
        raise validation.invalid("graph", "must be compiled with a ContinuitySaver")
    return saver


def _prepared(
    graph: Graph,
    turn: Turn,
    given: object,
    config: RunnableConfig | None,
    options: dict[str, Any],
) -> tuple[ContinuitySaver, RunnableConfig]:
    identity, saver = checked_turn(turn).identity, saver_of(graph)
    if not lent(saver._backend, identity):
        raise validation.invalid("graph", "must have a saver on the inbox's database or client")
    # LangGraph cannot tell resuming after a crash from passing a breakpoint.
    if _has_breakpoints(graph, options):
        raise validation.invalid("graph", "must pause with interrupt(), not at breakpoints")
    if isinstance(given, Command) and (given.resume is None or given.update or given.goto):
        raise validation.invalid("given", "may be a Command only if that has nothing but `resume`")
    if setting(config, "checkpoint_id"):
        raise validation.invalid("config", "must not have a checkpoint_id")
    thread_id = setting(config, "thread_id")
    if thread_id is None and not naming.is_shortened(identity, saver._prefix):
        thread_id = naming.id_from(identity, saver._prefix)
    if thread_id is None or saver.identity(thread_id) != identity:
        raise validation.invalid("config", f"must have the thread_id of {identity!r}")
    config = config or {}
    settings = {
        **config.get("configurable", {}),
        "thread_id": naming.text_of(thread_id, "thread_id"),
    }
    return saver, {**config, "configurable": settings}


def _has_breakpoints(graph: Graph, options: dict[str, Any]) -> bool:
    graphs = graph, *(each for _, each in graph.get_subgraphs(recurse=True))
    return any(
        options.get(name) or getattr(each, f"{name}_nodes", None)
        for each in graphs
        for name in ("interrupt_before", "interrupt_after")
    )
