"""Continuity as a session of the OpenAI Agents SDK. Needs the `openai-agents` extra."""

from continuity.contrib.openai_agents.session import ContinuitySession
from continuity.contrib.openai_agents.turn_session import TurnSession
from continuity.contrib.openai_agents.turns import run_turn

__all__ = ["ContinuitySession", "TurnSession", "run_turn"]
