"""Continuity as a session of the OpenAI Agents SDK. Needs the `openai-agents` extra."""

from continuity.contrib.openai_agents.session import ContinuitySession

__all__ = ["ContinuitySession"]
