"""Continuity as a LangGraph checkpointer: a Django app that needs the `langgraph` extra."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from continuity.contrib.langgraph.chat.approvals import ask_approval
    from continuity.contrib.langgraph.chat.handler import chat_history, chat_turn
    from continuity.contrib.langgraph.saver import ContinuitySaver
    from continuity.contrib.langgraph.turns import arun_turn, late_answers, run_turn

__all__ = [
    "ContinuitySaver",
    "arun_turn",
    "ask_approval",
    "chat_history",
    "chat_turn",
    "late_answers",
    "run_turn",
]
_MODULES = {
    "ContinuitySaver": "saver",
    "ask_approval": "chat.approvals",
    "chat_history": "chat.handler",
    "chat_turn": "chat.handler",
}


def __getattr__(name: str) -> object:
    # Django imports this package in every process, and a server need not have LangGraph.
    if name in __all__:
        return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'turns')}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
