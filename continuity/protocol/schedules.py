"""The operations on schedules."""

from dataclasses import dataclass, field
from typing import Annotated

from continuity.errors import EncryptionKeyMissing
from continuity.protocol import cron, validation
from continuity.protocol.access import Level
from continuity.protocol.arguments import Name, Rule
from continuity.protocol.operations import ListPage, OnIdentity, Result
from continuity.protocol.routes import Effect, PublicRoute
from continuity.types import Schedule

_SCHEDULE = "schedules/{identity}/{name}/"
_TEXT = {"type": "string", "minLength": 1, "maxLength": validation.MAX_TEXT}

Cron = Annotated[
    str, Rule(cron.expression, {**_TEXT, "description": "Five fields, or six with seconds first."})
]
TimeZone = Annotated[str, Rule(cron.time_zone, {**_TEXT, "description": "An IANA time zone."})]


@dataclass(frozen=True)
class OnSchedule(OnIdentity[Result]):
    """The client retries none of these, because a late copy would undo a later call."""

    level = Level.WRITE

    name: Name


@dataclass(frozen=True)
class SetSchedule(OnSchedule[Schedule]):
    """Send the body as a message of that name at each tick. The same again changes nothing."""

    route = PublicRoute(
        _SCHEDULE,
        Effect.NOT_IDEMPOTENT,
        method="PUT",
        name="schedule",
        has_raw_body=True,
        omits=["data"],
        refusals=[EncryptionKeyMissing],
    )

    data: bytes = field(repr=False)
    cron: Cron
    tz: TimeZone = "UTC"


@dataclass(frozen=True)
class Unschedule(OnSchedule[bool]):
    """End a schedule. A tick that it has sent already stays."""

    route = PublicRoute(
        _SCHEDULE,
        Effect.NOT_IDEMPOTENT,
        method="DELETE",
        name="unschedule",
        reply_field="unscheduled",
    )


class SchedulePage(ListPage[Schedule]):
    pass
