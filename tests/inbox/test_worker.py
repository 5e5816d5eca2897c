"""inbox.run(), in a thread of the test's process."""

import asyncio
import logging
import threading
import time
from datetime import UTC, datetime
from functools import partial

import pytest
from asgiref.sync import sync_to_async
from django.contrib.auth.models import Group
from django.db import connection, connections, transaction

from continuity.inbox.claimer import Claimer
from continuity.models import Watcher
from continuity.store.waiting.notifications import WORK_TOPIC
from continuity.waking.subscriptions import MESSAGE_END, WORK
from tests.support.concurrency import LONGEST_WAIT, background_threads, eventually, in_background
from tests.support.connecting import needs_pool, pool_is_whole, pooled
from tests.support.databases import fence_locked, kill_connections, other_connections
from tests.support.inbox import append, claim, ended, fail, send, state_of, states, working
from tests.support.servers import free_port
from tests.support.waiting import leave_dead_waiters, somebody_is_waiting, subscribed_kinds

pytestmark = [pytest.mark.by_database, pytest.mark.by_version]

on_a_server = pytest.mark.only_on("postgresql", "mysql")


def test_a_worker_handles_messages_timers_and_retries_with_a_log_line_each(inbox, store, caplog):
    caplog.set_level(logging.INFO, "continuity")

    @inbox.handler("")
    def handle(turn):
        assert datetime.now(UTC) >= turn.message.due_at
        if turn.message.data == b"1":
            turn.send("a", b"t", message_id="t", delay=0.3)
        return (
            fail(turn) if (turn.message.data, turn.message.attempts) == (b"t", 1) else append(turn)
        )

    with working(inbox):
        send(inbox, "1")
        assert (ended(inbox, "1").result, ended(inbox, "t").attempts) == (b"1", 2)
    lines = [each for each in caplog.messages if each.startswith("Turn of 'a'")]
    assert [each.split(" after")[0] for each in lines] == [
        "Turn of 'a' on message '1', attempt 1: done",
        "Turn of 'a' on message 't', attempt 1: to be tried again",
        "Turn of 'a' on message 't', attempt 2: done",
    ]
    assert state_of(store) == b"1t"


def test_notifications_and_markers_wake_a_worker_and_a_waiting_get_without_polls(
    local, store, without_polls
):
    def settle(kind):
        """A write that began before somebody waited would notify nobody."""
        eventually(lambda: kind in subscribed_kinds(store))
        eventually(lambda: connection.vendor != "postgresql" or is_registered(kind))
        time.sleep(0.5)

    def is_registered(kind):
        return Watcher.objects.filter(identity=WORK_TOPIC if kind == WORK else "a").exists()

    local.handler("")(lambda turn: settle(MESSAGE_END))
    with working(local):
        settle(WORK)
        send(local, "t", delay=0.5)
        with in_background(lambda: local.get("a", "t", wait=LONGEST_WAIT)) as message:
            assert message.result(LONGEST_WAIT / 2).state == "done"


def test_an_idle_worker_makes_no_claims(inbox, backend, monkeypatch):
    claims, real = [], Claimer.claim
    monkeypatch.setattr(Claimer, "claim", lambda *given: claims.append(1) or real(*given))
    inbox.handler("a")(append)
    send(inbox, "busy")
    send(inbox, "unhandled", identity="b")
    send(inbox, "timer", identity="a2", delay=3600)
    with backend.hold("a"), working(inbox):
        eventually(lambda: somebody_is_waiting(backend))
        time.sleep(1)
    assert len(claims) == 1


@pytest.mark.parametrize("is_async", [False, True])
def test_a_worker_runs_as_many_turns_at_once_as_its_concurrency_and_no_more(inbox, is_async):
    def handle(turn):
        inside.append(turn.identity)
        assert may_end.wait(LONGEST_WAIT)

    async def ahandle(turn):
        inside.append(turn.identity)
        await turn.aload()
        while not may_end.is_set():
            await asyncio.sleep(0.05)

    inside, may_end, slots = [], threading.Event(), 60 if is_async else 3
    inbox.handler("")(ahandle if is_async else handle)
    for number in range(slots + 1):
        send(inbox, "m", identity=f"agent:{number}")
    eventually(lambda: not [each for each in background_threads() if "turn" in each.name])
    before = threading.active_count()
    with working(inbox, concurrency=slots):
        eventually(lambda: len(inside) >= slots)
        time.sleep(0.3)
        seen = len(inside), threading.active_count() - before < 20
        may_end.set()
        eventually(lambda: len(list(inbox.list_messages(state="done"))) == slots + 1)
    assert seen == (slots, True)


def test_a_stopping_worker_lets_turns_end_and_hands_the_rest_back(inbox, store):
    @inbox.handler("quick")
    def quick(turn):
        begun.append(turn)
        assert is_stopping.wait(LONGEST_WAIT)

    @inbox.handler("slow")
    def slow(turn):
        begun.append(turn)
        turn.save(b"late")
        turn.lost.wait(LONGEST_WAIT)

    @inbox.handler("async")
    async def sleepy(turn):
        begun.append(turn)
        await asyncio.sleep(LONGEST_WAIT)

    begun, is_stopping = [], threading.Event()
    for identity in ("quick", "slow", "async"):
        send(inbox, "1", "2", identity=identity)
    with working(inbox, grace=2):
        eventually(lambda: len(begun) == 3)
        inbox.stop()
        is_stopping.set()
    firsts = [inbox.get(identity, "1") for identity in ("quick", "slow", "async")]
    assert [(each.state, each.attempts) for each in firsts] == [("done", 1)] + [("waiting", 0)] * 2
    assert (len(begun), list(store.list_leases()), state_of(store, "slow")) == (3, [], None)
    assert [each.message.message_id for each in claim(store, limit=8).turns] == ["1", "2", "1"]


def test_a_stop_before_the_run_is_not_lost_and_counts_once(local):
    local.handler("")(append)
    send(local, "m")
    local.stop()
    local.run()
    assert states(local) == {"m": "waiting"}
    with working(local):
        assert ended(local, "m").state == "done"


def test_a_stuck_handler_keeps_its_slot_and_a_worker_without_slots_raises(local):
    may_end = threading.Event()
    local.handler("stuck", attempts=1, max_duration=0.2)(lambda turn: may_end.wait(LONGEST_WAIT))
    local.handler("async", attempts=1, max_duration=0.2)(partial(asyncio.sleep, LONGEST_WAIT))
    local.handler("a")(append)

    def fill_both_slots():
        with working(local, concurrency=2) as worker:
            for identity in ("stuck:1", "async", "a", "stuck:2"):
                send(local, "m", identity=identity)
                ended(local, "m", identity)
            worker.result(LONGEST_WAIT)

    try:
        with pytest.raises(RuntimeError, match="All 2 of"):
            fill_both_slots()
    finally:
        may_end.set()
    assert [each.state for each in local.list_messages()] == ["done"] + ["failed"] * 3


def test_a_worker_skips_dead_waiters(inbox, store):
    inbox.handler("")(append)
    leave_dead_waiters(store, "dead")
    with working(inbox):
        send(inbox, "m")
        assert ended(inbox, "m").state == "done"


@on_a_server
def test_a_locked_identity_delays_no_other_identity(inbox, store):
    inbox.handler("")(append)
    with store.hold("a"):
        send(inbox, "m")
    with fence_locked(), working(inbox, concurrency=1):
        send(inbox, "m", identity="b")
        assert inbox.get("b", "m", wait=4).state == "done"
    assert inbox.drain() == 1


@on_a_server
def test_a_worker_outlasts_an_outage_in_the_middle_of_a_turn(local, store, caplog):
    @local.handler("")
    def handle(turn):
        turn.save((turn.load() or b"") + turn.message.data)
        if turn.message.data == b"1":
            has_begun.set()
            assert is_unreachable.wait(LONGEST_WAIT)

    has_begun, is_unreachable = threading.Event(), threading.Event()
    send(local, "1", "2")
    given = connections.settings["default"]
    with working(local):
        assert has_begun.wait(LONGEST_WAIT)
        port, given["PORT"] = given["PORT"], free_port()
        try:
            kill_connections(other_connections())
            is_unreachable.set()
            # This thread's connection is still open, and its send gives the worker cause to claim.
            send(local, "m", identity="b")
            eventually(lambda: "cannot claim turns" in caplog.text)
        finally:
            given["PORT"] = port
        assert (ended(local, "2").state, local.get("a", "1").attempts) == ("done", 1)
    assert state_of(store) == b"12"


@pytest.mark.parametrize("is_async", [False, True])
def test_a_handlers_connection_is_closed_as_a_requests_is(local, is_async):
    def handle(turn):
        Group.objects.create(name=turn.message.message_id)
        used.append(connections["default"])

    async def ahandle(turn):
        await sync_to_async(handle)(turn)

    used = []
    local.handler("")(ahandle if is_async else handle)
    send(local, "m")
    with working(local):
        ended(local, "m")
    assert [each.connection for each in used] == [None]


def test_a_transaction_that_a_handler_leaves_open_fails_its_turn_and_no_other(local, store):
    @local.handler("", attempts=1)
    def handle(turn):
        if turn.message.data == b"1":
            transaction.atomic().__enter__()
        Group.objects.create(name=turn.message.message_id)
        return append(turn)

    send(local, "1", "2")
    with working(local, concurrency=1):
        ended(local, "2")
    assert "transaction still open" in local.get("a", "1").error
    assert (state_of(store), Group.objects.get().name) == (b"2", "2")


@needs_pool
def test_slow_turns_need_no_connection_of_djangos_pool_each(local):
    @local.handler("", attempts=1, ttl=3)
    def think(turn):
        turn.load()
        time.sleep(3.5)
        return append(turn)

    with pooled({"min_size": 1, "max_size": 2}):
        for number in range(8):
            send(local, "m", identity=f"agent:{number}")
        with working(local):
            assert {ended(local, "m", f"agent:{n}").state for n in range(8)} == {"done"}
        connection.close()
        eventually(pool_is_whole)


@pytest.mark.only_on("postgresql")
def test_a_send_wakes_only_the_workers_of_its_identity(local, store, without_polls, monkeypatch):
    claims, seen, real = [], [], Claimer.claim
    monkeypatch.setattr(Claimer, "claim", lambda *given: claims.append(1) or real(*given))
    local.handler("a")(seen.append)
    with working(local):
        eventually(Watcher.objects.filter(identity=WORK_TOPIC).exists)
        time.sleep(0.3)
        send(local, "m", identity="b")
        time.sleep(0.3)
        assert len(claims) == 1
        send(local, "m")
        assert eventually(lambda: seen)
