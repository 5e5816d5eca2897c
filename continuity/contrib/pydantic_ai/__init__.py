"""Continuity as a durable engine of Pydantic AI. Needs the `pydantic-ai` extra."""

from continuity.contrib.pydantic_ai.capability import ContinuityDurability
from continuity.contrib.pydantic_ai.chat import chat_history, chat_turn

__all__ = ["ContinuityDurability", "chat_history", "chat_turn"]
