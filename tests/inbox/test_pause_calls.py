"""What pause() and resume() store, and who may call them."""

import time
from datetime import UTC, datetime
from functools import partial

import pytest

from continuity.db.transactions import Database
from continuity.errors import InvalidRequest, TooLarge
from continuity.inbox import Inbox, RetryLater
from continuity.models import PausedPrefix
from continuity.protocol.access import FULL_ACCESS
from continuity.store.messages import pauses, removal
from continuity.store.messages.pauses import MAX_PAUSES, RESERVED_PAUSES
from continuity.store.waiting.poller import waker_for
from continuity.types import PauseInfo
from tests.factories import AccessGrantFactory
from tests.support.ageing import DAY, HOUR, let_pass
from tests.support.api import Caller, error_of
from tests.support.concurrency import LONGEST_WAIT, eventually, in_threads
from tests.support.inbox import append, send, working

pytestmark = pytest.mark.by_database


def hours_left(inbox):
    now = datetime.now(UTC)
    return {e.prefix: e.until and round((e.until - now) / HOUR) for e in inbox.list_pauses()}


def caller(prefix, level="write"):
    return Caller(AccessGrantFactory(prefix=prefix, level=level).user)


def add_pauses(count, prefix="full:", until=None):
    PausedPrefix.objects.bulk_create(PausedPrefix(f"{prefix}{n}", until) for n in range(count))


@pytest.mark.parametrize("prefix", ["", "job:", ".", "é%_?#"])
def test_a_pause_replaces_the_earlier_pause_of_its_prefix(inbox, prefix):
    for duration, hours in ((DAY, 24), (3600, 1), (None, None), (None, None), (HOUR, 1)):
        inbox.pause(prefix, duration)
        assert hours_left(inbox) == {prefix: hours}
    assert [inbox.resume(prefix), inbox.resume(prefix)] == [True, False]


def test_resume_lifts_exactly_its_prefix(inbox):
    for prefix in ("job:acme:", "job:", "JOB:", ""):
        inbox.pause(prefix)
    assert [inbox.resume("job"), inbox.resume("job:")] == [False, True]
    assert inbox.list_pauses() == [PauseInfo(each, None) for each in ("", "JOB:", "job:acme:")]


def test_an_ended_pause_is_not_listed_and_the_next_pause_removes_its_row(local):
    add_pauses(3, until=datetime.now(UTC) - DAY)
    assert (local.list_pauses(), local.resume("full:0")) == ([], False)
    local.pause("a")
    assert list(PausedPrefix.objects.values_list("pk", flat=True)) == ["a"]


@pytest.mark.parametrize(
    ("arguments", "field"),
    [((None,), "prefix"), (("a b",), "prefix"), (("a", -1), "duration"), (("a", "1"), "duration")],
)
def test_a_bad_pause_is_refused_by_name(local, arguments, field):
    with pytest.raises(InvalidRequest) as refused:
        local.pause(*arguments)
    assert list(refused.value.fields) == [field]


@pytest.mark.parametrize("route", ["pause/", "resume/"])
def test_a_call_needs_write_access_to_the_whole_prefix(store, route):
    for api in (caller("job:acme:"), caller("chat:"), caller("", "read"), caller("", "send")):
        assert error_of(api.post(route, prefix="job:")) == (403, "forbidden")
    assert error_of(caller("").post(route)) == (400, "invalid_request", "prefix")
    for api in (caller("job:"), caller("")):
        assert api.post(route, prefix="job:").status_code < 300


def test_a_reader_sees_only_the_pauses_that_cover_its_identities(local):
    for prefix in ("", "job:", "job:acme:7", "job:globex:"):
        local.pause(prefix)
    listed = caller("job:acme:", "read").get("pauses/").json()["pauses"]
    assert [each["prefix"] for each in listed] == ["", "job:", "job:acme:7"]
    assert error_of(caller("", "monitor").get("pauses/")) == (403, "forbidden")


def test_too_many_live_pauses_are_refused_but_one_can_be_replaced(inbox):
    add_pauses(MAX_PAUSES - 1)
    add_pauses(5, "ended:", datetime.now(UTC) - DAY)
    inbox.pause("last")
    with pytest.raises(TooLarge) as refused:
        inbox.pause("one-more")
    assert refused.value.limit == MAX_PAUSES
    inbox.pause("last", HOUR)
    inbox.pause("")
    assert len(inbox.list_pauses()) == MAX_PAUSES + 1


def test_a_tenant_cannot_use_up_the_pauses_of_an_operator_or_of_a_whole_grant(store):
    add_pauses(MAX_PAUSES - RESERVED_PAUSES, "job:acme:")
    assert error_of(caller("job:acme:").post("pause/", prefix="job:acme:x")) == (413, "too_large")
    for granted, prefix in (("", "job:acme:x"), ("job:globex:", "job:globex:")):
        assert caller(granted).post("pause/", prefix=prefix).status_code == 204


def test_erasing_an_identity_lifts_no_pause(local, store):
    send(local, "m", identity="user:1")
    local.pause("user:1")
    assert store.erase("user:1")
    assert hours_left(local) == {"user:1": None}


def test_pauses_and_resumes_of_one_prefix_can_race(local):
    def race(number):
        for _ in range(10):
            local.pause("a", 0)
            local.resume("a")
            local.pause("a", HOUR)

    in_threads(4, race)
    assert hours_left(local) == {"a": 1}


def test_the_sweep_of_expired_messages_removes_ended_pauses_too(local, monkeypatch):
    send(local, "m")
    local.cancel("a", "m")
    let_pass(365 * DAY)
    local.pause("live", HOUR)
    add_pauses(2, until=datetime.now(UTC) - DAY)
    monkeypatch.setattr(removal, "_sweep_at", {})
    removal.sweep_now_and_then(Database("default"))
    assert list(PausedPrefix.objects.values_list("pk", flat=True)) == ["live"]


def test_retry_later_only_postpones_when_there_is_no_room_for_its_pause(local):
    @local.handler("a")
    def handle(turn):
        raise RetryLater(after=HOUR, pause=True)

    add_pauses(MAX_PAUSES)
    send(local, "m")
    assert local.drain() == 1
    assert (local.get("a", "m").state, "a" in hours_left(local)) == ("waiting", False)


@pytest.mark.parametrize(("before", "after"), [(0, 4), (HOUR, 4), (DAY, 24), (None, None)])
def test_extending_from_several_threads_keeps_the_longest_pause(local, before, after):
    def extend(number):
        Database("default").write(
            lambda txn: pauses.extend(txn, "a", (number + 1) * 3_600_000, FULL_ACCESS)
        )

    local.pause("a", before)
    in_threads(4, extend)
    assert hours_left(local) == {"a": after}


@pytest.mark.slow
@pytest.mark.only_on("postgresql", "sqlite")
@pytest.mark.parametrize("lift", [Inbox.resume, partial(Inbox.pause, duration=0)])
def test_lifting_or_shortening_a_pause_wakes_an_idle_worker(local, without_polls, lift):
    local.handler("a")(append)
    local.pause("a", DAY)
    send(local, "m")
    with working(local):
        eventually(lambda: waker_for("default").waiting())
        # The polls that follow the start of a wait would find the work without a notification.
        time.sleep(0.5)
        lift(local, "a")
        assert local.get("a", "m", wait=LONGEST_WAIT / 2).state == "done"
