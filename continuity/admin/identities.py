"""The rows of the list of agents: each identity's fence, or its mailbox if it has no fence yet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from django.contrib.admin.views.main import ChangeList
from django.db import connections, transaction
from django.db.models import Count, Exists, F, OuterRef, QuerySet, Subquery, Value
from django.db.models.functions import Cast
from django.db.models.lookups import IsNull
from django.http import HttpRequest

from continuity.admin.base import database_now, read_store
from continuity.admin.formats import LeaseStatus
from continuity.db.routing import store_alias
from continuity.fields import InstantField
from continuity.models import (
    ContinuityRecord,
    Fence,
    InboxMessage,
    Mailbox,
    SessionSnapshot,
    activity,
)
from continuity.models.messages import IS_FAILED
from continuity.store.monitoring.backlog import IS_FAILING, due_at, retrying_at, timer_at
from continuity.store.storage import adapter_tables
from continuity.types import FAILED, PENDING_STATES


def fences_and_mailboxes(now: datetime) -> list[QuerySet[Any]]:
    """Every identity in use is in exactly one of the two querysets, which take the same lookups."""
    unset = Cast(Value(None), InstantField())
    mailboxes = Mailbox.objects.alias(
        **dict.fromkeys(["expires_at", "acquired_at", "written_at"], unset),
        holder=Value(""),
    )
    has_fence = Exists(Fence.objects.filter(pk=OuterRef("pk")))
    return [
        Fence.objects.filter(activity.in_use(now)),
        mailboxes.filter(~has_fence, activity.has_messages(now)),
    ]


@contextmanager
def without_jit() -> Iterator[None]:
    """PostgreSQL overestimates these subqueries, and would spend most of a page's time on JIT."""
    connection = connections[store_alias()]
    if connection.vendor != "postgresql":
        yield
        return
    with transaction.atomic(connection.alias), connection.cursor() as cursor:
        cursor.execute("SET LOCAL jit = off")
        yield


class AgentList(ChangeList):
    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Any]:
        """Filters and searches each table by itself, because a union can only be sorted."""
        self.now = database_now()
        saves = SessionSnapshot.objects.filter(identity=OuterRef("identity")).order_by("-saved_at")
        sort_keys = {
            "held_since": activity.HELD_SINCE,
            "idle_since": activity.IDLE_SINCE,
            "last_wrote": activity.LAST_WROTE,
            "size": Subquery(saves.values("size")[:1]),
        }
        parts = []
        for rows in fences_and_mailboxes(self.now):
            self.root_queryset = rows.alias(**sort_keys)
            parts.append(super().get_queryset(request))
        return _in_one_order(*parts)

    def get_results(self, request: HttpRequest) -> None:
        """Fetches a page's details afterwards: subqueries would also run for each skipped row."""
        with without_jit():
            super().get_results(request)
            identities = [row["by_identity"] for row in self.result_list]
        self.result_list = _with_details(identities, self.now)


def _in_one_order(fences: QuerySet[Any], mailboxes: QuerySet[Any]) -> QuerySet[Any]:
    """A union is sorted only by columns that it selects, so select each sort key."""
    keys: dict[str, Any] = {}
    ordering = []
    for term in map(str, fences.query.order_by):
        name = "identity" if (name := term.lstrip("-")) == "pk" else name
        keys[f"by_{name}"] = F(name)
        if name != "identity":
            # Empty cells go last in either direction. MySQL has no NULLS LAST for a union.
            keys[f"no_{name}"] = IsNull(F(name), True)
            ordering.append(f"no_{name}")
        ordering.append(f"-by_{name}" if term.startswith("-") else f"by_{name}")
    first, second = (each.order_by().values(**keys) for each in (fences, mailboxes))
    return first.union(second, all=True).order_by(*ordering)


def _with_details(identities: Sequence[str], now: datetime) -> list[Any]:
    """The identities' fence rows, with an attribute for everything that the columns show."""
    records = ContinuityRecord.objects.in_bulk(identities)
    bound = SessionSnapshot.objects.in_bulk([each.session_id for each in records.values()])
    unbound = _by_identity(
        SessionSnapshot.objects.filter(identity__in=[e for e in identities if e not in records]),
        sessions=Count("pk"),
    )
    inboxes = _by_identity(
        InboxMessage.objects.filter(identity__in=identities, state__in=[*PENDING_STATES, FAILED]),
        due=Count("pk", filter=due_at(now)),
        timers=Count("pk", filter=timer_at(now)),
        retrying=Count("pk", filter=retrying_at(now)),
        failing=Count("pk", filter=IS_FAILING),
        failed=Count("pk", filter=IS_FAILED),
    )
    in_adapters = read_store(lambda txn: adapter_tables.version_counts(txn, identities))
    rows = []
    for identity, lease in LeaseStatus.of(identities, now).items():
        row: Any = lease.row
        row.lease, row.record = lease, records.get(identity)
        row.snapshot = row.record and bound.get(row.record.session_id)
        row.unbound, row.in_adapter = unbound.get(identity), in_adapters.get(identity)
        row.inbox = inboxes.get(identity)
        rows.append(row)
    return rows


def _by_identity(rows: QuerySet[Any], **figures: Any) -> dict[str, dict[str, int]]:
    return {each["identity"]: each for each in rows.values("identity").annotate(**figures)}
