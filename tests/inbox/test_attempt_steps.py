"""The steps that list_attempts() shows for each attempt."""

import asyncio
from contextlib import suppress

import pytest

from continuity import testing
from continuity.errors import StaleFencingToken, TooLarge
from continuity.inbox import Inbox
from continuity.inbox.step_notes import StepNotes
from continuity.protocol.attempts import NoteSteps, StepNote
from continuity.protocol.calls import backend_of
from continuity.protocol.turns import BeginStep, RecordStep
from continuity.protocol.validation import MAX_INBOX_BATCH
from tests.support import proxy as faults
from tests.support.databases import queries_of
from tests.support.inbox import attempt_twice, claim, in_attempts, send

pytestmark = pytest.mark.by_database


def steps(inbox):
    """For each attempt, its steps as "name", "name reused" or "name unfinished"."""

    def describe(step):
        return step.name + " reused" * step.reused + " unfinished" * (step.ended_at is None)

    return [list(map(describe, each.steps)) for each in inbox.list_attempts("a", "m")]


def refuse(key):
    raise ConnectionError


def test_a_retry_lists_the_steps_that_it_reused_and_those_that_it_ran(inbox):
    def run_steps(*orders):
        return lambda turn: [turn.step("pay", lambda key, order: 1, each) for each in orders]

    in_attempts(inbox, run_steps(*range(11)), run_steps(10, "new", 0))
    assert steps(inbox) == [["pay"] * 11, ["pay reused", "pay", "pay reused"]]
    for attempt in inbox.list_attempts("a", "m"):
        inner = [at for step in attempt.steps for at in (step.started_at, step.ended_at)]
        times = [attempt.started_at, *inner, attempt.ended_at]
        assert times == sorted(times)


def test_a_step_in_progress_has_no_end_and_gets_none_once_its_attempt_is_lost(inbox):
    @inbox.handler("a")
    def handle(turn):
        turn.step("decide", str)
        turn.step("pay", pay)

    def pay(key):
        if not seen:
            seen.extend(steps(inbox))
            testing.take_over("a")

    seen = []
    send(inbox, "m")
    attempt_twice(inbox)
    assert seen == [["decide", "pay unfinished"]]
    assert steps(inbox) == [["decide", "pay unfinished"], ["decide reused", "pay"]]


def test_a_step_that_raises_has_an_end_whether_the_turn_goes_on_fails_or_commits(inbox):
    def go_on(turn):
        with suppress(ConnectionError):
            turn.step("pay", refuse)
        return turn.step("pay", lambda key: steps(inbox)[-1])

    def end_with_the_error(turn):
        with suppress(ConnectionError):
            turn.step("ship", refuse)

    seen, *_ = in_attempts(inbox, go_on, end_with_the_error, end_with_the_error)
    assert seen == ["pay", "pay unfinished"]
    assert steps(inbox) == [["pay", "pay"], ["ship"], ["ship"]]


def test_an_async_step_that_raises_or_is_cancelled_has_an_end(inbox):
    @inbox.handler("a")
    async def handle(turn):
        async def hang(key):
            began.set()
            await asyncio.Future()

        began = asyncio.Event()
        task = asyncio.create_task(turn.astep("hang", hang))
        await began.wait()
        task.cancel()
        await asyncio.wait([task])
        with suppress(*[ConnectionError] * (turn.message.attempts - 1)):
            await turn.astep("pay", refuse)

    send(inbox, "m")
    attempt_twice(inbox)
    assert (inbox.get("a", "m").state, steps(inbox)) == ("done", [["hang", "pay"]] * 2)


def test_a_step_whose_result_is_too_large_has_an_end_after_an_early_commit(local, store):
    def program(turn):
        with pytest.raises(TooLarge):
            turn.step("fetch", lambda key: "x" * 1024**2)
        with store.fenced("a", fencing_token=turn.fencing_token):
            turn.commit()

    in_attempts(local, program)
    assert steps(local) == [["fetch"]]


def test_the_steps_inside_a_reused_step_are_listed_as_reused(inbox):
    def program(turn):
        turn.step("plan", lambda key: [turn.step(name, str) for name in "xyz"] + turn.take_more())
        turn.step("pay", str)

    in_attempts(inbox, program, program)
    names = ["plan", *"xyz", "pay"]
    assert steps(inbox) == [names, [f"{name} reused" for name in names]]


def test_lost_replies_list_no_step_twice(connect, proxy):
    def program(turn):
        turn.step("plan", lambda key: turn.step("decide", str))
        with suppress(ConnectionError):
            turn.step("pay", refuse)

    inbox, routes = Inbox(connect(proxy.port)), ["begin-step", "record-step", "note-steps"]
    for route in routes:
        proxy.on(route, [faults.drop_reply])
    in_attempts(inbox, program, program)
    assert steps(inbox) == [["plan", "decide", "pay"], ["plan reused", "decide reused", "pay"]]
    assert list(map(proxy.count, routes)) == [6, 3, 4]


def test_late_copies_and_superseded_workers_change_no_step(local, store):
    send(local, "m")
    key, run = ("a", "m", claim(store).turns[0].grant.fencing_token), backend_of(store).run
    requests = [
        BeginStep(*key, "pay", position=1),
        RecordStep(*key, "pay", b"1", position=1),
        NoteSteps(*key, [StepNote(1, 0), StepNote(2, 0, "skipped")]),
        BeginStep(*key, "ship", position=3),
    ]
    list(map(run, requests))
    before = local.list_attempts("a", "m")[0].steps
    assert steps(local) == [["pay", "skipped reused", "ship unfinished"]]
    list(map(run, requests))
    testing.take_over("a")
    run(NoteSteps(*key, [StepNote(3, 0)]))
    with pytest.raises(StaleFencingToken):
        run(BeginStep(*key, "late", position=4))
    assert local.list_attempts("a", "m")[0].steps == before


def test_a_later_step_takes_no_more_queries_than_an_early_one(local):
    def program(turn):
        return [queries_of(lambda n=n: turn.step("pay", lambda *_: 1, n)) for n in range(30)]

    [queries] = in_attempts(local, program)
    of_parts = [[sql for sql in each if "continuity_messagepart" in sql] for each in queries]
    assert {len(each) for each in of_parts} == {4}


def test_more_skipped_steps_than_one_request_holds_are_all_listed(inbox, backend):
    send(inbox, "m")
    token, notes = claim(backend).turns[0].grant.fencing_token, StepNotes()
    names = [f"{number:é>100}" for number in range(MAX_INBOX_BATCH + 1)]
    for name in names:
        notes.skip(name)
    notes.send(backend_of(backend), ("a", "m", token))
    assert steps(inbox) == [[f"{name} reused" for name in names]]
