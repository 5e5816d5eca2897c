"""How times and leases are put into words."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from continuity.models import Fence
from continuity.models.liveness import is_live, stands

LEASE_STATES = {"live": _("live"), "expired": _("expired"), "free": _("free")}


def in_utc(instant: datetime | None) -> str | None:
    return f"{instant:%Y-%m-%d %H:%M:%S} UTC" if instant else None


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
    since = gettext("%s ago") % duration(now - instant)
    return format_html('<span title="{}">{}</span>', in_utc(instant), since)


@dataclass(frozen=True)
class LeaseStatus:
    """A fence row at a moment on the database's clock."""

    row: Fence
    now: datetime

    @property
    def state(self) -> str:
        if not stands(self.row.expires_at):
            return "free"
        return "live" if is_live(self.row.expires_at, self.now) else "expired"

    @property
    def badge(self) -> str:
        return format_html(
            '<span class="continuity-lease {}">{}</span>', self.state, LEASE_STATES[self.state]
        )

    @property
    def time_left(self) -> str | None:
        if not stands(expires_at := self.row.expires_at):
            return None
        if self.state == "live":
            return duration(expires_at - self.now)
        return gettext("ran out %s ago") % duration(self.now - expires_at)
