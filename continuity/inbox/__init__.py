"""The inbox: an agent's messages wait in the store, and any worker may run its next turn."""

from continuity.inbox.facade import Inbox
from continuity.inbox.outcomes import Fail, RetryLater
from continuity.inbox.turn import Turn, current_turn

__all__ = ["Fail", "Inbox", "RetryLater", "Turn", "current_turn"]
