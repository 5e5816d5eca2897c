"""The inbox: an agent's messages wait in the store, and any worker may run its next turn."""

from continuity.inbox.facade import Inbox
from continuity.inbox.turn import Turn

__all__ = ["Inbox", "Turn"]
