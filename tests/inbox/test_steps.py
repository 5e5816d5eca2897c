"""What a turn records before its commit: steps, and the messages that it takes."""

import asyncio

import pytest
from django.db import transaction

from continuity import testing
from continuity.errors import StaleFencingToken
from continuity.inbox import Turn
from continuity.models import MessagePart
from tests.support.inbox import append, fail, send, state_of, states
from tests.support.stored import damage, run


def attempt_twice(inbox):
    inbox.drain()
    testing.make_due("a")
    inbox.drain()


def test_a_step_runs_once_and_gives_every_attempt_the_same_json(inbox):
    def pay(key):
        calls.append(key)
        return {1: (None, "é\ud800")}

    @inbox.handler("", attempts=2)
    def handle(turn):
        results.append([turn.step("pay / é", pay), turn.step("nothing", calls.append)])
        fail(turn)

    calls, results = [], []
    send(inbox, "m")
    attempt_twice(inbox)
    assert results == [[{"1": [None, "é\ud800"]}, None]] * 2
    assert len(calls) == len(set(calls)) == 2


def test_a_step_that_was_not_recorded_runs_again_with_the_same_key(inbox):
    def pay(key):
        keys.append(key)
        if len(keys) == 1:
            testing.take_over("a")
        return len(keys)

    keys = []
    inbox.handler("")(lambda turn: b"%d" % turn.step("pay", pay))
    send(inbox, "m")
    inbox.drain()
    assert (inbox.get("a", "m").result, keys) == (b"2", keys[:1] * 2)


def test_a_superseded_turn_begins_no_step_and_takes_no_message(inbox):
    @inbox.handler("", attempts=1)
    def handle(turn):
        if turn.message.data == b"1":
            testing.take_over("a")
            for call in (lambda: turn.step("pay", refused.append), turn.take_more):
                with pytest.raises(StaleFencingToken):
                    call()
                refused.append(turn.lost.is_set())

    refused = []
    send(inbox, "1", "2")
    inbox.drain()
    assert (refused, states(inbox)) == ([True, True], {"1": "failed", "2": "done"})


@pytest.mark.parametrize(
    ("steps", "error"),
    [
        ([("pay", b"bytes")], "result of step 'pay' is not JSON"),
        ([("pay", float("nan"))], "result of step 'pay' is not JSON"),
        ([("pay", "x" * 1024**2)], "A step's result may have 1048576 bytes"),
        ([("pay", 1), ("pay", 2)], "'pay' is already a step of this turn"),
        ([("", 1)], "name must not be empty"),
    ],
    ids=["bytes", "NaN", "large", "twice", "unnamed"],
)
def test_a_bad_step_is_refused_with_its_cause(inbox, steps, error):
    @inbox.handler("", attempts=1)
    def handle(turn):
        for name, result in steps:
            turn.step(name, lambda key, result=result: result)

    send(inbox, "m")
    inbox.drain()
    assert error in inbox.get("a", "m").error


@pytest.mark.parametrize("call", [lambda turn: turn.step("pay", pytest.fail), Turn.take_more])
def test_nothing_is_recorded_inside_a_transaction(local, call):
    local.handler("", attempts=1)(transaction.atomic(call))
    send(local, "m")
    local.drain()
    assert "cannot run inside a transaction" in local.get("a", "m").error


def test_each_take_gives_the_same_messages_in_every_attempt_and_they_end_together(inbox, store):
    @inbox.handler("")
    def handle(turn):
        if turn.message.data != b"1":
            return append(turn)
        taken = [[each.data for each in turn.take_more(limit)] for limit in (1, 100, 100)]
        takes.append(taken)
        turn.save(b"123")
        return fail(turn) if len(takes) == 1 else b"reply"

    takes = []
    send(inbox, "1", "2", "3")
    send(inbox, "t", delay=3600)
    inbox.drain()
    send(inbox, "4")
    assert not inbox.cancel("a", "2")
    testing.make_due("a")
    inbox.drain()
    assert takes == [[[b"2"], [b"3"], []]] * 2
    together = [inbox.get("a", each) for each in "123"]
    assert {(each.state, each.attempts, each.result) for each in together} == {
        ("done", 2, b"reply")
    }
    assert state_of(store) == b"1234t"


@pytest.mark.parametrize("then", ["retry", "cancel", "prune"])
def test_taken_messages_fail_with_the_first_and_share_what_comes_next(inbox, store, then):
    @inbox.handler("", attempts=1)
    def handle(turn):
        turn.save(b"".join(each.data for each in (turn.message, *turn.take_more())))
        assert not broken

    broken = True
    send(inbox, "1", "2")
    inbox.drain()
    assert states(inbox) == {"1": "failed", "2": "failed"}
    assert len(list(store.list_events(kind="message_failed"))) == 2
    run("verify")
    broken = False
    if then == "retry":
        send(inbox, "0")
        assert inbox.retry("a", "2")
        assert (inbox.drain(), state_of(store), set(states(inbox).values())) == (2, b"12", {"done"})
    elif then == "cancel":
        assert inbox.cancel("a", "1")
        assert states(inbox) == {"1": "cancelled", "2": "cancelled"}
    else:
        assert "Removed 0 failed" in run("prune", "--failed-older-than", "1h").out
        assert "remove 2 failed" in run("prune", "--failed-older-than", "0s", "--dry-run").out
        assert "Removed 2 failed" in run("prune", "--failed-older-than", "0s").out
        assert (states(inbox), MessagePart.objects.count()) == ({}, 0)
    run("verify")


def test_a_damaged_message_fails_by_itself(inbox, store):
    @inbox.handler("", attempts=1)
    def handle(turn):
        for each in (turn.message, *turn.take_more()):
            turn.save((turn.load() or b"") + each.data)

    send(inbox, "1", "2", "3", "4")
    damage(MessagePart, pk=MessagePart.objects.order_by("pk")[2].pk)
    assert (inbox.drain(), state_of(store)) == (3, b"124")
    (failed,) = inbox.list_messages(state="failed")
    assert "The data of message '3' does not match its checksum" in failed.error


def test_an_async_handler_has_all_of_it(inbox, store):
    async def pay(key):
        await asyncio.sleep(0)
        return "paid"

    @inbox.handler("")
    async def handle(turn):
        steps = await asyncio.gather(turn.astep("pay", pay), turn.astep("count", len))
        (more,) = await turn.atake_more()
        turn.save(repr([await turn.aload(), steps, more.data]).encode())
        await turn.acommit(b"early")

    send(inbox, "1", "2")
    assert (inbox.drain(), inbox.get("a", "2").result) == (1, b"early")
    assert state_of(store) == b"[None, ['paid', 32], b'2']"
