"""Importing these modules registers them with the default admin site."""

from continuity.admin import access, lists, records

__all__ = ["access", "lists", "records"]
