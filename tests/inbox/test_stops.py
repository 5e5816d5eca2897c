"""How an interrupted handler ends, under run() and drain()."""

import asyncio
import logging
import threading
from functools import partial

import pytest
from asgiref.sync import sync_to_async
from django.contrib.auth.models import Group

from continuity.errors import StaleFencingToken
from continuity.inbox import Fail, Inbox, RetryLater
from continuity.inbox.turn import effects_of
from continuity.models import PendingStop
from continuity.store import ContinuityStore
from tests.support.concurrency import LONGEST_WAIT, background_threads, eventually, in_background
from tests.support.databases import queries_of
from tests.support.inbox import append, ended, send, state_of, states, working
from tests.support.stops import LONG, outcomes
from tests.support.waiting import subscribed_kinds

pytestmark = pytest.mark.by_database

sync_and_async = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])


@pytest.fixture(params=["run", "drain"])
def serving(request):
    """serving(inbox) runs the turns in another thread, for a block."""
    return working if request.param == "run" else lambda inbox: in_background(inbox.drain)


def logged(caplog):
    """The level and the word of each attempt's line."""
    lines = [each for each in caplog.records if each.msg.startswith("Turn of")]
    return [(each.levelname, each.args[3]) for each in lines]


@sync_and_async
def test_a_handler_that_wraps_up_within_the_grace_is_done(inbox, store, serving, is_async):
    def wrap_up(turn):
        assert (turn.interrupted.is_set(), turn.lost.is_set()) == (True, False)
        turn.save(b"half")
        turn.send("b", b"sent")
        return "so far"

    def handle(turn):
        began.set()
        turn.interrupted.wait(LONGEST_WAIT)
        return wrap_up(turn)

    async def ahandle(turn):
        async with turn.until_interrupted():
            began.set()
            await asyncio.sleep(LONGEST_WAIT)
        return wrap_up(turn)

    began = threading.Event()
    inbox.handler("a")(ahandle if is_async else handle)
    send(inbox, "m")
    with serving(inbox):
        assert began.wait(LONGEST_WAIT)
        assert inbox.interrupt("a", "m", grace=LONG) is True
        assert ended(inbox, "m").result == b"so far"

    assert (state_of(store), len(states(inbox, "b")), outcomes(inbox)) == (b"half", 1, ["done"])
    assert not PendingStop.objects.exists()


@sync_and_async
@pytest.mark.parametrize("grace", [0, 0.1])
def test_a_handler_that_outlasts_the_grace_is_stopped_and_the_next_message_runs(
    inbox, store, serving, is_async, grace, caplog
):
    def start(turn):
        turn.save(b"late")
        turn.send("b", b"late")
        began.set()

    def handle(turn):
        if turn.message.message_id == "next":
            turn.save(b"next")
            return
        start(turn)
        seen.append(turn.lost.wait(LONGEST_WAIT) and turn.interrupted.wait(LONGEST_WAIT))

    async def ahandle(turn):
        if turn.message.message_id == "next":
            turn.save(b"next")
            return
        start(turn)
        try:
            await asyncio.sleep(LONGEST_WAIT)
        except asyncio.CancelledError:
            seen.append(turn.lost.is_set() and turn.interrupted.is_set())
            raise

    began, seen = threading.Event(), []
    caplog.set_level(logging.INFO, "continuity")
    inbox.handler("a", ttl=LONG)(ahandle if is_async else handle)
    send(inbox, "m", "next")
    with serving(inbox):
        assert began.wait(LONGEST_WAIT)
        assert inbox.interrupt("a", grace=grace) is True
        assert ended(inbox, "next").state == "done"

    assert (states(inbox)["m"], outcomes(inbox), seen) == ("cancelled", ["cancelled"], [True])
    assert (state_of(store), states(inbox, "b")) == (b"next", {})
    assert sorted(logged(caplog)) == [("INFO", "done"), ("INFO", "stopped")]
    assert not PendingStop.objects.exists()


@pytest.mark.parametrize("error", [ValueError("boom"), Fail("no"), RetryLater(0, pause=True)])
def test_a_handler_that_raises_after_an_interrupt_is_never_run_again(inbox, store, error, caplog):
    @inbox.handler("a")
    def handle(turn):
        turn.save(b"late")
        inbox.interrupt("a", grace=LONG)
        raise error

    send(inbox, "m")
    assert (inbox.drain(), inbox.retry("a", "m"), inbox.drain()) == (1, False, 0)

    assert (states(inbox), outcomes(inbox)) == ({"m": "cancelled"}, ["cancelled"])
    assert (state_of(store), inbox.list_pauses()) == (None, [])
    assert logged(caplog) == [("WARNING", "stopped")]
    assert caplog.records[-1].exc_info[1] is error
    assert not list(store.list_events(kind="message_failed"))
    assert not PendingStop.objects.exists()


@sync_and_async
def test_max_duration_within_the_grace_cancels_the_message(local, is_async):
    def handle(turn):
        local.interrupt("a", grace=LONG)
        turn.lost.wait(LONGEST_WAIT)

    async def ahandle(turn):
        await local.aio.interrupt("a", grace=LONG)
        await asyncio.sleep(LONGEST_WAIT)

    local.handler("a", max_duration=1)(ahandle if is_async else handle)
    send(local, "m")
    local.drain()

    assert (states(local), outcomes(local)) == ({"m": "cancelled"}, ["cancelled"])


def test_a_worker_that_shuts_down_cancels_its_interrupted_turn_and_hands_back_the_other(inbox):
    inbox.handler("")(lambda turn: turn.lost.wait(LONGEST_WAIT) and None)
    send(inbox, "m")
    send(inbox, "m", identity="b")
    with working(inbox, grace=0):
        eventually(lambda: len(list(inbox.list_messages(state="running"))) == 2)
        inbox.interrupt("a", grace=LONG)

    assert (states(inbox), states(inbox, "b")) == ({"m": "cancelled"}, {"m": "waiting"})


def test_ctrl_c_in_an_interrupted_turn_reaches_the_caller_and_cancels_the_message(local):
    @local.handler("a")
    def handle(turn):
        local.interrupt("a", grace=LONG)
        raise KeyboardInterrupt

    send(local, "m")
    with pytest.raises(KeyboardInterrupt):
        local.drain()

    assert states(local) == {"m": "cancelled"}


def test_every_change_of_a_stopped_turn_raises_stale_fencing_token(local, store, serving):
    @local.handler("a")
    def handle(turn):
        def write_row():
            with store.fenced("a", fencing_token=turn.fencing_token):
                Group.objects.create(name="late")

        local.interrupt("a", grace=0)
        # The worker has ended the turn once the stop's row is gone.
        eventually(lambda: not PendingStop.objects.exists())
        for change in (
            partial(turn.save, b"late"),
            partial(turn.send, "b", b"late"),
            partial(turn.emit, b"late"),
            partial(turn.step, "late", pytest.fail),
            turn.take_more,
            turn.commit,
            # As an adapter writes.
            partial(effects_of(turn).lease.write, pytest.fail),
            write_row,
        ):
            try:
                change()
            except Exception as error:
                raised.append(type(error))

    raised = []
    send(local, "m")
    with serving(local):
        eventually(lambda: len(raised) == 8)

    assert raised == [StaleFencingToken] * 8


def test_a_stopped_thread_that_goes_on_does_not_hold_up_the_next_message(local):
    @local.handler("a", ttl=LONG)
    def handle(turn):
        if turn.message.message_id == "m":
            local.interrupt("a", grace=0.05)
            may_return.wait(LONGEST_WAIT)

    may_return = threading.Event()
    send(local, "m", "next")
    with working(local):
        ended(local, "next")
        assert states(local) == {"m": "cancelled", "next": "done"}
        may_return.set()


def test_a_worker_without_a_free_slot_still_ends_its_stopped_turn(local):
    @local.handler("a", ttl=LONG)
    def handle(turn):
        local.interrupt("a", grace=0.05)
        may_return.wait(LONGEST_WAIT)

    may_return = threading.Event()
    send(local, "m")
    with working(local, concurrency=1):
        assert ended(local, "m").state == "cancelled"
        may_return.set()


@pytest.mark.parametrize("grace", [0, LONG])
def test_a_commit_with_the_handlers_own_rows_is_stored_whole_or_not_at_all(local, store, grace):
    @local.handler("a")
    def handle(turn):
        local.interrupt("a", grace=grace)
        with store.fenced("a", fencing_token=turn.fencing_token):
            Group.objects.create(name="row")
            turn.commit(append(turn))

    send(local, "m")
    local.drain()

    expected = ("done", b"m", 1) if grace else ("cancelled", None, 0)
    assert (states(local)["m"], state_of(store), Group.objects.count()) == expected


def test_a_stop_does_not_reach_the_identitys_next_turn(inbox):
    @inbox.handler("a")
    def handle(turn):
        if turn.message.message_id == "m":
            inbox.interrupt("a", grace=LONG)
            assert turn.interrupted.wait(LONGEST_WAIT)
        return str(turn.interrupted.wait(0.1))

    send(inbox, "m", "next")
    inbox.drain()

    assert [inbox.get("a", each).result for each in ("m", "next")] == [b"True", b"False"]


def test_a_turn_that_is_not_interrupted_never_touches_the_table_of_stops(local):
    @local.handler("a")
    def handle(turn):
        turn.step("step", str)
        turn.take_more()
        return append(turn)

    send(local, "m")
    local.drain()
    send(local, "next", "taken")
    statements = queries_of(local.drain)

    # A claim's first query asks for the next timer and the next end of a grace together.
    about_stops = [each for each in statements if "pendingstop" in each]
    assert all("continuity_marker" in each or "requested_at" in each for each in about_stops)
    assert states(local) == {"m": "done", "next": "done", "taken": "done"}


def test_no_thread_and_no_subscription_is_left_after_a_stop(local, store, serving):
    @local.handler("a")
    def handle(turn):
        local.interrupt("a", grace=0.05)
        turn.lost.wait(LONGEST_WAIT)

    send(local, "m")
    with serving(local):
        ended(local, "m")

    eventually(lambda: not subscribed_kinds(store) and not background_threads())


@pytest.mark.django_db
@sync_and_async
@pytest.mark.parametrize(("grace", "state"), [(LONG, "done"), (0, "cancelled")])
def test_an_interrupt_reaches_the_handler_in_a_test_cases_transaction(is_async, grace, state):
    def handle(turn):
        inbox.interrupt("a", grace=grace)
        seen.append(turn.interrupted.is_set())

    async def ahandle(turn):
        try:
            async with turn.until_interrupted():
                await sync_to_async(inbox.interrupt)("a", grace=grace)
                await asyncio.sleep(LONGEST_WAIT)
        finally:
            seen.append(turn.interrupted.is_set())

    inbox, seen = Inbox(ContinuityStore()), []
    inbox.handler("a")(ahandle if is_async else handle)
    send(inbox, "m")
    inbox.drain()

    assert (states(inbox), seen) == ({"m": state}, [True])
