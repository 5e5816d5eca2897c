"""What a waiting message waits for, as the stats and the admin count it.

Every waiting message is a timer, is retrying, or is due. The last two may also be late.
"""

from datetime import datetime, timedelta

from django.db.models import Q
from django.db.models.functions import Coalesce

from continuity.fields import InstantField
from continuity.models.messages import InboxMessage
from continuity.types import RUNNING, WAITING

NEXT_RUN_AT = Coalesce("retry_at", "due_at", output_field=InstantField())
LATE_AFTER = timedelta(minutes=5)
FAILING_AFTER = 3
# `attempts` includes the attempt that is running, and none that was postponed or handed back.
IS_FAILING = Q(state=WAITING, attempts__gte=FAILING_AFTER) | Q(
    state=RUNNING, attempts__gt=FAILING_AFTER
)


def timer_at(now: datetime) -> Q:
    """Waiting for its delay."""
    return Q(state=WAITING, lane=InboxMessage.Lane.TIMER, due_at__gt=now)


def retrying_at(now: datetime) -> Q:
    """Waiting for its next attempt, after an error or RetryLater."""
    return Q(state=WAITING, retry_at__gt=now)


def due_at(now: datetime) -> Q:
    """Waiting only for a worker, or for the messages before it."""
    return Q(state=WAITING) & ~timer_at(now) & ~retrying_at(now)


def late_at(now: datetime) -> Q:
    """Lateness counts from when the message first fell due, whatever attempts it has had since."""
    return Q(state=WAITING, due_at__lte=now - LATE_AFTER)


def tick_late_at(now: datetime) -> Q:
    """For a query on CronSchedule. Any worker would have sent the tick."""
    return Q(next_at__lte=now - LATE_AFTER)
