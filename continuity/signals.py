from django.dispatch import Signal

event_recorded = Signal()
"""Sent with `event` and `using`, once the event has committed."""
