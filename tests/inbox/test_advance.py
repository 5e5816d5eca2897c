"""continuity.testing.advance()"""

import math
from datetime import timedelta
from unittest import mock

import pytest
from django.db import connection

from continuity import testing
from continuity.errors import InvalidRequest
from continuity.inbox import Inbox, RetryLater
from continuity.models import Fence, Marker, Watcher
from continuity.store import ContinuityStore
from continuity.store.messages import markers
from continuity.store.waiting.notifications import WORK_TOPIC
from tests.support.ageing import DAY, HOUR
from tests.support.concurrency import eventually, in_background
from tests.support.inbox import append, claim, ended, fail, send, state_of, states, working
from tests.support.servers import run_python
from tests.support.stops import commit
from tests.support.stored import run

MINUTE = timedelta(minutes=1)


def fire_one_timer_at_a_time(inbox):
    inbox.handler("")(append)
    send(inbox, "idle", delay=30 * MINUTE)
    send(inbox, "refund", delay=3 * DAY)

    testing.advance(20 * MINUTE)
    assert inbox.drain() == 0
    testing.advance(600)
    assert (inbox.drain(), states(inbox)) == (1, {"idle": "done", "refund": "waiting"})
    testing.advance(3 * DAY - 30 * MINUTE)
    assert (inbox.drain(), states(inbox)) == (1, {"idle": "done", "refund": "done"})


@pytest.mark.by_database
@pytest.mark.by_orm
def test_advance_fires_a_30_minute_timer_and_not_a_three_day_one(inbox):
    fire_one_timer_at_a_time(inbox)


@pytest.mark.by_database
@pytest.mark.django_db
def test_advance_works_inside_a_test_cases_transaction():
    fire_one_timer_at_a_time(Inbox(ContinuityStore()))


def test_advance_moves_a_timer_by_exactly_its_duration(local):
    [sent] = send(local, "m", delay=DAY)
    for duration in 0, 0.25, HOUR:
        testing.advance(duration)
    assert sent.due_at - local.get("a", "m").due_at == HOUR + timedelta(seconds=0.25)


def test_advance_ends_the_backoff_after_an_error(local):
    local.handler("a")(fail)
    send(local, "m")
    with mock.patch("continuity.store.messages.ending.backoff", return_value=3_600_000):
        assert local.drain() == 1
        testing.advance(HOUR / 2)
        assert local.drain() == 0
        testing.advance(HOUR / 2)
        assert (local.drain(), local.get("a", "m").attempts) == (1, 2)


def test_advance_ends_a_retry_later_and_its_pause_for_the_taken_messages_too(local):
    @local.handler("")
    def handle(turn):
        turns.append([each.message_id for each in (turn.message, *turn.take_more())])
        if len(turns) == 1:
            raise RetryLater(2 * HOUR, pause=True)

    turns = []
    send(local, "m", "taken")
    local.drain()
    send(local, "other", identity="b")

    testing.advance(HOUR)
    assert local.drain() == 0
    run("verify")
    testing.advance(HOUR)
    assert (local.drain(), local.list_pauses()) == (2, [])
    assert sorted(turns) == [["m", "taken"], ["m", "taken"], ["other"]]


def test_advance_ends_only_the_pauses_that_are_over_by_then(local):
    local.handler("")(append)
    for identity, duration in {"a": HOUR, "b": DAY, "c": None}.items():
        local.pause(identity, duration)
        send(local, "m", identity=identity)

    testing.advance(HOUR)

    assert (local.drain(), states(local)) == (1, {"m": "done"})
    assert [(each.prefix, bool(each.until)) for each in local.list_pauses()] == [
        ("b", True),
        ("c", False),
    ]


def test_messages_run_in_the_order_in_which_the_advanced_time_made_them_due(local, store):
    local.handler("a")(append)
    send(local, "5", delay=3 * HOUR)
    send(local, "2", delay=HOUR)
    send(local, "1")
    testing.advance(2 * HOUR)
    send(local, "4", delay=HOUR / 2)
    send(local, "3")
    testing.advance(DAY)
    send(local, "6")

    local.drain()
    assert state_of(store) == b"123456"


@pytest.mark.by_database
def test_advance_by_the_longest_delay_fires_every_timer(local, store):
    local.handler("a")(append)
    send(local, "3", delay=36_500 * DAY)
    send(local, "2", delay=HOUR)
    send(local, "1")
    testing.advance(36_500 * DAY)
    assert (local.drain(), state_of(store), Marker.objects.count()) == (3, b"123", 0)


def test_advance_leaves_leases_running_turns_and_ended_messages_alone(local, store):
    send(local, "cancelled", "m")
    local.cancel("a", "cancelled")
    claim(store)
    store.acquire_leases(["b"], "holder")
    before = list(Fence.objects.order_by("pk").values()), local.get("a", "cancelled")

    testing.advance(365 * DAY)

    assert (list(Fence.objects.order_by("pk").values()), local.get("a", "cancelled")) == before
    assert (claim(store, "another").turns, commit(store)) == ([], "done")


@pytest.mark.by_database
@pytest.mark.parametrize("obstacle", ["timer", "pause"])
def test_advance_wakes_a_running_worker(local, obstacle):
    local.handler("")(append)
    send(local, "m", delay=DAY if obstacle == "timer" else 0)
    if obstacle == "pause":
        local.pause("a", DAY)
    send(local, "first", identity="b")
    with working(local):
        ended(local, "first", "b")
        if connection.vendor == "postgresql":
            eventually(Watcher.objects.filter(identity=WORK_TOPIC).exists)
        testing.advance(DAY)
        assert ended(local, "m").state == "done"


@pytest.mark.by_database
@pytest.mark.only_on("postgresql", "mysql")
def test_advance_fires_a_timer_whose_marker_a_claim_is_rescheduling(local, store):
    def advance_first(*args):
        with in_background(lambda: testing.advance(HOUR)):
            pass
        return real(*args)

    real = markers.reschedule
    local.handler("a")(append)
    [sent] = send(local, "m", delay=HOUR)
    # This makes ready the markers of both.
    send(local, "twin", at=sent.due_at)
    local.cancel("a", "twin")
    with mock.patch.object(markers, "reschedule", advance_first):
        assert not claim(store).turns

    assert local.drain() == 1


@pytest.mark.parametrize(
    "duration", [-1, -HOUR, math.nan, math.inf, 36_501 * DAY, "30m", None, True], ids=repr
)
def test_advance_refuses_a_bad_duration(duration):
    with pytest.raises(InvalidRequest, match=r"^duration must be"):
        testing.advance(duration)


TWO_DATABASES = """
import sys
from tests.hosts.journey import set_up
set_up(sys.argv[1], {})

from continuity import testing
from continuity.inbox import Inbox
from continuity.store import ContinuityStore

inboxes = [Inbox(ContinuityStore(using=alias)) for alias in ("default", "other")]
for inbox in inboxes:
    inbox.handler("")(lambda turn: None)
    inbox.send("a", b"", delay=3600)
testing.advance(3600, using="other")
print([inbox.drain() for inbox in inboxes])
"""


@pytest.mark.slow
def test_advance_moves_only_the_database_that_it_is_told_to_use(tmp_path):
    assert run_python("-c", TWO_DATABASES, tmp_path).stdout.endswith("[0, 1]\n")
