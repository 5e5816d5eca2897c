"""How times, leases and counts are put into words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Model
from django.utils.formats import number_format
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from continuity.models import AuditEvent, Fence, activity
from continuity.models.liveness import is_live, stands
from continuity.store.monitoring.backlog import LATE_AFTER

LEASE_STATES = {"live": _("live"), "expired": _("expired"), "free": _("free")}
EVENT_LABELS = dict(AuditEvent.Kind.choices)
# After this long, the admin calls a hold without writes idle, as the store calls a message late.
TROUBLE_AFTER = LATE_AFTER
# hold() adds 32 random digits to a holder's name. The first six tell two holds apart.
RANDOM_END = re.compile(r"(#[0-9a-f]{6})[0-9a-f]{26}\Z")


def in_utc(instant: datetime | None) -> str | None:
    return f"{instant:%Y-%m-%d %H:%M:%S} UTC" if instant else None


def exactly(instant: datetime) -> str:
    """Short enough for a phone, which cannot show a title, and fine enough to order events."""
    day, time = f"{instant:%Y-%m-%d}", f"{instant:%H:%M:%S}.{instant.microsecond // 1000:03} UTC"
    return format_html('<span class="nowrap">{}</span> <span class="nowrap">{}</span>', day, time)


def exact_duration(span: timedelta) -> str:
    seconds = max(0, span.total_seconds())
    if seconds < 1:
        return gettext("%d ms") % round(seconds * 1000)
    return (
        gettext("%s s") % number_format(round(seconds, 1), 1) if seconds < 120 else duration(span)
    )


def duration(span: timedelta) -> str:
    seconds = max(0, round(span.total_seconds()))
    if seconds < 120:
        return gettext("%d s") % seconds
    if seconds < 2 * 3600:
        return gettext("%d min") % (seconds // 60)
    if seconds < 2 * 86400:
        return gettext("%d h") % (seconds // 3600)
    return gettext("%d days") % (seconds // 86400)


def ago(instant: datetime, now: datetime) -> str:
    return _dated(instant, gettext("%s ago") % duration(now - instant))


def ago_or_in(instant: datetime, now: datetime) -> str:
    if instant <= now:
        return ago(instant, now)
    return _dated(instant, gettext("in %s") % duration(instant - now))


def _dated(instant: datetime, words: str) -> str:
    return format_html('<span class="nowrap" title="{}">{}</span>', in_utc(instant), words)


def badge(text: object, tone: str = "") -> str:
    return format_html('<span class="continuity-badge {}">{}</span>', tone, text)


def link(url: str, text: object) -> str:
    return format_html('<a href="{}">{}</a>', url, text)


def prefix_name(prefix: str) -> str:
    return prefix or gettext("(every identity)")


def counted(model: type[Model], count: int) -> str:
    name = model._meta.verbose_name if count == 1 else model._meta.verbose_name_plural
    return f"{number_format(count, force_grouping=True)} {name}"


def short_holder(holder: str) -> str:
    return RANDOM_END.sub(r"\1…", holder)


def who_did(event: AuditEvent, holder_of_token: str | None = None) -> str:
    """Over HTTP the actor is the API's user, which many workers share."""
    is_by_holder = event.kind != AuditEvent.Kind.LEASE_REVOKED and not event.by_operator
    holder = is_by_holder and (event.details.get("holder") or holder_of_token)
    return f"{holder} ({event.actor})" if holder and holder != event.actor else event.actor


@dataclass(frozen=True)
class LeaseStatus:
    """A fence row at a moment on the database's clock."""

    row: Fence
    now: datetime
    held_since: datetime | None = None
    idle_since: datetime | None = None
    last_wrote: datetime | None = None

    @classmethod
    def of(cls, identities: Sequence[str], now: datetime) -> dict[str, "LeaseStatus"]:
        """An identity that has messages but no fence yet gets an unsaved, empty Fence."""
        rows = Fence.objects.filter(pk__in=identities).annotate(
            held=activity.HELD_SINCE, idle=activity.IDLE_SINCE, wrote=activity.LAST_WROTE
        )
        found = {row.pk: cls(row, now, row.held, row.idle, row.wrote) for row in rows}
        unseen = {"fence": 0, "holder": "", "ever_leased": False}
        return {each: found.get(each) or cls(Fence(each, **unseen), now) for each in identities}

    @property
    def state(self) -> str:
        if not stands(self.row.expires_at):
            return "free"
        return "live" if is_live(self.row.expires_at, self.now) else "expired"

    @property
    def badge(self) -> str:
        tone = {"live": "good", "expired": "bad"}.get(self.state, "")
        return badge(LEASE_STATES[self.state], tone)

    @property
    def held_for(self) -> str | None:
        if self.state != "live" or self.held_since is None:
            return None
        return _dated(self.held_since, duration(self.now - self.held_since))

    @property
    def idle_for(self) -> str | None:
        if self.state != "live" or self.idle_since is None:
            return None
        words = _dated(self.idle_since, duration(self.now - self.idle_since))
        return badge(words, "bad") if self.now - self.idle_since >= TROUBLE_AFTER else words

    @property
    def last_write(self) -> str | None:
        return ago(self.last_wrote, self.now) if self.last_wrote else None

    @property
    def time_left(self) -> str | None:
        if not stands(expires_at := self.row.expires_at):
            return None
        if self.state == "live":
            return duration(expires_at - self.now)
        return gettext("ran out %s ago") % duration(self.now - expires_at)
