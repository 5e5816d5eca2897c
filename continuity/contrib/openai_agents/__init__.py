"""Continuity as a session of the OpenAI Agents SDK. Needs the `openai-agents` extra."""

from continuity.contrib.openai_agents.chat import chat_history, chat_turn
from continuity.contrib.openai_agents.session import ContinuitySession
from continuity.contrib.openai_agents.turn_session import TurnSession
from continuity.contrib.openai_agents.turns import run_turn

__all__ = ["ContinuitySession", "TurnSession", "chat_history", "chat_turn", "run_turn"]
