"""Continuity as a session service of Google's Agent Development Kit. Needs the `adk` extra."""

from continuity.contrib.adk.chat import chat_history, chat_turn
from continuity.contrib.adk.service import ContinuitySessionService
from continuity.contrib.adk.turns import run_turn

__all__ = ["ContinuitySessionService", "chat_history", "chat_turn", "run_turn"]
