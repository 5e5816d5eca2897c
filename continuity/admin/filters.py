from datetime import timedelta
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from continuity.admin.base import database_now
from continuity.admin.formats import LEASE_STATES
from continuity.models import AuditEvent, ContinuityRecord, SessionSnapshot
from continuity.store.listing import LEASES


class ChoiceFilter(admin.SimpleListFilter):
    options: dict[str, Any]

    def lookups(self, request: HttpRequest, model_admin: object) -> list[tuple[str, Any]]:
        return list(self.options.items())

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if (choice := self.value()) is None:
            return queryset
        if choice not in self.options:
            raise IncorrectLookupParameters
        return self.narrow(queryset, choice)

    def narrow(self, rows: QuerySet[Any], choice: str) -> QuerySet[Any]:
        return rows.filter(**{str(self.parameter_name): choice})


class LeaseStateFilter(ChoiceFilter):
    title, parameter_name, options = _("lease"), "lease", LEASE_STATES

    def narrow(self, rows: QuerySet[Any], choice: str) -> QuerySet[Any]:
        lease = LEASES.rows().filter(pk=OuterRef("identity"))
        if choice == "free":
            return rows.filter(~Exists(lease))
        return rows.filter(Exists(lease.filter(live=choice == "live")))


class StalenessFilter(ChoiceFilter):
    title, parameter_name = _("last save"), "stale"
    options = {
        "300": _("over 5 minutes ago"),
        "3600": _("over an hour ago"),
        "86400": _("over a day ago"),
        "604800": _("over a week ago"),
        "never": _("none in this session"),
    }

    def narrow(self, rows: QuerySet[Any], choice: str) -> QuerySet[Any]:
        snapshot = SessionSnapshot.objects.filter(pk=OuterRef("session_id"))
        if choice == "never":
            return rows.filter(~Exists(snapshot))
        before = database_now() - timedelta(seconds=int(choice))
        return rows.filter(Exists(snapshot.filter(saved_at__lt=before)))


class RecordFilter(ChoiceFilter):
    title, parameter_name = _("record"), "record"
    options = {"yes": _("has a record"), "no": _("has no record")}

    def narrow(self, rows: QuerySet[Any], choice: str) -> QuerySet[Any]:
        has_record = Exists(ContinuityRecord.objects.filter(pk=OuterRef("identity")))
        return rows.filter(has_record if choice == "yes" else ~has_record)


class KindFilter(ChoiceFilter):
    title, parameter_name, options = _("kind"), "kind", dict(AuditEvent.Kind.choices)
