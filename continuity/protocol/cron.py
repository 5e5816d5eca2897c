"""Cron expressions and time zones: which are valid, and when they fire next."""

from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from continuity.protocol import validation

ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * SUN",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def expression(value: object, field: str = "cron") -> str:
    """With single spaces, so that the same expression is always the same text."""
    if not isinstance(value, str) or len(value) > validation.MAX_TEXT:
        raise validation.invalid(field, f"must be text of at most {validation.MAX_TEXT} characters")
    text = " ".join(value.split())
    try:
        next(CronSim(_with_seconds(text), datetime.now(UTC)))
    except CronSimError as error:
        problem = f"must be an expression such as '0 9 * * MON' ({str(error).lower()})"
        raise validation.invalid(field, problem) from None
    except StopIteration:
        raise validation.invalid(field, "never fires") from None
    return text


def time_zone(value: object, field: str = "tz") -> str:
    name = value.key if isinstance(value, ZoneInfo) else value
    if not isinstance(name, str) or name not in _zone_names():
        raise validation.invalid(field, "must name a time zone, such as 'Europe/Berlin'")
    return str.__str__(name)


def next_tick(cron: str, tz: str, after: datetime) -> datetime:
    """The first tick later than `after`, in UTC."""
    zone, fields = ZoneInfo(tz), _with_seconds(cron)
    ticks = CronSim(fields, local := after.astimezone(zone))
    # A schedule for every hour keeps its pace through a clock change. Others follow the wall clock.
    if len(ticks.hours) == 24:
        instants = (each.astimezone(UTC) for each in ticks)
    else:
        on_wall = CronSim(fields, local.replace(tzinfo=None))
        instants = (_first_reached(each, zone) for each in on_wall)
    return next(each for each in instants if each > after)


def _with_seconds(cron: str) -> str:
    """With six fields, cronsim leaves clock changes to next_tick()."""
    fields = ALIASES.get(cron.lower(), cron)
    return f"0 {fields}" if fields.count(" ") == 4 else fields


def _first_reached(wall_time: datetime, zone: ZoneInfo) -> datetime:
    """When the zone's clocks first show that time, or jump past it."""
    while True:
        instant = wall_time.replace(tzinfo=zone, fold=0).astimezone(UTC)
        if instant.astimezone(zone).replace(tzinfo=None) == wall_time:
            return instant
        wall_time = wall_time.replace(second=0) + timedelta(minutes=1)


@cache
def _zone_names() -> set[str]:
    # "localtime" is another zone on each machine.
    return available_timezones() - {"localtime"}
