"""Setting, changing, listing and ending schedules."""

import asyncio
from contextlib import suppress
from datetime import UTC, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.db import transaction

from continuity import testing
from continuity.db.dialects.base import EMPTY_WRITE
from continuity.errors import Forbidden, InvalidRequest, TooLarge
from continuity.inbox import Fail, Inbox
from continuity.models import CronSchedule, Mailbox, MessagePart
from continuity.store import listing
from continuity.types import Schedule
from tests.factories import AccessGrantFactory, TokenFactory
from tests.support.databases import queries_of
from tests.support.inbox import attempt_twice, send
from tests.support.schedules import (
    FIRST_TICK,
    WEEK,
    WEEKLY,
    messages,
    names,
    send_ticks,
    tick,
    weekly,
)


@pytest.fixture
def inbox_with(connect, port_of):
    def inbox_with(level, prefix=""):
        user = AccessGrantFactory(level=level, prefix=prefix).user
        return Inbox(connect(port_of("gunicorn"), TokenFactory(user=user).key))

    return inbox_with


def test_a_schedule_is_listed_until_it_is_ended(inbox, backend):
    assert weekly(inbox) == Schedule("a", "s", WEEKLY, "UTC", FIRST_TICK)
    assert list(inbox.list_schedules()) == [Schedule("a", "s", WEEKLY, "UTC", FIRST_TICK)]
    assert [inbox.unschedule("a", name) for name in ("S", "s", "s")] == [False, True, False]
    tick(backend)
    assert (names(inbox), messages(inbox), MessagePart.objects.count()) == ([], [], 0)


def test_ending_a_schedule_that_never_was_stores_nothing(local):
    assert not local.unschedule("a", "s")
    assert not Mailbox.objects.exists()


@pytest.mark.parametrize("tz", ["Etc/GMT+5", ZoneInfo("Asia/Kathmandu")], ids=str)
def test_any_name_expression_and_zone_reach_the_store_unchanged(inbox, backend, tz):
    made = inbox.schedule("é:%41?", "#ü+&", "é", cron=" 15\t0,30 9 * *  MON#2 ", tz=tz)
    assert made == Schedule("é:%41?", "#ü+&", "15 0,30 9 * * MON#2", str(tz), made.next_at)
    local_time = made.next_at.astimezone(ZoneInfo(str(tz)))
    assert (made.next_at.tzinfo, f"{local_time:%a %H %S}") == (UTC, "Mon 09 15")
    testing.advance(6 * WEEK)
    send_ticks(backend)
    assert messages(inbox, "é:%41?") == [("é".encode(), "waiting")]


@pytest.mark.parametrize(
    ("field", "given"),
    [("identity", "a/b"), ("name", ""), ("name", None), ("cron", "0 0 31 4 *"), ("tz", "Berlin")],
)
def test_a_refused_change_leaves_the_schedule_as_it_was(local, field, given):
    before = weekly(local)
    with pytest.raises(InvalidRequest, match=field):
        weekly(local, **{field: given})
    assert list(local.list_schedules()) == [before]


def test_a_schedules_data_may_be_as_large_as_a_messages(inbox, backend):
    weekly(inbox, data=(largest := bytes(range(256)) * 4096))
    with pytest.raises(TooLarge):
        weekly(inbox, data=largest + b"!")
    tick(backend)
    assert messages(inbox) == [(largest, "waiting")]


def test_the_calls_on_schedules_work_as_coroutines(inbox):
    async def main(aio):
        made = await weekly(aio)
        assert [each async for each in aio.list_schedules(prefix="a")] == [made]
        with pytest.raises(InvalidRequest, match="cron"):
            await weekly(aio, cron="weekly")
        assert [await aio.unschedule("a", "s") for _ in range(2)] == [True, False]

    asyncio.run(main(inbox.aio))


@pytest.mark.parametrize("data", [b"tick", b""])
def test_setting_the_same_schedule_again_writes_nothing(local, data):
    def stored():
        return [list(model.objects.values()) for model in (CronSchedule, Mailbox, MessagePart)]

    weekly(local, data=data)
    testing.advance(WEEK)
    before = stored()
    queries = queries_of(lambda: weekly(local, data=data, cron=f" {WEEKLY} ", tz=ZoneInfo("UTC")))
    # SQLite takes its lock with an update that matches no row.
    assert {sql for sql in queries if sql.startswith(("UPDATE", "DELETE"))} <= {EMPTY_WRITE}
    assert stored() == before


def test_new_data_keeps_the_next_tick_and_is_sent_with_it(inbox, backend):
    weekly(inbox)
    testing.advance(day := timedelta(days=1))
    assert weekly(inbox, data=b"new").next_at == FIRST_TICK - day
    tick(backend)
    assert messages(inbox) == [(b"new", "waiting")]


def test_a_new_expression_or_zone_moves_the_next_tick(inbox):
    weekly(inbox)
    assert weekly(inbox, tz="Asia/Tokyo").next_at == FIRST_TICK - timedelta(hours=9)
    later = weekly(inbox, cron=f"30 {WEEKLY}", tz="Asia/Tokyo")
    assert later.next_at == FIRST_TICK - timedelta(hours=9, seconds=-30)
    assert list(inbox.list_schedules()) == [later]


def test_a_due_tick_that_nobody_has_sent_survives_a_new_expression(local, store):
    weekly(local)
    testing.advance(WEEK)
    weekly(local, data=b"new", cron=f"30 {WEEKLY}")
    send_ticks(store)
    assert messages(local) == [(b"new", "waiting")]
    assert next(local.list_schedules()).next_at == FIRST_TICK + timedelta(seconds=30)


def test_ending_a_schedule_leaves_the_tick_that_it_has_sent(local, store):
    weekly(local)
    tick(store)
    local.unschedule("a", "s")
    assert messages(local) == [(b"tick", "waiting")]
    assert local.cancel("a", name="s")


@pytest.mark.by_database
@pytest.mark.parametrize("size", [1, 2, 4, 9])
def test_the_pages_of_the_list_have_each_schedule_once_in_order(local, monkeypatch, size):
    monkeypatch.setattr(listing, "PAGE_SIZE", size)
    keys = [(identity, name) for identity in ("A", "a", "a-b") for name in ("Z", "s", "é")]
    for key in reversed(keys):
        weekly(local, *key)
    in_order = list(map("/".join, keys))
    assert names(local) == in_order
    assert (names(local, prefix="a"), names(local, identity="a")) == (in_order[3:], in_order[3:6])
    assert names(local, prefix="_") == []


@pytest.mark.parametrize("ending", ["returns", "raises", "fails", "is superseded"])
def test_a_turns_changes_to_schedules_are_stored_only_by_its_commit(inbox, ending):
    @inbox.handler("a", attempts=1)
    def handle(turn):
        weekly(turn, "b", "new")
        turn.unschedule("a", "old")
        meanwhile.extend(names(inbox))
        if ending == "is superseded":
            testing.take_over("a")
        elif ending != "returns":
            raise (Fail if ending == "fails" else ValueError)("boom")

    meanwhile = []
    weekly(inbox, "a", "old")
    send(inbox, "m")
    inbox.drain()
    assert (meanwhile, names(inbox)) == (["a/old"], ["b/new" if ending == "returns" else "a/old"])


@pytest.mark.by_database
def test_a_turns_changes_to_one_schedule_apply_in_their_order(inbox, backend):
    @inbox.handler("a")
    def handle(turn):
        for identity in "bcd":
            weekly(turn, identity, data=b"first")
        turn.unschedule("b", "s")
        turn.unschedule("c", "s")
        weekly(turn, "c", data=b"first")
        for data in (b"second", b"first"):
            weekly(turn, "d", data=data)

    send(inbox, "m")
    inbox.drain()
    tick(backend)
    assert names(inbox) == ["c/s", "d/s"]
    assert [messages(inbox, each) for each in "bcd"] == [[], *[[(b"first", "waiting")]] * 2]


def test_a_schedule_set_in_a_step_is_stored_by_the_attempt_that_commits(inbox):
    def change(key, turn):
        weekly(turn, tz="Europe/Berlin")
        turn.unschedule("a", "old")

    @inbox.handler("a")
    def handle(turn):
        first = turn.message.attempts == 1
        turn.step("change", lambda key: change(key, turn) if first else pytest.fail("ran again"))
        assert not first

    weekly(inbox, name="old")
    send(inbox, "m")
    attempt_twice(inbox)
    assert [(each.name, each.tz) for each in inbox.list_schedules()] == [("s", "Europe/Berlin")]


def test_a_turn_is_told_of_a_bad_expression_at_the_call(local):
    @local.handler("a")
    def handle(turn):
        with pytest.raises(InvalidRequest, match="cron"):
            weekly(turn, cron="never")

    send(local, "m")
    local.drain()
    assert (messages(local), names(local)) == ([(b"m", "done")], [])


@pytest.mark.by_database
@pytest.mark.parametrize("commits", [True, False])
def test_changes_to_schedules_join_the_callers_transaction(local, commits):
    weekly(local, name="old")
    with suppress(ZeroDivisionError), transaction.atomic():
        weekly(local, name="new")
        assert local.unschedule("a", "old")
        assert names(local) == ["a/new"]
        assert 1 / commits
    assert (names(local), MessagePart.objects.count()) == (["a/new" if commits else "a/old"], 1)


@pytest.mark.parametrize("use_tz", [True, False])
def test_djangos_time_zone_has_no_effect_on_a_schedule(local, store, settings, use_tz):
    settings.USE_TZ, settings.TIME_ZONE = use_tz, "America/Chicago"
    assert weekly(local).next_at == next(local.list_schedules()).next_at == FIRST_TICK
    tick(store)
    assert next(local.list_messages()).due_at == FIRST_TICK - WEEK


@pytest.mark.parametrize(("level", "prefix"), [("send", ""), ("read", ""), ("write", "b")])
def test_changing_a_schedule_needs_a_grant_to_write(inbox_with, local, level, prefix):
    before, limited = weekly(local), inbox_with(level, prefix)
    for name in ("s", "new"):
        with pytest.raises(Forbidden):
            weekly(limited, name=name)
        with pytest.raises(Forbidden):
            limited.unschedule("a", name)
    assert list(local.list_schedules()) == [before]


@pytest.mark.parametrize("ends", [False, True])
def test_a_turn_cannot_change_a_schedule_where_it_may_only_send(connect, port_of, local, ends):
    user = AccessGrantFactory(level="write", prefix="a").user
    AccessGrantFactory(user=user, level="send", prefix="b")
    worker = Inbox(connect(port_of("gunicorn"), TokenFactory(user=user).key))

    @worker.handler("a", attempts=1)
    def handle(turn):
        turn.unschedule("b", "s") if ends else weekly(turn, "b", "new")

    weekly(local, "b")
    send(local, "m")
    worker.drain()
    assert "Forbidden" in local.get("a", "m").error
    assert names(local) == ["b/s"]


def test_the_list_has_only_the_schedules_that_its_caller_may_read(inbox_with, local):
    for identity in ("a", "b:1", "c"):
        weekly(local, identity)
    assert names(inbox_with("read", "b:")) == ["b:1/s"]
    for unreadable in (inbox_with("read", "b:"), inbox_with("send")):
        with suppress(Forbidden):
            assert names(unreadable, identity="a") == []


def test_who_may_only_send_can_neither_read_nor_suppress_a_tick(inbox_with, local, store):
    sender = inbox_with("send")
    weekly(local)
    sender.send("a", b"tick", name="s", message_id="decoy")
    tick(store)
    [sent] = [each.message_id for each in local.list_messages() if each.message_id != "decoy"]
    assert sender.cancel("a", "decoy")
    for call in (
        lambda: sender.get("a", sent),
        lambda: sender.cancel("a", sent),
        lambda: sender.cancel("a", name="s"),
        lambda: sender.interrupt("a", sent),
        lambda: sender.send("a", b"", name="s", delay=3600),
    ):
        with pytest.raises(Forbidden):
            call()
    assert messages(local) == [(b"tick", "cancelled"), (b"tick", "waiting")]
