"""Keeps a graph's run on its caller's database, whatever a router says in LangGraph's threads.

A run begins with a read in the caller's thread. Its writes and subgraphs run in other threads,
which get the caller's context variables, but not the thread-locals that a router may go by.
"""

import threading
from contextvars import ContextVar
from typing import NamedTuple

from langgraph.config import get_config

from continuity.contrib.langgraph import holds
from continuity.store.adapters import AdapterStore

# One caller can step through several streams in turn.
RUNS_REMEMBERED = 64


class Route(NamedTuple):
    """What the router said, and to which thread."""

    identity: str | None
    thread: int
    alias: str


Routes = tuple[Route, ...]

_routes: ContextVar[Routes] = ContextVar("continuity_langgraph_routes", default=())
"""Of the runs that began in this context, newest first."""


def for_first_read(store: AdapterStore, identity: str) -> AdapterStore:
    """Outside a graph's task, a read may be the start of a run."""
    if store.using is None and not _inside_a_task():
        others = [each for each in _routes.get() if each.identity != identity]
        new = Route(identity, threading.get_ident(), store.alias)
        _routes.set((new, *others[: RUNS_REMEMBERED - 1]))
    return for_run(store, identity)


def for_run(store: AdapterStore, identity: str | None, noted: Routes | None = None) -> AdapterStore:
    routes = noted or _routes.get()
    route = next((each for each in routes if each.identity == identity), None)
    if route is None and routes and (noted or _inside_a_task()):
        route = routes[0]
    # In the caller's own thread the router is right, and the route may be from an earlier run.
    is_elsewhere = route is not None and route.thread != threading.get_ident()
    return _on(store, identity, route.alias if route and is_elsewhere else store.alias)


def for_call(store: AdapterStore, identity: str | None) -> AdapterStore:
    """For a call that is part of a run only if one of the graph's nodes makes it."""
    return for_run(store, identity) if _inside_a_task() else _on(store, identity, store.alias)


def noted(store: AdapterStore) -> Routes:
    """For calls that will be made without this context."""
    return _routes.get() if _inside_a_task() else (Route(None, threading.get_ident(), store.alias),)


def _on(store: AdapterStore, identity: str | None, alias: str) -> AdapterStore:
    return store if store.using else store.on(holds.alias_for(identity, alias))


def _inside_a_task() -> bool:
    try:
        return "__pregel_task_id" in get_config().get("configurable", {})
    except RuntimeError:
        return False
