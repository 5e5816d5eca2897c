"""Which messages a schedule sends, and when."""

import tracemalloc

import pytest
from django.db import connection

from continuity import testing
from continuity.db.dialects import dialect_of
from continuity.errors import EncryptionKeyMissing, InboxFull
from continuity.inbox import Inbox, RetryLater
from continuity.models import CronSchedule, InboxMessage, Marker, MessagePart
from continuity.store import ContinuityStore
from continuity.store.messages import ticks
from tests.support.concurrency import eventually
from tests.support.inbox import ended, fail, send, working
from tests.support.schedules import (
    FIRST_TICK,
    WEEK,
    messages,
    names,
    record,
    send_ticks,
    tick,
    weekly,
)
from tests.support.stored import KEY, OTHER_KEY, damage, noise
from tests.support.waiting import subscribed_kinds

WAITING_TICK, DONE_TICK = (b"tick", "waiting"), (b"tick", "done")


def test_drain_runs_a_tick_once_it_is_due(inbox):
    handled = record(inbox)
    weekly(inbox)
    assert inbox.drain() == 0
    testing.advance(WEEK)
    assert (inbox.drain(), inbox.drain()) == (1, 0)
    [got] = handled
    assert (got.identity, got.name, got.data, got.due_at) == ("a", "s", b"tick", FIRST_TICK - WEEK)
    assert (next(inbox.list_schedules()).next_at, Marker.objects.count()) == (FIRST_TICK, 0)


def test_a_drain_of_one_identity_finds_its_tick_behind_many_others(local):
    handled = record(local)
    for number in range(ticks.AT_ONCE + 1):
        weekly(local, f"other{number}")
    testing.advance(60)
    weekly(local)
    testing.advance(WEEK)
    assert (local.drain("a"), [each.identity for each in handled]) == (1, ["a"])


@pytest.mark.by_database
@pytest.mark.django_db
def test_drain_runs_ticks_inside_a_test_cases_transaction():
    record(inbox := Inbox(ContinuityStore()))
    weekly(inbox)
    for _ in range(2):
        testing.advance(WEEK)
        assert inbox.drain() == 1
    assert inbox.unschedule("a", "s")


@pytest.mark.parametrize("steps_per_week", [1, 3, 21])
def test_advancing_in_steps_of_any_size_fires_a_weekly_schedule_once_a_week(local, steps_per_week):
    record(local)
    weekly(local)
    for _ in range(3):
        turns = 0
        for _ in range(steps_per_week):
            testing.advance(WEEK / steps_per_week)
            turns += local.drain()
        assert turns == 1


def test_missed_ticks_become_one_that_is_due_when_the_first_was(local):
    handled = record(local)
    weekly(local)
    testing.advance(100 * WEEK)
    assert (local.drain(), handled[0].due_at) == (1, FIRST_TICK - 100 * WEEK)
    assert next(local.list_schedules()).next_at == FIRST_TICK


def test_ticks_that_find_the_last_still_waiting_leave_it_its_place(local, store):
    weekly(local)
    tick(store)
    send(local, "later")
    for _ in range(3):
        tick(store)
    handled = record(local)
    local.drain()
    assert [each.data for each in handled] == [b"tick", b"later"]


def test_a_tick_with_new_data_replaces_the_one_that_is_waiting(local, store):
    weekly(local)
    tick(store)
    weekly(local, data=b"new")
    tick(store)
    assert messages(local) == [(b"tick", "cancelled"), (b"new", "waiting")]


def test_a_tick_replaces_a_timer_of_its_name_and_the_asker_hears_of_it(local):
    @local.handler("asker")
    def ask(turn):
        if turn.message.in_reply_to:
            heard.append(turn.message.in_reply_to.state)
        else:
            turn.send("a", b"tick", name="s", delay=2 * WEEK, reply=True)

    heard = []
    record(local, "a")
    weekly(local)
    local.send("asker", b"")
    local.drain()
    testing.advance(WEEK)
    local.drain()
    assert (messages(local), heard) == ([(b"tick", "cancelled"), DONE_TICK], ["cancelled"])
    assert not Marker.objects.exists()


def test_an_identitys_schedules_that_fall_due_together_each_send_a_tick(local):
    handled = record(local)
    for name in "xyz":
        weekly(local, name=name)
    testing.advance(WEEK)
    local.drain()
    assert sorted(each.name for each in handled) == ["x", "y", "z"]


def test_a_tick_that_fails_or_is_cancelled_does_not_end_the_schedule(inbox, backend):
    inbox.handler("a", attempts=1)(fail)
    weekly(inbox)
    tick(backend)
    inbox.drain()
    tick(backend)
    assert inbox.cancel("a", name="s")
    tick(backend)
    assert [state for _, state in messages(inbox)] == ["failed", "cancelled", "waiting"]


def test_ticks_while_the_last_is_running_become_one_that_runs_next(local, store):
    @local.handler("a")
    def handle(turn):
        if not meanwhile:
            tick(store)
            tick(store)
            meanwhile.extend(messages(local))

    meanwhile = []
    weekly(local)
    tick(store)
    assert (local.drain(), meanwhile) == (2, [(b"tick", "running"), WAITING_TICK])


def test_a_tick_waits_behind_the_last_while_that_is_between_attempts(local, store):
    @local.handler("a")
    def handle(turn):
        attempts.append(turn.message.message_id)
        if len(attempts) == 1:
            raise RetryLater(after=WEEK * 1.5)

    attempts = []
    weekly(local)
    tick(store)
    local.drain()
    tick(store)
    tick(store)
    local.drain()
    first, second = (each.message_id for each in local.list_messages())
    assert (attempts, messages(local)) == ([first, first, second], [DONE_TICK] * 2)


def test_a_handler_may_end_the_schedule_of_its_own_tick(inbox):
    inbox.handler("a")(lambda turn: turn.unschedule("a", turn.message.name))
    weekly(inbox)
    for _ in range(2):
        testing.advance(WEEK)
        inbox.drain()
    assert (messages(inbox), names(inbox)) == ([DONE_TICK], [])


def test_the_ticks_of_a_paused_prefix_become_one_that_runs_after_the_pause(local):
    record(local)
    weekly(local)
    local.pause("a")
    for _ in range(3):
        testing.advance(WEEK)
        assert local.drain() == 0
    local.resume("a")
    assert (local.drain(), messages(local)) == (1, [DONE_TICK])


def test_a_full_inbox_takes_schedules_and_ticks_and_still_refuses_sends(local, store, configure):
    configure(MAX_WAITING_MESSAGES=2)
    send(local, "1", "2")
    weekly(local)
    tick(store)
    assert messages(local)[2:] == [WAITING_TICK]
    with pytest.raises(InboxFull):
        send(local, "3")


@pytest.mark.by_database
def test_an_idle_worker_wakes_for_each_tick_of_a_new_schedule(inbox, backend):
    handled = record(inbox)
    with working(inbox):
        eventually(lambda: "work" in subscribed_kinds(backend))
        first = weekly(inbox, cron="* * * * * *").next_at
        eventually(lambda: len(handled) >= 2)
    assert first == handled[0].due_at < handled[1].due_at
    assert all(each.due_at <= each.sent_at for each in handled)


@pytest.mark.only_on("postgresql")
def test_a_tick_wakes_a_worker_that_does_not_poll(local, store, without_polls):
    handled = record(local)
    with working(local):
        send(local, "m")
        ended(local, "m")
        weekly(local)
        testing.advance(WEEK)
        eventually(lambda: len(handled) == 2)


@pytest.mark.parametrize("most", [1, 250_000])
def test_large_ticks_are_sent_a_few_at_a_time(local, store, monkeypatch, most):
    monkeypatch.setattr(ticks, "BYTES_AT_ONCE", most)
    for number in range(30):
        weekly(local, name=str(number), data=noise(100_000))
    testing.advance(WEEK)
    tracemalloc.start()
    try:
        send_ticks(store)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert InboxMessage.objects.count() == 30
    assert peak < 30 * 100_000


def test_a_schedules_data_and_its_ticks_are_encrypted(local, store, configure):
    configure(ENCRYPTION_KEYS=[KEY])
    weekly(local, data=b"a secret")
    tick(store)
    tick(store)
    stored = [bytes(each) for each in MessagePart.objects.values_list("payload", flat=True)]
    assert [b"a secret" in each for each in stored] == [False, False]
    assert messages(local) == [(b"a secret", "waiting")]


def test_a_process_without_a_key_leaves_schedules_to_those_with_one(local, store, configure):
    configure(ENCRYPTION_KEYS=[KEY])
    weekly(local)
    configure(ENCRYPTION_KEYS=[])
    with pytest.raises(EncryptionKeyMissing):
        weekly(local, data=b"plain")
    tick(store)
    configure(ENCRYPTION_KEYS=[KEY])
    assert messages(local) == []
    send_ticks(store)
    assert messages(local) == [WAITING_TICK]


def test_a_process_that_lacks_an_older_key_puts_the_tick_off(local, store, configure, caplog):
    configure(ENCRYPTION_KEYS=[KEY])
    weekly(local)
    configure(ENCRYPTION_KEYS=[OTHER_KEY, KEY])
    weekly(local, "b")
    configure(ENCRYPTION_KEYS=[OTHER_KEY])
    tick(store)
    assert ([each.identity for each in local.list_messages()], "a/s" in caplog.text) == (
        ["b"],
        True,
    )
    configure(ENCRYPTION_KEYS=[OTHER_KEY, KEY])
    testing.advance(ticks.RESCHEDULE_BY)
    send_ticks(store)
    assert messages(local) == [WAITING_TICK]


@pytest.mark.parametrize("is_missing", [False, True])
def test_damaged_data_fails_each_tick_until_the_schedule_is_set_again(local, is_missing):
    handled = record(local, attempts=1)
    weekly(local)
    MessagePart.objects.all().delete() if is_missing else damage(MessagePart)
    testing.advance(WEEK)
    local.drain()
    assert ([each.state for each in local.list_messages()], handled) == (["failed"], [])
    weekly(local)
    testing.advance(WEEK)
    local.drain()
    assert [each.data for each in handled] == [b"tick"]


@pytest.mark.parametrize(
    "unusable",
    [{"tz": "Mars/Base"}, {"tz": "Europe"}, {"tz": ""}, {"cron": "?"}, {"cron": "0 0 */31 * 1#2"}],
    ids=str,
)
def test_a_schedule_that_this_process_cannot_work_out_is_put_off_alone(
    local, store, caplog, unusable
):
    made = weekly(local)
    weekly(local, "b")
    CronSchedule.objects.filter(identity="a").update(**unusable)
    tick(store)
    assert (messages(local), messages(local, "b")) == ([], [WAITING_TICK])
    assert (caplog.text.count("a/s"), names(local)) == (1, ["a/s", "b/s"])
    CronSchedule.objects.update(cron=made.cron, tz=made.tz)
    testing.advance(ticks.RESCHEDULE_BY)
    send_ticks(store)
    assert messages(local) == [WAITING_TICK]


@pytest.mark.only_on("mysql")
def test_a_tick_that_no_longer_fits_in_a_packet_is_put_off_alone(local, store, monkeypatch, caplog):
    weekly(local, data=noise(5000))
    weekly(local, "b")
    monkeypatch.setattr(type(dialect_of(connection)), "largest_payload", 4000)
    tick(store)
    assert (messages(local), messages(local, "b")) == ([], [WAITING_TICK])
    assert "max_allowed_packet" in caplog.text
