"""Running a graph for an inbox's message, from wherever an earlier attempt stopped."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from langchain_core.callbacks import BaseCallbackManager
from langgraph.types import Command

from continuity.contrib import naming
from continuity.contrib.langgraph import hooks
from continuity.contrib.langgraph.runs.history import History
from continuity.contrib.langgraph.runs.in_turn import TurnView
from continuity.contrib.langgraph.runs.log import RunLog
from continuity.contrib.langgraph.runs.planner import MARK, Attempt, Invocation, Outcome, Planner
from continuity.contrib.langgraph.runs.run_hooks import RUN
from continuity.contrib.langgraph.runs.states import Graph, States
from continuity.contrib.langgraph.saver import ContinuitySaver
from continuity.contrib.langgraph.translation import setting
from continuity.contrib.turns import checked_turn, journals_from, message_mark
from continuity.errors import InvalidRequest
from continuity.holding.turn_context import lent
from continuity.inbox import Turn
from continuity.protocol import validation

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

STEP = "continuity: interrupts"

_attempts: WeakKeyDictionary[Turn, Attempt] = WeakKeyDictionary()


def run_turn(
    graph: Graph, turn: Turn, given: Any, config: "RunnableConfig | None" = None, **options: Any
) -> Any:
    """As graph.invoke() on the turn's thread. All attempts together apply the input once."""
    saver, config = _prepared(graph, turn, given, config, options)
    with _planning(graph, saver, turn, given, config, options) as planner:
        planner.load()
        if planner.needs_first_asked:
            waiting = planner.waiting()
            _attempts[turn].first_asked = turn.step(STEP, lambda key: waiting)
        if isinstance(plan := planner.decide(), Outcome):
            return plan.result
        with _invoking(turn, planner, plan, config) as config:
            return graph.invoke(plan.given, config, durability="sync", **options)


async def arun_turn(
    graph: Graph, turn: Turn, given: Any, config: "RunnableConfig | None" = None, **options: Any
) -> Any:
    """As run_turn(), with graph.ainvoke()."""
    saver, config = _prepared(graph, turn, given, config, options)
    with _planning(graph, saver, turn, given, config, options) as planner:
        await asyncio.to_thread(planner.load)
        if planner.needs_first_asked:
            waiting = await asyncio.to_thread(planner.waiting)
            _attempts[turn].first_asked = await turn.astep(STEP, lambda key: waiting)
        if isinstance(plan := await asyncio.to_thread(planner.decide), Outcome):
            return plan.result
        with _invoking(turn, planner, plan, config) as config:
            return await graph.ainvoke(plan.given, config, durability="sync", **options)


def late_answers(turn: Turn) -> dict[str | None, Any]:
    """The answers of the turn's latest run that reached no interrupt, by the id that they named.

    The key is None for an answer that named no id.
    """
    attempt = _attempts.get(checked_turn(turn))
    return dict(attempt.late_answers) if attempt else {}


@contextmanager
def _planning(
    graph: Graph,
    saver: ContinuitySaver,
    turn: Turn,
    given: Any,
    config: "RunnableConfig",
    options: dict[str, Any],
) -> Iterator[Planner]:
    log = RunLog(saver._calls_for(turn.identity), turn.identity, turn.fencing_token)
    attempt = _attempts.setdefault(turn, Attempt(log))
    if not attempt.is_running.acquire(blocking=False):
        raise InvalidRequest(f"Another run on {turn.identity!r} has not ended. Make one at a time.")
    try:
        attempt.late_answers = {}
        thread: RunnableConfig = {"configurable": {"thread_id": setting(config, "thread_id")}}
        history, states = History(saver, thread, attempt.log), States(graph, thread, turn.identity)
        view = TurnView(turn, attempt.taken)
        yield (planner := Planner(attempt, view, history, states, given, options))
        planner.finish()
    finally:
        attempt.is_running.release()


@contextmanager
def _invoking(
    turn: Turn, planner: Planner, plan: Invocation, config: "RunnableConfig"
) -> Iterator["RunnableConfig"]:
    tracker, callbacks = plan.hooks.tracker, config.get("callbacks")
    if isinstance(callbacks, BaseCallbackManager):
        (callbacks := callbacks.copy()).add_handler(tracker)
    else:
        callbacks = [*(callbacks or ()), tracker]
    metadata = {**config.get("metadata", {}), MARK: message_mark(turn.message), RUN: planner.run.id}
    with journals_from(turn, tracker.find_journal):
        yield hooks.added_to({**config, "callbacks": callbacks, "metadata": metadata}, plan.hooks)


def _prepared(
    graph: Graph,
    turn: Turn,
    given: object,
    config: "RunnableConfig | None",
    options: dict[str, Any],
) -> tuple[ContinuitySaver, "RunnableConfig"]:
    identity, saver = checked_turn(turn).identity, graph.checkpointer
    if not isinstance(saver, ContinuitySaver):
        raise validation.invalid("graph", "must be compiled with a ContinuitySaver")
    if not lent(saver._backend, identity):
        raise validation.invalid("graph", "must have a saver on the inbox's database or client")
    # To LangGraph, going on after a crash is the same as passing a breakpoint.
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
