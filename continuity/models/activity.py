"""When an identity was last held and written, and whether it has state, for queries on Fence."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Case, Exists, Expression, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Coalesce, Greatest
from django.db.models.lookups import LessThanOrEqual

from continuity.fields import InstantField
from continuity.models.fences import Fence
from continuity.models.liveness import STANDING, live_at
from continuity.models.messages import InboxMessage, kept_at
from continuity.models.replies import AwaitedReply
from continuity.models.schedules import CronSchedule
from continuity.models.sessions import SessionOwner
from continuity.models.snapshots import SessionSnapshot

# A write may leave `written_at` unchanged if it is more recent than this.
WRITES_NOTED_EVERY = timedelta(milliseconds=100)
# A live waiter takes a free lease sooner than this.
LONGEST_HANDOVER = timedelta(seconds=5)


def _own(model: Any) -> QuerySet[Any]:
    return QuerySet(model).filter(identity=OuterRef("identity"))


def has_own(model: Any, *conditions: Q) -> Q:
    """Whether the identity has such a row. For a query on any table with an `identity`."""
    return Q(Exists(_own(model).filter(*conditions)))


def _later(one: Any, other: Any) -> Expression:
    """GREATEST() alone is NULL if either is, except on PostgreSQL."""
    return Greatest(Coalesce(one, other), Coalesce(other, one), output_field=InstantField())


_LAST_SAVED = Subquery(_own(SessionSnapshot).order_by("-saved_at").values("saved_at")[:1])

HELD_SINCE = Case(When(STANDING, then="acquired_at"))
LAST_WROTE = _later("written_at", _LAST_SAVED)
IDLE_SINCE = Case(When(STANDING, then=_later(_later("acquired_at", "written_at"), _LAST_SAVED)))
"""For a standing lease: the later of its grant and the last write. Otherwise NULL."""

HAS_STATE = has_own(SessionOwner)
"""The identity has a record or a snapshot. An adapter's rows always have a record."""


def held_but_idle(now: datetime, at_least: timedelta) -> Q:
    return live_at(now) & Q(LessThanOrEqual(IDLE_SINCE, now - at_least))


def has_messages(now: datetime) -> Q:
    """Also messages that are still to come, from a schedule or as a reply."""
    return has_own(InboxMessage, kept_at(now)) | has_own(CronSchedule) | has_own(AwaitedReply)


def is_queued(now: datetime) -> Q:
    """For a query on Waiter. Leaves out the rows that were skipped, or have long expired."""
    recently = now - LONGEST_HANDOVER
    return Q(skipped_at=None) & has_own(Fence, live_at(recently) | Q(freed_at__gt=recently))


def in_use(now: datetime) -> Q:
    """The fences that count as identities. A mailbox with messages and no fence counts too."""
    return HAS_STATE | STANDING | has_messages(now)
