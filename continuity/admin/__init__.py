"""Importing these modules registers them with the default admin site."""

from continuity.admin import access, lists, overview, records  # noqa: F401
