"""Steps: what a retry gets again, and what it does not."""

import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat, takewhile

import pytest
from django.db import transaction

from continuity import testing
from continuity.contrib import turns
from continuity.errors import InvalidRequest, StaleFencingToken, Unavailable
from continuity.inbox import Inbox, Turn, current_turn
from continuity.models import MessagePart
from continuity.store import ContinuityStore
from tests.support.concurrency import LONGEST_WAIT
from tests.support.inbox import attempt_twice, fail, in_attempts, send, state_of, states
from tests.support.proxy import answer, forward

pytestmark = [pytest.mark.by_database, pytest.mark.by_version, pytest.mark.on_lowest]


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
        ([("pay", 1), ("pay", 2)], "already a step of this turn. To make it again, pass what"),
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
def test_no_step_or_take_is_recorded_inside_a_transaction(local, call):
    local.handler("", attempts=1)(transaction.atomic(call))
    send(local, "m")
    local.drain()
    assert "cannot run inside a transaction" in local.get("a", "m").error


def test_an_async_handler_can_step_take_load_and_commit(inbox, store):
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


class Payments:
    def __init__(self):
        self.calls = []

    def __call__(self, key, *order):
        self.calls.append((key, *order))
        return [key, *order]

    def refuse(self, key, *order):
        self(key, *order)
        raise ConnectionError


@pytest.fixture
def pay():
    return Payments()


def abandoned(store):
    return [each.details for each in store.list_events(kind="step_abandoned")]


def test_other_arguments_make_another_step_and_the_first_is_reported(inbox, store, pay):
    (key_of_7, _), (key_of_8, order) = in_attempts(
        inbox, lambda turn: turn.step("refund", pay, 7), lambda turn: turn.step("refund", pay, 8)
    )
    assert (order, pay.calls) == (8, [(key_of_7, 7), (key_of_8, 8)])
    assert key_of_7 != key_of_8
    assert abandoned(store) == [{"message_id": "m", "name": "refund", "key": key_of_7}]


@pytest.mark.parametrize(
    ("first", "second", "are_equal"),
    [
        ([{"a": 1, "b": {"c": 2, "d": 3}}], [{"b": {"d": 3, "c": 2}, "a": 1}], True),
        ([{1: "a", "b": 2}], [{"b": 2, "1": "a"}], True),
        ([(5, "\ud800")], [[5.0, "\ud800"]], True),
        ([1], [True], False),
        ([1], ["1"], False),
        ([1, 2], [2, 1], False),
        ([1, 2], [[1, 2]], False),
        ([None], [], False),
        ([2**63], [2**63 + 1], False),
        ([{"a": 1}], [[["a", 1]]], False),
        ([{1: "a", "1": "b"}], [{"1": "b"}], False),
    ],
)
def test_step_arguments_are_compared_as_json(local, first, second, are_equal):
    def step(args):
        return lambda turn: turn.step("pay", lambda key, *_: key, *args)

    one, other = in_attempts(local, step(first), step(second))
    assert (one == other) is are_equal


@pytest.mark.parametrize("argument", [b"bytes", float("nan"), {1, 2}, {(1, 2): 3}])
def test_an_argument_that_is_not_json_is_refused_before_the_call(local, argument):
    def handle(turn):
        with pytest.raises(InvalidRequest, match="args of step 'pay' are not JSON"):
            turn.step("pay", pytest.fail, argument)

    in_attempts(local, handle)


def test_only_the_digest_of_the_arguments_is_stored(local):
    in_attempts(local, lambda turn: turn.step("pay", lambda key, card: 1, "4111" * 2**20))
    assert max(len(each.payload) for each in MessagePart.objects.all()) < 200


def test_the_nth_of_equal_steps_replays_the_nth_recorded_result(inbox, store, pay):
    def refund(*orders):
        return lambda turn: [turn.step("refund", pay, each)[0] for each in orders]

    (a, b, c), second = in_attempts(inbox, refund(7, 8, 7), refund(7, 7, 7, 8))
    assert second == [a, c, pay.calls[3][0], b]
    assert (len(set(pay.calls)), len(pay.calls), abandoned(store)) == (4, 4, [])


@pytest.mark.parametrize("args", [(), (7,)], ids=["no arguments", "arguments"])
def test_a_step_call_that_raises_runs_again_with_the_same_key(inbox, pay, args):
    def handle(turn):
        for _ in range(2):
            with pytest.raises(ConnectionError):
                turn.step("refund", pay.refuse, *args)
        return turn.step("refund", pay, *args)

    first, second = in_attempts(inbox, handle, lambda turn: turn.step("refund", pay, *args))
    assert (pay.calls, second) == ([tuple(first)] * 3, first)


def test_a_step_call_that_is_cancelled_runs_again_with_the_same_key(inbox, pay):
    @inbox.handler("")
    async def handle(turn):
        async def hang(key, order):
            pay(key, order)
            task.cancel()
            await asyncio.sleep(LONGEST_WAIT)

        await asyncio.wait([task := asyncio.create_task(turn.astep("refund", hang, 7))])
        await turn.astep("refund", pay, 7)

    send(inbox, "m")
    inbox.drain()
    assert (len(pay.calls), len(set(pay.calls)), states(inbox)) == (2, 1, {"m": "done"})


def test_parallel_steps_get_a_key_each_and_replay_in_any_order(inbox, pay):
    def refund(*orders):
        def call(key, order):
            all_are_running.wait(LONGEST_WAIT)
            return pay(key, order)

        def handle(turn):
            with ThreadPoolExecutor(len(orders)) as pool:
                return list(pool.map(lambda order: turn.step("refund", call, order), orders))

        return handle

    all_are_running = threading.Barrier(4)
    first, second = in_attempts(inbox, refund(7, 8, 7, 7), refund(7, 7, 7, 8))
    assert [order for _, order in first + second] == [7, 8, 7, 7, 7, 7, 7, 8]
    assert sorted(first) == sorted(second) == sorted(map(list, pay.calls))
    assert len({key for key, _ in first}) == 4


def test_what_a_recorded_call_did_to_the_turn_counts_in_the_retry(inbox, store, pay):
    def call(key):
        turn = current_turn()
        turn.cancel_message("b", "old")
        sent = turn.send("b", b"\xff receipt", delay=60)
        return [sent, turn.step("refund", pay, 7), [each.message_id for each in turn.take_more()]]

    def handle(turn):
        return turn.step("tool", call), turn.step("refund", pay, 7)

    send(inbox, "old", identity="b")
    first, second = in_attempts(inbox, handle, handle, more=["taken"])
    (sent, inner, taken), outer = first
    assert (second, taken, pay.calls) == (first, ["taken"], [tuple(inner), tuple(outer)])
    assert inner != outer
    assert states(inbox, "b") == {"old": "cancelled", sent: "waiting"}
    receipt = inbox.get("b", sent)
    assert (receipt.data, (receipt.due_at - receipt.sent_at).seconds) == (b"\xff receipt", 60)
    assert (states(inbox), abandoned(store)) == ({"m": "done", "taken": "done"}, [])


def test_what_a_step_call_did_to_the_turn_is_undone_when_it_raises(inbox, pay):
    def call(key):
        current_turn().send("b", b"receipt")
        current_turn().step("refund", pay)
        if next(fails):
            raise ConnectionError

    def handle(turn):
        with pytest.raises(ConnectionError):
            turn.step("tool", call)
        turn.step("tool", call)

    fails = iter([True, False])
    in_attempts(inbox, handle)
    assert (len(states(inbox, "b")), len(pay.calls)) == (1, 1)


@pytest.mark.parametrize("change", [Turn.save, Turn.commit])
def test_a_step_call_cannot_save_or_commit_because_a_retry_would_skip_it(local, change):
    def handle(turn):
        with pytest.raises(InvalidRequest, match="Call it in the handler"):
            turn.step("save", lambda key: change(turn, b"state"))

    in_attempts(local, handle)


def test_a_step_left_by_an_attempt_that_did_not_count_is_reported(inbox, store):
    @inbox.handler("", attempts=1)
    def handle(turn):
        if not keys:
            turn.step("pay", keys.append)
            fail(turn)

    keys = []
    send(inbox, "m")
    inbox.drain()
    assert abandoned(store) == []
    inbox.retry("a", "m")
    inbox.drain()
    assert abandoned(store) == [{"message_id": "m", "name": "pay", "key": keys[0]}]


def test_a_retry_asks_the_model_again_after_a_rejected_or_oversized_reply(inbox, store):
    @inbox.handler("")
    async def handle(turn):
        for conversation, reply in {"kept": "a", "rejected": "b", "large": "c" * 2**20}.items():
            if not (step := await turns.begin_model_call(turn, [conversation])).is_recorded:
                asked.append(conversation)
                await turns.record_reply(step, reply)
            if conversation == "rejected":
                await step.aforget()
        assert turn.message.attempts == 2

    asked = []
    send(inbox, "m")
    attempt_twice(inbox)
    assert asked == ["kept", "rejected", "large", "rejected", "large"]
    assert (states(inbox), abandoned(store)) == ({"m": "done"}, [])


def test_each_of_nested_turns_is_current_in_its_own_handler(local):
    @local.handler("")
    def handle(turn):
        if turn.identity == "a":
            turn.step("drain", lambda key: local.drain("b"))
        turn.save(current_turn().identity.encode())
        return turn.load()

    for identity in "ab":
        send(local, "m", identity=identity)
    local.drain("a")
    assert [local.get(each, "m").result for each in "ab"] == [b"a", b"b"]
    with pytest.raises(RuntimeError, match="No turn is running"):
        current_turn()


def test_an_attempt_cannot_commit_after_an_outage_has_cut_a_step_short(connect, proxy, pay):
    def tool(key):
        try:
            return current_turn().step("refund", pay, 7)
        except Unavailable:
            return "The refund failed."

    def refuse_the_refund(proxy, request):
        return (answer(503) if b"refund\n" in request.body else forward)(proxy, request)

    inbox = Inbox(connect(proxy.port, retries=0))
    inbox.handler("", ttl=2)(lambda turn: json.dumps(turn.step("tool", tool)).encode())
    proxy.on("record-step", takewhile(lambda _: is_down, repeat(refuse_the_refund)))
    is_down = True
    send(inbox, "m")
    inbox.drain()
    assert "An outage has ended this attempt" in inbox.get("a", "m").error
    is_down = False
    testing.make_due("a")
    inbox.drain()
    assert pay.calls == [tuple(json.loads(inbox.get("a", "m").result))] * 2


@pytest.mark.django_db
def test_a_step_in_another_thread_of_a_test_case_names_the_remedy():
    inbox = Inbox(ContinuityStore())
    inbox.handler("")(lambda turn: asyncio.run(turn.astep("pay", pytest.fail)))
    send(inbox, "m")
    inbox.drain()
    assert "Use django_db(transaction=True)" in inbox.get("a", "m").error


def test_a_step_in_a_thread_is_recorded_although_the_handler_raises_meanwhile(local, monkeypatch):
    def pay(key):
        calls.append(key)
        time.sleep(0.2)

    @local.handler("")
    async def handle(turn):
        paying = asyncio.create_task(asyncio.to_thread(turn.step, "pay", pay))
        while not calls:
            await asyncio.sleep(0.01)
        if turn.message.attempts == 1:
            raise ValueError("a sibling has failed")
        await paying

    calls = []
    monkeypatch.setattr("continuity.inbox.sync_steps.GRACE", 60)
    send(local, "m")
    attempt_twice(local)
    assert (len(calls), local.get("a", "m").state) == (1, "done")
