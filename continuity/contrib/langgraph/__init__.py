"""Continuity as a LangGraph checkpointer: a Django app that needs the `langgraph` extra."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from continuity.contrib.langgraph.saver import ContinuitySaver
    from continuity.contrib.langgraph.turns import arun_turn, late_answers, run_turn

__all__ = ["ContinuitySaver", "arun_turn", "late_answers", "run_turn"]


def __getattr__(name: str) -> object:
    # Django imports this package in every process, and a server need not have LangGraph.
    if name in __all__:
        module = "saver" if name == "ContinuitySaver" else "turns"
        return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
