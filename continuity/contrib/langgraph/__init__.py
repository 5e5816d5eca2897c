"""Continuity as a LangGraph checkpointer: a Django app that needs the `langgraph` extra."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from continuity.contrib.langgraph.saver import ContinuitySaver

__all__ = ["ContinuitySaver"]


def __getattr__(name: str) -> object:
    # Django imports this package before models can be, and a server need not load LangGraph.
    if name == "ContinuitySaver":
        from continuity.contrib.langgraph.saver import ContinuitySaver

        return ContinuitySaver
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
