"""Continuity as MobKit's continuity store and lease provider. Needs the `mobkit` extra."""

from continuity.contrib.mobkit.provider import MobKitProvider

__all__ = ["MobKitProvider"]
