"""Counts for monitoring. They come from the tables, so all processes agree."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db.models import Case, Count, Min, Model, OuterRef, QuerySet, When
from django.db.models.functions import Coalesce

from continuity.db.instants import MILLISECOND
from continuity.db.transactions import Transaction
from continuity.models import (
    AwaitedReply,
    CronSchedule,
    Fence,
    InboxMessage,
    Mailbox,
    PausedPrefix,
    SessionOwner,
    Waiter,
    activity,
    messages,
)
from continuity.models.liveness import STANDING, abandoned_at, live_at
from continuity.models.prefixes import paused_at
from continuity.store.monitoring import backlog
from continuity.types import WAITING, Stats


def read(transaction: Transaction, prefixes: Sequence[str]) -> Stats:
    def rows(model: type[Model]) -> QuerySet[Any]:
        every = transaction.rows(model)
        return every if "" in prefixes else every.filter(identity__has_prefix=prefixes)

    now = transaction.now
    standing = rows(Fence).filter(STANDING)
    leases = standing.aggregate(
        live_leases=Count("pk", filter=live_at(now)),
        abandoned_leases=Count("pk", filter=abandoned_at(now)),
        idle_since=Min(activity.IDLE_SINCE, filter=live_at(now)),
    )
    # A query for each state, so that every database skips the many messages that are done.
    inbox = rows(InboxMessage)
    waiting = inbox.filter(state=WAITING).aggregate(
        due_messages=Count("pk", filter=backlog.due_at(now)),
        timers=Count("pk", filter=backlog.timer_at(now)),
        retrying_messages=Count("pk", filter=backlog.retrying_at(now)),
        late_messages=Count("pk", filter=backlog.late_at(now)),
        failing=Count("pk", filter=backlog.IS_FAILING),
        due_since=Min("due_at", filter=~backlog.timer_at(now)),
    )
    running = inbox.filter(messages.IS_RUNNING).aggregate(
        all=Count("pk"), failing=Count("pk", filter=backlog.IS_FAILING)
    )
    # The identities of activity.in_use(), counted in three parts to avoid subqueries for each row.
    with_state = rows(SessionOwner).values("identity").distinct().count()
    only_leased = standing.filter(~activity.HAS_STATE).count()
    return Stats(
        identities=with_state + only_leased + _count_only_sent_to(rows(Mailbox), now),
        waiters=rows(Waiter).filter(activity.is_queued(now)).count(),
        running_messages=running["all"],
        failing_messages=waiting.pop("failing") + running["failing"],
        late_schedules=rows(CronSchedule).filter(backlog.tick_late_at(now)).count(),
        paused_prefixes=_count_pauses(transaction, prefixes),
        failed_messages=inbox.filter(messages.IS_FAILED).count(),
        oldest_due_ms=_age_ms(waiting.pop("due_since"), now),
        longest_idle_hold_ms=_age_ms(leases.pop("idle_since"), now),
        **leases,
        **waiting,
    )


def _count_pauses(transaction: Transaction, prefixes: Sequence[str]) -> int:
    """Those that hold back any identity under the prefixes."""
    live = transaction.rows(PausedPrefix).filter(paused_at(transaction.now))
    return sum(
        any(paused.startswith(each) or each.startswith(paused) for each in prefixes)
        for paused in live.values_list("prefix", flat=True)
    )


def _count_only_sent_to(mailboxes: QuerySet[Mailbox], now: datetime) -> int:
    """Those of activity.has_messages() without state or lease. Subqueries run only for those."""
    tables: list[QuerySet[Any]] = [
        QuerySet(InboxMessage).filter(messages.kept_at(now)),
        QuerySet(CronSchedule),
        QuerySet(AwaitedReply),
    ]
    own = (each.filter(identity=OuterRef("identity")).values("identity")[:1] for each in tables)
    unleased = When(~activity.has_own(Fence, STANDING), then=Coalesce(*own))
    return int(mailboxes.filter(~activity.HAS_STATE).aggregate(n=Count(Case(unleased)))["n"])


def _age_ms(since: datetime | None, now: datetime) -> int | None:
    return None if since is None else max((now - since) // MILLISECOND, 0)
