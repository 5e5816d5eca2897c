"""Which cron expressions and time zones are accepted, and when they fire."""

import random
from bisect import bisect_right
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import pytest

from continuity.errors import InvalidRequest
from continuity.protocol import cron

pytestmark = pytest.mark.on_lowest

MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)
# The UTC day of each change. Lord Howe moves by 30 minutes, and Samoa left out a whole day.
CLOCK_CHANGES = [
    ("Europe/Berlin", "2024-03-31"),
    ("Europe/Berlin", "2024-10-27"),
    ("America/New_York", "2024-03-10"),
    ("America/New_York", "2024-11-03"),
    ("Australia/Lord_Howe", "2024-04-06"),
    ("Australia/Lord_Howe", "2024-10-05"),
    ("America/Santiago", "2024-04-07"),
    ("America/Santiago", "2024-09-08"),
    ("America/Havana", "2024-03-10"),
    ("America/Havana", "2024-11-03"),
    ("Africa/Cairo", "2024-04-25"),
    ("Africa/Cairo", "2024-10-31"),
    ("Antarctica/Troll", "2024-03-31"),
    ("Antarctica/Troll", "2024-10-27"),
    ("Pacific/Chatham", "2024-04-06"),
    ("Pacific/Chatham", "2024-09-28"),
    ("Pacific/Apia", "2011-12-30"),
    ("Asia/Kathmandu", "1985-12-31"),
]


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def ticks_after(expression, tz, start, count):
    ticks = [utc(start)]
    for _ in range(count):
        ticks.append(cron.next_tick(cron.expression(expression), tz, ticks[-1]))
    return ticks[1:]


@cache
def clock_readings(tz, day):
    """Each minute from a day before that day until two days after, with the local time."""
    instants = (utc(day) - DAY + n * MINUTE for n in range(4 * 24 * 60))
    return [(each, each.astimezone(ZoneInfo(tz)).replace(tzinfo=None)) for each in instants]


def ticks_by_watching(readings, seconds, minutes, hours, weekdays):
    """The oracle. It looks at the clock each minute, and shares no code with the product."""

    def matches(local):
        return local.minute in minutes and local.hour in hours and local.isoweekday() in weekdays

    ticks, latest, keeps_pace = set(), readings[0][1] - MINUTE, len(hours) == 24
    for instant, local in readings:
        if matches(local) and (keeps_pace or local > latest):
            ticks |= {instant + timedelta(seconds=each) for each in seconds}
        while (latest := latest + MINUTE) < local:
            if matches(latest) and not keeps_pace:
                ticks.add(instant)
        latest = max(latest - MINUTE, local)
    return sorted(ticks)


def random_field(rng, values, likely):
    """A field's text, and the values that it stands for."""
    first, last = sorted(rng.choice(rng.choice([values, likely])) for _ in range(2))
    step, every = rng.randint(2, len(values) // 2), list(values)
    return rng.choice(
        [
            (f"{first}", {first}),
            (f"{first},{last}", {first, last}),
            (f"{first}-{last}", set(range(first, last + 1))),
            (f"{first}-{last}/{step}", set(range(first, last + 1, step))),
            (f"{every[0]}-{every[-1]}/{step}", set(every[::step])),
            ("*", set(every)) if step % 2 else (f"*/{step}", set(every[::step])),
        ]
    )


def random_schedule(rng, weekday):
    seconds, hours, weekdays = ("", {0}), ("*", range(24)), ("*", range(1, 8))
    minutes = random_field(rng, range(60), [0, 15, 30, 45, 59])
    if rng.random() < 0.2 and len(minutes[1]) < 5:
        seconds = random_field(rng, range(60), [0, 59])
    if rng.random() < 0.6:
        hours = random_field(rng, range(24), [0, 1, 2, 3, 23])
    if rng.random() < 0.3:
        weekdays = random_field(rng, range(1, 8), [weekday, weekday % 7 + 1])
        weekdays = ("*", range(1, 8)) if weekdays[0].startswith("*") else weekdays
    text = f"{seconds[0]} {minutes[0]} {hours[0]} * * {weekdays[0]}"
    return cron.expression(text), [values for _, values in (seconds, minutes, hours, weekdays)]


@pytest.mark.parametrize(("tz", "day"), CLOCK_CHANGES)
def test_the_ticks_around_a_clock_change_are_those_that_watching_the_clock_gives(tz, day):
    rng, readings = random.Random(f"{tz} {day}"), clock_readings(tz, day)
    first_offset = readings[0][1] - readings[0][0].replace(tzinfo=None)
    change = next(at for at, local in readings if local - at.replace(tzinfo=None) != first_offset)
    compared = 0
    for _ in range(30):
        expression, fields = random_schedule(rng, change.isoweekday())
        expected = ticks_by_watching(readings, *fields)
        nearest = bisect_right(expected, change)
        starts = [change + timedelta(hours=rng.uniform(-n, n)) for n in (1, 2, 24) * 3]
        for after in [*starts, *expected[max(nearest - 4, 0) : nearest + 4]]:
            if (index := bisect_right(expected, after)) < len(expected):
                assert cron.next_tick(expression, tz, after) == expected[index], (expression, after)
                compared += 1
    assert compared > 200


@pytest.mark.parametrize(
    ("expression", "tz", "start", "expected"),
    [
        ("30 2 * * *", "Europe/Berlin", "2024-03-30T12:00", "03-31T01:00 04-01T00:30"),
        ("0,30 2,3 * * *", "Europe/Berlin", "2024-03-30T12:00", "03-31T01:00 03-31T01:30"),
        ("30 2 * * *", "Europe/Berlin", "2024-10-26T12:00", "10-27T00:30 10-28T01:30"),
        ("30 * * * *", "Europe/Berlin", "2024-10-27T00:00", "10-27T00:30 10-27T01:30"),
        ("45 * * * *", "Australia/Lord_Howe", "2024-10-05T15:00", "10-05T15:15 10-05T15:45"),
        ("0 0 L * *", "UTC", "2024-02-01T00:00", "02-29T00:00 03-31T00:00"),
        ("0 0 LW * *", "UTC", "2024-03-01T00:00", "03-29T00:00 04-30T00:00"),
        ("0 0 * * 5L", "UTC", "2024-03-01T00:00", "03-29T00:00 04-26T00:00"),
        ("0 0 * * mon#2", "UTC", "2024-03-01T00:00", "03-11T00:00 04-08T00:00"),
        ("0 0 13 * FRI", "UTC", "2024-03-09T00:00", "03-13T00:00 03-15T00:00"),
        ("0 0 30 FEB MON", "UTC", "2024-01-01T00:00", "02-05T00:00 02-12T00:00"),
        ("0 9-9/2 * * *", "UTC", "2024-03-01T00:00", "03-01T09:00 03-02T09:00"),
        ("0 9/12 * * *", "UTC", "2024-03-01T00:00", "03-01T09:00 03-01T21:00"),
        ("@hourly", "Asia/Kathmandu", "2024-03-01T00:00", "03-01T00:15 03-01T01:15"),
        ("@Daily", "UTC", "2024-03-01T00:00", "03-02T00:00 03-03T00:00"),
        ("@midnight", "UTC", "2024-03-01T00:00", "03-02T00:00 03-03T00:00"),
        ("@weekly", "UTC", "2024-03-01T00:00", "03-03T00:00 03-10T00:00"),
        ("@monthly", "UTC", "2024-03-01T00:00", "04-01T00:00 05-01T00:00"),
        ("@annually", "UTC", "2023-03-01T00:00", "01-01T00:00"),
        ("@yearly", "UTC", "2023-03-01T00:00", "01-01T00:00"),
    ],
)
def test_an_expression_fires_at_these_utc_times(expression, tz, start, expected):
    times = [utc(f"2024-{each}") for each in expected.split()]
    assert ticks_after(expression, tz, start, len(times)) == times


def test_a_schedule_that_fires_once_in_decades_is_accepted():
    ticks = ticks_after("0 0 * FEB MON#5", "Europe/Berlin", "2020-01-01T00:00", 3)
    assert [each.year for each in ticks] == [2044, 2072, 2112]


@pytest.mark.parametrize(
    ("expression", "problem"),
    [
        ("", "wrong number of fields"),
        ("* * * *", "wrong number of fields"),
        ("0 0 0 * * * 2030", "wrong number of fields"),
        ("@reboot", "wrong number of fields"),
        ("60 * * * * *", "bad second"),
        ("*/0 * * * *", "bad minute"),
        ("\N{ARABIC-INDIC DIGIT ONE} * * * *", "bad minute"),
        ("\0 * * * *", "bad minute"),
        ("\ud800 * * * *", "bad minute"),
        ("0 22-2 * * *", "bad hour"),
        ("0 0 ? * *", "bad day-of-month"),
        ("0 0 30 2 *", "bad day-of-month"),
        ("0 0 * 13 *", "bad month"),
        ("0 0 * * MONDAY", "bad day-of-week"),
        ("0 0 */31 * MON#2", "never fires"),
        ("* * * */30 2 1L", "never fires"),
        ("0," * 200 + "0 * * * *", "at most 255 characters"),
        (None, "must be text"),
        (b"* * * * *", "must be text"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_refused_expression_is_told_what_is_wrong(expression, problem):
    with pytest.raises(InvalidRequest, match=f"^cron .*{problem}") as raised:
        cron.expression(expression)
    assert list(raised.value.fields) == ["cron"]


def test_any_text_is_either_refused_or_has_a_next_tick():
    pieces = [*"*****,,--//#LW?@ 0125", "7", "29", "31", "60", "9" * 30, "LW", "FEB", "sun", "²"]
    rng, now, accepted = random.Random(0), datetime.now(UTC), 0
    for _ in range(20_000):
        fields = ["*"] * rng.choice([5, 6])
        for _ in range(rng.randint(1, 3)):
            fields[rng.randrange(len(fields))] = "".join(rng.choices(pieces, k=rng.randint(1, 4)))
        try:
            expression = cron.expression(" ".join(fields))
        except InvalidRequest:
            continue
        assert cron.expression(expression) == expression
        assert cron.next_tick(expression, rng.choice(CLOCK_CHANGES)[0], now) > now
        accepted += 1
    assert accepted > 500


@pytest.mark.parametrize(
    "tz",
    [
        *("", "Europe", "europe/berlin", "Mars/Base", "+02:00", "localtime", "zone.tab", "../UTC"),
        *("\0", None, 2, b"UTC", UTC, ["UTC"]),
    ],
    ids=ascii,
)
def test_what_does_not_name_a_time_zone_is_refused(tz):
    with pytest.raises(InvalidRequest, match=r"^tz must name a time zone"):
        cron.time_zone(tz)


def test_a_zoneinfo_stands_for_its_name():
    assert cron.time_zone(ZoneInfo("Asia/Tokyo")) == "Asia/Tokyo"
