"""Continuity as a session of the OpenAI Agents SDK. Needs the `openai-agents` extra."""

from continuity.contrib.openai_agents.session import ContinuitySession
from continuity.contrib.openai_agents.turn_session import TurnSession

__all__ = ["ContinuitySession", "TurnSession"]
