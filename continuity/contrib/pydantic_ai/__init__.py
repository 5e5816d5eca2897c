"""Continuity as a durable engine of Pydantic AI. Needs the `pydantic-ai` extra."""

from continuity.contrib.pydantic_ai.capability import ContinuityDurability

__all__ = ["ContinuityDurability"]
