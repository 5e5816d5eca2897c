from django.dispatch import Signal

__all__ = ["event_recorded"]

event_recorded = Signal()
"""Sent with `event` and `using`, once the event has committed."""
