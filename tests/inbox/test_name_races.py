"""Named sends that meet each other, claims, and an older snapshot."""

from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from django.db import transaction

from continuity import testing
from continuity.errors import Unavailable
from tests.inbox.test_names import take_named
from tests.support.concurrency import eventually, in_background, in_threads
from tests.support.databases import scalar
from tests.support.inbox import append, send, state_of, states, working
from tests.support.stops import commit
from tests.support.stored import run

pytestmark = pytest.mark.by_database

HOUR = 3600
THREADS, SENDS = 4, 8


def send_many(inbox, thread, **options):
    return send(inbox, *(f"{thread}.{n}," for n in range(SENDS)), name="n", **options)


@contextmanager
def with_snapshot_from_before(action):
    with transaction.atomic():
        scalar("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        scalar("SELECT COUNT(*) FROM continuity_inboxmessage")
        with in_background(action):
            pass
        yield


@pytest.mark.parametrize("delay", [0, HOUR])
def test_named_sends_from_many_threads_leave_only_the_last(local, store, delay):
    local.handler("a")(append)
    in_threads(THREADS, lambda thread: send_many(local, thread, delay=delay))

    assert list(states(local).values()) == ["cancelled"] * (THREADS * SENDS - 1) + ["waiting"]
    testing.advance(delay)
    assert (local.drain(), state_of(store).decode()) == (1, list(states(local))[-1])


def test_each_named_message_that_races_with_claims_runs_once_or_is_replaced(local, store):
    local.handler("a")(append)
    with working(local):
        in_threads(THREADS, lambda thread: send_many(local, thread))
        eventually(lambda: {*states(local).values()} <= {"done", "cancelled"})

    found = states(local)
    assert (len(found), list(found.values())[-1]) == (THREADS * SENDS, "done")
    assert state_of(store).decode() == "".join(key for key in found if found[key] == "done")
    run("verify")


def test_turns_and_callers_that_push_back_one_timer_leave_one(local):
    @local.handler("b")
    def handle(turn):
        turn.send("a", b"", name="n", delay=HOUR)

    def act(thread):
        for _ in range(SENDS):
            local.send(f"b{thread}", b"")
            local.send("a", b"", name="n", delay=HOUR)

    with working(local):
        in_threads(THREADS, act)
        eventually(lambda: {each.state for each in local.list_messages(prefix="b")} == {"done"})

    assert Counter(states(local).values()) == {"cancelled": 2 * THREADS * SENDS - 1, "waiting": 1}
    run("verify")


def test_a_cancel_by_name_always_finds_a_message_that_is_being_replaced(local):
    def act(thread):
        for _ in range(2 * SENDS):
            local.send("a", b"", name="n", delay=HOUR)
            if thread == 0:
                assert local.cancel("a", name="n") is True

    in_threads(3, act)


@pytest.mark.only_on("postgresql", "mysql")
def test_a_name_covers_both_a_message_that_was_put_back_and_one_sent_meanwhile(local, store):
    take_named(local, store)
    with transaction.atomic():
        send(local, "meanwhile", name="n")
        with in_background(lambda: commit(store)):
            pass
    assert states(local) == {"m": "done", "taken": "waiting", "meanwhile": "waiting"}
    run("verify")

    send(local, "new", name="n")
    assert [each.message_id for each in local.list_messages(state="waiting")] == ["new"]


@pytest.mark.only_on("mysql")
@pytest.mark.parametrize("is_first_message", [True, False])
@pytest.mark.parametrize("call", ["send", "cancel"])
def test_a_name_at_repeatable_read_finds_a_message_that_the_snapshot_lacks(
    local, call, is_first_message
):
    if not is_first_message:
        send(local, "first", name="n", delay=HOUR)
    with with_snapshot_from_before(lambda: send(local, "unseen", name="n", delay=HOUR)):
        assert send(local, "new", name="n") if call == "send" else local.cancel("a", name="n")

    assert states(local)["unseen"] == "cancelled"


@pytest.mark.only_on("postgresql")
@pytest.mark.parametrize("is_first_message", [True, False])
def test_a_named_send_at_repeatable_read_is_refused_after_a_send_that_the_snapshot_lacks(
    local, is_first_message
):
    if not is_first_message:
        send(local, "first")
    with (
        pytest.raises(Unavailable),
        with_snapshot_from_before(lambda: send(local, "unseen", name="n")),
    ):
        send(local, "new", name="n")

    assert list(states(local).items())[-1] == ("unseen", "waiting")


@pytest.mark.only_on("mysql")
def test_pushing_back_a_timer_at_repeatable_read_delays_no_timer_that_the_snapshot_lacks(
    local, store
):
    def add_a_timer_without_its_own_marker():
        send(local, "unseen", "twin", at=datetime.now(UTC) + timedelta(hours=2))
        local.cancel("a", "twin")
        local.drain()

    local.handler("a")(append)
    send(local, "old", name="n", delay=HOUR)
    with with_snapshot_from_before(add_a_timer_without_its_own_marker):
        send(local, "new", name="n", delay=3 * HOUR)

    testing.advance(2 * HOUR)
    assert (local.drain(), state_of(store)) == (1, b"unseen")
