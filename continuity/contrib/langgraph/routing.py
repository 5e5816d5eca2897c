"""Keeps a graph's run on its caller's database, whatever a router says in LangGraph's threads.

A run begins with a read in the caller's thread. Its writes and subgraphs run in other threads,
which get the caller's context variables, but not the thread-locals that a router may depend on.
"""

import threading
from contextvars import ContextVar
from typing import NamedTuple

from continuity.contrib.langgraph import holds
from continuity.contrib.langgraph.internals import is_inside_a_task
from continuity.protocol.backend import Backend

# One caller can alternate between several streams.
RUNS_REMEMBERED = 64


class RouterChoice(NamedTuple):
    """The database that the router chose for a run, and the Python thread that asked."""

    identity: str | None
    thread: int
    backend: Backend


RouterChoices = tuple[RouterChoice, ...]

_choices: ContextVar[RouterChoices] = ContextVar("continuity_langgraph_routes", default=())
"""One choice for each run that began in this context, newest first."""


def for_first_read(backend: Backend, identity: str) -> Backend:
    """Outside a graph's task, a read may be the start of a run."""
    if not backend.is_pinned and not is_inside_a_task():
        others = [each for each in _choices.get() if each.identity != identity]
        new = RouterChoice(identity, threading.get_ident(), backend.pinned())
        _choices.set((new, *others[: RUNS_REMEMBERED - 1]))
    return for_run(backend, identity)


def for_run(backend: Backend, identity: str | None, noted: RouterChoices | None = None) -> Backend:
    if backend.is_pinned:
        return backend
    choices = noted or _choices.get()
    choice = next((each for each in choices if each.identity == identity), None)
    if choice is None and choices and (noted or is_inside_a_task()):
        choice = choices[0]
    # In the caller's own thread the router is right, and the choice may be from an earlier run.
    is_elsewhere = choice is not None and choice.thread != threading.get_ident()
    return holds.backend_for(
        identity, choice.backend if choice and is_elsewhere else backend.pinned()
    )


def for_call(backend: Backend, identity: str | None) -> Backend:
    """For a call that is part of a run only if one of the graph's nodes makes it."""
    if backend.is_pinned or is_inside_a_task():
        return for_run(backend, identity)
    return holds.backend_for(identity, backend.pinned())


def noted(backend: Backend) -> RouterChoices:
    """The current choices, to pass to calls that will be made outside this context."""
    if is_inside_a_task():
        return _choices.get()
    return (RouterChoice(None, threading.get_ident(), backend.pinned()),)
