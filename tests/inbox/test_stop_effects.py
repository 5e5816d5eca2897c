"""What a stop does to a turn's steps, to the messages that it took, and to its neighbours."""

import asyncio
from contextlib import suppress

import pytest

from continuity.errors import StaleFencingToken
from continuity.protocol.calls import backend_of
from continuity.protocol.turns import BeginStep, Done, EndTurns, HandedBack, RecordStep
from tests.support.calls import expire
from tests.support.concurrency import LONGEST_WAIT, eventually
from tests.support.inbox import append, attempt_twice, claim, ending, fail, send, states, working
from tests.support.stops import LONG, abandoned_steps, begin, end_grace, outcomes
from tests.support.stored import run

pytestmark = pytest.mark.by_database


def refuse(key):
    raise ValueError("declined")


@pytest.mark.parametrize(("grace", "state"), [(LONG, "done"), (0, "cancelled")])
def test_only_the_async_step_that_was_cut_short_is_reported(inbox, backend, grace, state):
    async def hang(key):
        keys.append(key)
        await inbox.aio.interrupt("a", grace=grace)
        await asyncio.sleep(LONGEST_WAIT)

    @inbox.handler("a")
    async def handle(turn):
        async with turn.until_interrupted():
            with suppress(ValueError):
                await turn.astep("raised", refuse)
            await turn.astep("finished", lambda key: asyncio.sleep(0.01))
            await turn.astep("hangs", hang)
        await turn.astep("wraps up", str)

    keys = []
    send(inbox, "m")
    inbox.drain()

    (event,) = backend.list_events(kind="step_abandoned")
    assert event.details == {"message_id": "m", "name": "hangs", "key": keys[0]}
    assert states(inbox) == {"m": state}


@pytest.mark.parametrize(("grace", "reported"), [(LONG, []), (0, ["pay"])])
def test_a_sync_step_is_reported_unless_it_finishes_within_the_grace(local, store, grace, reported):
    local.handler("a")(
        lambda turn: turn.step("pay", lambda key: local.interrupt("a", grace=grace)) and None
    )
    send(local, "m")
    local.drain()

    assert abandoned_steps(store) == reported


def test_a_step_that_was_reused_is_not_reported(local, store):
    @local.handler("a")
    def handle(turn):
        turn.step("pay", str)
        if turn.message.attempts == 2:
            local.interrupt("a", grace=0)
        fail(turn)

    send(local, "m")
    attempt_twice(local)

    assert (outcomes(local), abandoned_steps(store)) == (["error", "cancelled"], [])


def test_the_step_of_a_worker_that_died_after_the_interrupt_is_reported(local, store):
    key, ask = ("a", "m", begin(local, store)), backend_of(store).run
    for asked in (
        BeginStep(*key, "pay", 1),
        RecordStep(*key, "pay", b"1", position=1),
        BeginStep(*key, "ship", 2),
    ):
        ask(asked)
    local.interrupt("a", grace=LONG)
    expire()
    claim(store)

    assert abandoned_steps(store) == ["ship"]


def test_after_an_interrupt_take_more_takes_nothing_new(inbox):
    @inbox.handler("a")
    def handle(turn):
        taken = turn.take_more(1)
        if turn.message.message_id == "m":
            inbox.interrupt("a", grace=LONG)
        return b"".join(each.data for each in (turn.message, *taken, *turn.take_more()))

    send(inbox, "m", "1", "2", "3")
    inbox.drain()

    assert [inbox.get("a", each).result for each in "m123"] == [b"m1", b"m1", b"23", b"23"]


def test_a_retry_is_handed_what_it_took_before_even_after_an_interrupt(local):
    @local.handler("a")
    def handle(turn):
        if turn.message.attempts == 1:
            turn.take_more()
            fail(turn)
        local.interrupt("a", grace=LONG)
        return turn.take_more()[0].data

    send(local, "m", "taken")
    attempt_twice(local)

    assert local.get("a", "taken").result == b"taken"


@pytest.mark.parametrize("named", ["m", "2", None])
@pytest.mark.parametrize("by", ["call", "claim", "worker"])
def test_a_stop_puts_the_taken_messages_back_in_order_with_their_attempts_unspent(
    local, store, named, by
):
    local.handler("a")(lambda turn: order.append((turn.message.data, turn.message.attempts)))
    order = []
    begin(local, store, "1", "2")
    send(local, "3")

    assert local.interrupt("a", named, grace=0 if by == "call" else LONG) is True
    if by == "claim":
        end_grace()
    elif by == "worker":
        backend_of(store).run(ending(HandedBack()))
    local.drain()

    assert (order, states(local)["m"]) == ([(b"1", 1), (b"2", 1), (b"3", 1)], "cancelled")
    assert outcomes(local, "2") == ["done"]
    run("verify")


def test_cancel_after_an_interrupt_puts_the_taken_messages_back(local, store):
    begin(local, store, "taken")
    local.interrupt("a", grace=LONG)
    expire()

    assert local.cancel("a", "m") is True
    assert states(local) == {"m": "cancelled", "taken": "waiting"}


def test_stopped_turns_in_a_group_commit_do_not_harm_the_others(inbox, backend):
    names = "fine", "overdue", "in-grace", "gives-up"
    for each in names:
        send(inbox, "m", identity=each)
    claim(backend, limit=4)
    inbox.interrupt("overdue")
    end_grace()
    for each in names[2:]:
        inbox.interrupt(each, grace=LONG)
    ends = [ending(HandedBack() if n == "gives-up" else Done(None, (), b"ok"), n) for n in names]

    expected = ["done", "cancelled", "done", "cancelled"]
    assert backend_of(backend).run(EndTurns(ends)) == expected
    assert [states(inbox, each)["m"] for each in names] == expected


def test_turns_that_commit_just_after_their_stop_do_not_harm_their_group(local):
    @local.handler("")
    async def handle(turn):
        began.append(turn)
        # The stopped handlers ignore their cancellation, and go on to commit with the others.
        while not may_commit:
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(0.01)
        return "ok"

    began, may_commit, names = [], False, "abcdef"
    for each in names:
        send(local, "m", identity=each)
    with working(local):
        try:
            eventually(lambda: len(began) == len(names))
            for each in names[::2]:
                local.interrupt(each, grace=0)
        finally:
            may_commit = True

    assert [states(local, each)["m"] for each in names] == ["cancelled", "done"] * 3


def test_a_stop_becomes_final_under_a_pause_and_the_next_message_stays_paused(local, store):
    local.handler("a")(append)
    begin(local, store)
    send(local, "next")
    local.pause("a")
    local.interrupt("a")
    end_grace()

    assert (local.drain(), states(local)) == (0, {"m": "cancelled", "next": "waiting"})


def test_a_stopped_turn_frees_its_place_under_a_limit(local, store):
    local.handler("", limit=1)(append)
    begin(local, store)
    send(local, "m", identity="b")
    local.interrupt("a", grace=LONG)
    assert local.drain() == 0
    end_grace()

    assert (local.drain(), states(local, "b")) == (1, {"m": "done"})


def test_a_turn_whose_chunk_was_refused_cannot_commit_although_its_token_stands(local):
    @local.handler("a")
    def handle(turn):
        turn.lost.set()
        with suppress(StaleFencingToken):
            turn.emit(b"a hole in the stream")
        return "wrong"

    send(local, "m")
    local.drain()

    message = local.get("a", "m")
    assert (message.state, "lost its lease" in message.error) == ("waiting", True)
