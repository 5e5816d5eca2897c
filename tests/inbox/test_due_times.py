"""send(at=...)"""

from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from asgiref.sync import async_to_sync

from continuity import testing
from continuity.errors import InvalidRequest
from tests.support.ageing import DAY, HOUR
from tests.support.inbox import append, send, state_of, states

BERLIN = ZoneInfo("Europe/Berlin")
NOON = datetime(2090, 6, 1, 12, tzinfo=UTC)
EAST, WEST = timezone(23 * HOUR), timezone(-23 * HOUR)
# Berlin's clocks go forward on 26 March 2090, and back on 29 October.
GIVEN_AND_DUE = [
    (NOON, NOON),
    (datetime(2090, 6, 1, 14, tzinfo=BERLIN), NOON),
    (datetime(2090, 6, 1, 17, 45, tzinfo=ZoneInfo("Asia/Kathmandu")), NOON),
    (NOON.astimezone(WEST), NOON),
    (datetime(2090, 10, 29, 2, 30, tzinfo=BERLIN), datetime(2090, 10, 29, 0, 30, tzinfo=UTC)),
    (
        datetime(2090, 10, 29, 2, 30, tzinfo=BERLIN, fold=1),
        datetime(2090, 10, 29, 1, 30, tzinfo=UTC),
    ),
    (datetime(2090, 3, 26, 2, 30, tzinfo=BERLIN), datetime(2090, 3, 26, 1, 30, tzinfo=UTC)),
    (NOON.replace(microsecond=1), NOON.replace(microsecond=1000)),
    (NOON.replace(microsecond=1000), NOON.replace(microsecond=1000)),
    (NOON.replace(microsecond=999_999), NOON.replace(second=1)),
]


@pytest.mark.by_database
@pytest.mark.parametrize("use_tz", [True, False])
def test_a_message_is_due_at_the_given_instant_rounded_up_to_the_millisecond(
    inbox, settings, use_tz
):
    @inbox.handler("a")
    def handle(turn):
        for given, _ in GIVEN_AND_DUE:
            turn.send("from:turn", b"", at=given)

    settings.USE_TZ, settings.TIME_ZONE = use_tz, "America/Chicago"
    expected = [due for _, due in GIVEN_AND_DUE]
    sent = [inbox.send("from:caller", b"", at=given) for given, _ in GIVEN_AND_DUE]
    send(inbox, "m")
    inbox.drain()

    assert [each.due_at for each in sent] == expected
    assert [each.due_at for each in inbox.list_messages(prefix="from:")] == expected * 2


def test_the_async_send_takes_a_due_time(inbox):
    async def call():
        return await inbox.aio.send("a", b"", at=NOON)

    assert async_to_sync(call)().due_at == NOON


def test_a_due_time_in_the_past_is_now_and_overtakes_no_earlier_message(inbox, backend):
    inbox.handler("a")(append)
    past = datetime.now(UTC) - DAY, datetime(1970, 1, 1, tzinfo=UTC), datetime(1, 1, 1, tzinfo=EAST)
    [first] = send(inbox, "-")
    for number, at in enumerate(past):
        assert send(inbox, str(number), at=at)[0].due_at >= first.due_at

    assert (inbox.drain(), state_of(backend)) == (4, b"-012")


def test_messages_run_by_their_due_times_and_then_in_the_order_of_sending(local, store):
    local.handler("a")(append)
    now = datetime.now(UTC)
    send(local, "4", at=now + 3 * HOUR)
    send(local, "1", "2", at=now + HOUR)
    send(local, "3", delay=2 * HOUR)

    assert local.drain() == 0
    testing.advance(2 * HOUR)
    assert (local.drain(), state_of(store)) == (3, b"123")


def test_a_repeated_id_keeps_the_first_due_time(inbox):
    send(inbox, "m", at=NOON)
    assert send(inbox, "m", at=NOON + DAY)[0].due_at == NOON


@pytest.mark.by_database
def test_a_due_time_may_be_as_far_ahead_as_the_longest_delay(inbox):
    at = datetime.now(UTC).replace(microsecond=0) + timedelta(days=36_499)
    send(inbox, "m", at=at)
    assert inbox.get("a", "m").due_at == at


def test_a_bad_due_time_is_refused_by_an_inbox_and_by_a_turn(inbox):
    def refuse_all(send):
        too_late = datetime.now(UTC) + timedelta(days=36_501), datetime.max.replace(tzinfo=WEST)
        naive = NOON.replace(tzinfo=None), date(2090, 6, 1)
        for at in *too_late, *naive, NOON.isoformat(), NOON.timestamp(), HOUR, 0, False:
            with pytest.raises(InvalidRequest, match=r"^at must be"):
                send("a", b"", at=at)
        for at in NOON, datetime(1970, 1, 1, tzinfo=UTC):
            with pytest.raises(InvalidRequest, match="together with a delay"):
                send("a", b"", at=at, delay=1)

    inbox.handler("a")(lambda turn: refuse_all(turn.send))
    refuse_all(inbox.send)
    send(inbox, "m")
    inbox.drain()
    assert states(inbox) == {"m": "done"}
