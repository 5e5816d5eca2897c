"""Importing these modules registers them with the default admin site."""

from continuity.admin import access, state

__all__ = ["access", "state"]
