"""Importing these modules registers them with the default admin site."""

from continuity.admin import access, lists, overview, records  # noqa: F401
from continuity.admin.inbox import message_list, pauses, schedules  # noqa: F401
