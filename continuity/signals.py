from django.dispatch import Signal

__all__ = ["event_recorded", "snapshot_saved"]

event_recorded = Signal()
"""Sent with `event` and `using`, once the event has committed."""

snapshot_saved = Signal()
"""Sent with `info` and `using`, once the save has committed."""
