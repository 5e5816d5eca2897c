"""The lists' filters. The overview counts with them too, so each figure agrees with its list."""

from datetime import datetime, timedelta
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.lookups import IsNull, LessThanOrEqual
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from continuity.admin.base import database_now
from continuity.admin.formats import EVENT_LABELS, LEASE_STATES
from continuity.errors import InvalidRequest
from continuity.models import ContinuityRecord, Fence, InboxMessage, Waiter, activity
from continuity.models.liveness import STANDING, abandoned_at, live_at
from continuity.models.messages import IS_RUNNING
from continuity.protocol import validation
from continuity.store.monitoring import backlog


class ChoiceFilter(admin.SimpleListFilter):
    options: dict[str, Any]

    def lookups(self, request: HttpRequest, model_admin: object) -> list[tuple[str, Any]]:
        return list(self.options.items())

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if (choice := self.value()) is None:
            return queryset
        if choice not in self.options:
            raise IncorrectLookupParameters
        return queryset.filter(self.condition(choice, database_now()))

    @classmethod
    def condition(cls, choice: str, now: datetime) -> Q:
        return Q((str(cls.parameter_name), choice))


class LeaseStateFilter(ChoiceFilter):
    title, parameter_name, options = _("lease"), "lease", LEASE_STATES

    @classmethod
    def condition(cls, choice: str, now: datetime) -> Q:
        return {"live": live_at(now), "expired": abandoned_at(now), "free": ~STANDING}[choice]


class StandingLeaseFilter(LeaseStateFilter):
    options = {name: label for name, label in LEASE_STATES.items() if name != "free"}


class IdleFilter(ChoiceFilter):
    """A worker that has just taken its lease is not idle, however old the last write is."""

    title, parameter_name = _("idle time"), "stale"
    options = {
        "300": _("over 5 minutes"),
        "3600": _("over an hour"),
        "86400": _("over a day"),
        "604800": _("over a week"),
        "never": _("no known write"),
    }

    @classmethod
    def condition(cls, choice: str, now: datetime) -> Q:
        if choice == "never":
            return Q(IsNull(activity.LAST_WROTE, True))
        span = timedelta(seconds=int(choice))
        unheld = ~live_at(now) & Q(LessThanOrEqual(activity.LAST_WROTE, now - span))
        return activity.held_but_idle(now, span) | unheld


class RecordFilter(ChoiceFilter):
    title, parameter_name = _("record"), "record"
    options = {"yes": _("has a record"), "no": _("has no record")}

    @classmethod
    def condition(cls, choice: str, now: datetime) -> Q:
        has_record = Q(Exists(ContinuityRecord.objects.filter(pk=OuterRef("identity"))))
        return has_record if choice == "yes" else ~has_record


class MessageStateFilter(ChoiceFilter):
    title, parameter_name = _("state"), "state"
    options = {
        "due": _("due"),
        "late": _("late"),
        "timer": _("timer"),
        "retrying": _("retrying"),
        "running": _("running"),
        "lost": _("lost its worker"),
        "failing": _("keeps failing"),
        "failed": _("failed"),
        "done": _("done"),
        "cancelled": _("cancelled"),
    }

    @classmethod
    def condition(cls, choice: str, now: datetime) -> Q:
        its_lease = activity.has_own(Fence, live_at(now), Q(fence=OuterRef("fencing_token")))
        derived = {
            "lost": Q(IS_RUNNING, leader="") & ~its_lease,
            "failing": backlog.IS_FAILING,
            "due": backlog.due_at(now),
            "late": backlog.late_at(now),
            "timer": backlog.timer_at(now),
            "retrying": backlog.retrying_at(now),
        }
        return derived.get(choice, Q(state=choice))


class BacklogFilter(ChoiceFilter):
    title, parameter_name = _("backlog"), "backlog"
    options = {
        "waiters": _("has waiters"),
        "due": _("has due messages"),
        "late": _("has late messages"),
        "failing": _("has messages that keep failing"),
        "failed": _("has failed messages"),
    }

    @classmethod
    def condition(cls, choice: str, now: datetime) -> Q:
        rows: QuerySet[Any] = Waiter.objects.filter(activity.is_queued(now))
        if choice != "waiters":
            rows = InboxMessage.objects.filter(MessageStateFilter.condition(choice, now))
        return Q(identity__in=rows.values("identity"))


class PrefixFilter(admin.SimpleListFilter):
    """Only offers the prefix that a link has chosen."""

    title, parameter_name = _("prefix"), "prefix"

    def lookups(self, request: HttpRequest, model_admin: object) -> list[tuple[str, Any]]:
        return [(prefix, prefix)] if (prefix := self.value()) else []

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        try:
            return queryset.filter(identity__has_prefix=validation.prefix(self.value()))
        except InvalidRequest:
            raise IncorrectLookupParameters from None


class TickFilter(ChoiceFilter):
    title, parameter_name, options = _("next tick"), "tick", {"late": _("late")}

    @classmethod
    def condition(cls, choice: str, now: datetime) -> Q:
        return backlog.tick_late_at(now)


class KindFilter(ChoiceFilter):
    title, parameter_name, options = _("kind"), "kind", EVENT_LABELS


class RecentFilter(ChoiceFilter):
    title, parameter_name = _("time"), "within"
    options = {"3600": _("the last hour"), "86400": _("the last day"), "604800": _("the last week")}

    @classmethod
    def condition(cls, choice: str, now: datetime) -> Q:
        return Q(at__gt=now - timedelta(seconds=int(choice)))
