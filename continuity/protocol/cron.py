"""Cron expressions and time zones: which are valid, and when they fire next."""

from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from continuity.protocol import validation

ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * SUN",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def expression(value: object, field: str = "cron") -> str:
    """With single spaces, so that the same expression is always the same text."""
    if not isinstance(value, str) or len(value) > validation.MAX_TEXT:
        raise validation.invalid(field, f"must be text of at most {validation.MAX_TEXT} characters")
    text = " ".join(value.split())
    try:
        next(_wall_times(text, datetime.now(UTC)))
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

    def first_after(start: datetime) -> datetime:
        instants = (each for wall in _wall_times(cron, start) for each in to_instants(wall, zone))
        return next(each for each in instants if each > after)

    local = after.astimezone(zone := ZoneInfo(tz))
    # A schedule for every hour keeps its pace through a clock change. Others fire once.
    keeps_pace = len(_wall_times(cron, local).hours) == 24
    to_instants = _when_shown if keeps_pace else _when_first_reached
    # If the clocks are about to go back, times earlier than `local` will be shown again.
    setback = local.replace(fold=1).astimezone(UTC) - after
    return min(map(first_after, [local, local - setback] if keeps_pace and setback else [local]))


def _wall_times(cron: str, after: datetime) -> CronSim:
    """Without a zone, because cronsim misses ticks where clocks move by less than an hour."""
    return CronSim(ALIASES.get(cron.lower(), cron), after.replace(tzinfo=None))


def _when_shown(wall_time: datetime, zone: ZoneInfo) -> list[datetime]:
    """When the zone's clocks show that time: never, once or twice."""
    guesses = {wall_time.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)}
    return sorted(at for at in guesses if at.astimezone(zone).replace(tzinfo=None) == wall_time)


def _when_first_reached(wall_time: datetime, zone: ZoneInfo) -> list[datetime]:
    """The one instant when the zone's clocks first show that time, or jump past it."""
    while not (instants := _when_shown(wall_time, zone)):
        wall_time = wall_time.replace(second=0) + timedelta(minutes=1)
    return instants[:1]


@cache
def _zone_names() -> set[str]:
    # "localtime" is another zone on each machine.
    return available_timezones() - {"localtime"}
