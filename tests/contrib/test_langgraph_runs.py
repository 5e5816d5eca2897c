"""Each run in a turn applies its own input once, whatever the attempt before it did."""

import asyncio
import os
import random
from itertools import islice
from uuid import uuid4

import pytest
from langchain_core.messages import HumanMessage
from langgraph.graph import MessagesState
from langgraph.types import Command, interrupt

from continuity.contrib.langgraph import arun_turn, late_answers, run_turn
from continuity.contrib.langgraph.models import Part, Write
from continuity.contrib.langgraph.operations import ReviseRuns
from continuity.contrib.langgraph.runs.inputs import digest_of
from continuity.inbox import current_turn
from continuity.protocol.calls import backend_of
from tests.contrib.graph_turns import TAKE, Flaky, Ledger, in_one_setup, in_two_setups
from tests.contrib.graphs import IDENTITY, DeltaLog, Log, chain, log_of, long_line, on
from tests.support.inbox import send


def replying(chat, ran, state=Log):
    def reply(state):
        ran.append(line := state["log"][-1])
        current_turn().send("outside", line.encode())
        return {"log": [f"re {line}"]}

    return chain(chat.saver, state, reply=reply)


def replies(*lines):
    return [each for line in lines for each in (line, f"re {line}")]


def line_of(*messages):
    return {"log": [" ".join(each.message_id for each in messages)]}


def fail_unless_last(turn, attempts=2):
    if turn.message.message_id == "a" and turn.message.attempts < attempts:
        raise Flaky


def test_a_taken_message_gets_a_run_and_a_retry_gets_each_runs_own_result(chat):
    def script(turn):
        results.append((yield line_of(turn.message))["log"])
        for each in (yield TAKE):
            results.append((yield line_of(each))["log"])
        fail_unless_last(turn)

    ran, results = [], []
    chat.handle(graph := replying(chat, ran), script)
    assert chat.finish("a", "b", "c") == ["done"] * 3
    assert results == [replies(*"a"), replies(*"ab"), replies(*"abc")] * 2
    assert (log_of(graph), ran, chat.sent()) == (replies(*"abc"), [*"abc"], [*"abc"])


@in_one_setup
@pytest.mark.parametrize("state", [Log, DeltaLog])
@pytest.mark.parametrize(
    "attempts",
    [["aa", "aa"], ["a", "ab"], ["ab", "ac"], ["ab", "b"], ["abc", "x", "abc"], ["ab", "a", "ac"]],
    ids=" ".join,
)
def test_the_thread_has_the_runs_of_the_attempt_that_commits(chat, state, attempts):
    def script(turn):
        for line in attempts[turn.message.attempts - 1] if turn.message.message_id == "a" else "0":
            yield {"log": [line]}
        fail_unless_last(turn, len(attempts))

    chat.handle(graph := replying(chat, [], state), script)
    assert chat.finish("before", "a") == ["done"] * 2
    assert (log_of(graph), chat.sent()) == (replies("0", *attempts[-1]), ["0", *attempts[-1]])


@in_two_setups
@pytest.mark.parametrize("is_joined", [False, True])
@pytest.mark.parametrize("takes_first", [False, True])
def test_a_taken_message_that_is_put_back_is_applied_once_in_its_own_turn(
    chat, is_joined, takes_first
):
    def script(turn):
        takes = turn.message.message_id == "a" and turn.message.attempts == 1
        taken = (yield TAKE) if takes and takes_first else []
        yield line_of(turn.message)
        taken += (yield TAKE) if takes and not takes_first else []
        for some in [taken] if taken and is_joined else [[each] for each in taken]:
            yield line_of(*some)
        fail_unless_last(turn)

    chat.handle(graph := replying(chat, ran := []), script)
    assert chat.finish("a", "b", "c") == ["done"] * 3
    assert (log_of(graph), chat.sent()) == (replies(*"abc"), [*"abc"])
    assert ran == (["a", "b c", "b", "c"] if is_joined else [*"abc"])


@in_two_setups
@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("again", ["yes", "no", "goes back"])
def test_a_question_asked_and_answered_in_one_turn_gets_the_retrys_answer(chat, is_nested, again):
    def ask(state):
        answer = interrupt("first?")
        if answer == "yes":
            current_turn().step("pay", ledger.pay, 7)
        return {"log": [answer]}

    def script(turn):
        answer = "yes" if turn.message.attempts == 1 else again
        if turn.message.message_id == "a":
            paused.append((yield {"log": []}))
            if answer == "goes back":
                return
            yield TAKE
        result = yield Command(resume=answer)
        fail_unless_last(turn)
        ends.append((result["log"], result["__interrupt__"][0].value, late_answers(turn)))

    ledger, paused, ends = Ledger(), [], []
    first = chain(None, ask=ask) if is_nested else ask
    chat.handle(chain(chat.saver, ask=first, more=lambda _: interrupt("second?")), script)
    assert chat.finish("a", "b") == ["done"] * 2
    assert paused[0] == paused[1]
    assert ends == [(["no" if again == "no" else "yes"], "second?", {})]
    assert ledger.orders == [7]
    abandoned = list(chat.backend.list_events(kind="step_abandoned"))
    assert len(abandoned) == (again != "yes")


@in_two_setups
def test_an_input_that_differs_in_each_attempt_is_applied_once_and_pays_once(chat):
    def script(turn):
        yield {"log": [f"at {turn.message.attempts}"]}
        fail_unless_last(turn, 3)

    ledger = Ledger()
    inner = chain(True, pay=lambda _: {"log": [current_turn().step("pay", ledger.pay, 7)]})
    graph = chain(chat.saver, call=lambda state: {"log": inner.invoke({"log": []})["log"]})
    chat.handle(graph, script)
    assert chat.finish("a") == ["done"]
    assert (log_of(graph), ledger.calls) == (["at 3", "paid 7"], 1)


@in_one_setup
def test_generated_message_ids_do_not_count_as_a_different_input(chat):
    def script(turn):
        yield {"messages": [HumanMessage("hi", id=str(uuid4()))]}
        fail_unless_last(turn)

    ran = []
    chat.handle(chain(chat.saver, MessagesState, reply=ran.append), script)
    assert chat.finish("a") == ["done"]
    assert len(ran) == 1


def test_inputs_are_compared_by_their_content():
    same = [{"a": {1, 2}, "b": [b"x", object()]}, {"b": (b"x", object()), "a": {2, 1}}]
    others = [None, "1", 1, [1], {"1": 1}, {1: 1}, b"1", b"2", uuid4(), uuid4(), HumanMessage("1")]
    others += [HumanMessage("2"), Command(resume=True), Command(resume=False)]
    assert len({digest_of(each) for each in (*same, *others)}) == 1 + len(others)


@in_one_setup
def test_a_run_that_raised_may_be_made_again_in_the_attempt(chat):
    def script(turn):
        with pytest.raises(Flaky):
            yield {"log": ["a"]}
        yield {"log": ["a"]}

    graph = chain(
        chat.saver, send=replying(chat, []).builder.compile(), end=lambda _: chat.fail_once()
    )
    chat.handle(graph, script, attempts=1)
    assert chat.finish("a") == ["done"]
    assert (log_of(graph).count("re a"), chat.sent()) == (1, ["a"])


@in_one_setup
@pytest.mark.parametrize("again", ["a", "b"])
@pytest.mark.parametrize("between", ["run", "update", "prune"])
def test_other_writers_changes_between_two_attempts_are_never_undone(chat, between, again):
    def script(turn):
        line = turn.message.message_id if turn.message.attempts == 1 else again
        results.append((yield {"log": [line]})["log"])
        fail_unless_last(turn)

    results = []
    graph = chain(chat.saver, reply=lambda state: {"log": [f"re {state['log'][-1]}"]})
    chat.handle(graph, script)
    chat.attempt("0", "a")
    with chat.saver.hold("t"):
        if between == "run":
            graph.invoke({"log": ["x"]}, on())
        elif between == "update":
            graph.update_state(on(), {"log": replies("x")})
        else:
            chat.saver.prune(["t"])
    chat.finish()
    assert log_of(graph) == replies("0", "a", *"x" * (between != "prune"), *again.strip("a"))
    assert results[-1][-1] == f"re {again}"


@in_one_setup
def test_a_run_inside_a_recorded_step_is_neither_repeated_nor_undone(chat):
    def handle(turn):
        for line in "aa":
            turn.step("run", lambda key, line: run_turn(graph, turn, {"log": [line]}), line)
            chat.fail_once()
        run_turn(graph, turn, {"log": ["b"]})
        chat.fail_once("end")

    graph = replying(chat, ran := [])
    chat.inbox.handler(IDENTITY)(handle)
    assert chat.finish("a") == ["done"]
    assert (log_of(graph), ran, chat.sent()) == (replies(*"aab"), [*"aab"], [*"aab"])


@in_two_setups
def test_a_subgraph_with_memory_gets_the_input_of_a_retried_node(chat):
    def call(state):
        chat.fail_once(line := state["log"][-1])
        return {"log": inner.invoke({"log": [line]})["log"][-1:]}

    def script(turn):
        yield line_of(turn.message)

    inner = replying(chat, []).builder.compile(True)
    chat.handle(graph := chain(chat.saver, call=call), script)
    chat.finish("a", "b")
    assert log_of(graph) == replies(*"ab")


@in_one_setup
def test_two_runs_at_once_are_refused(chat):
    async def handle(turn):
        runs = (arun_turn(graph, turn, {"log": [line]}) for line in "ab")
        _, refusal = await asyncio.gather(*runs, return_exceptions=True)
        return str(refusal).encode()

    graph = replying(chat, [])
    chat.inbox.handler(IDENTITY)(handle)
    chat.finish("a")
    assert b"Make one at a time" in chat.inbox.get(IDENTITY, "a").result
    assert log_of(graph) == replies("a")


@in_one_setup
def test_a_thread_keeps_only_its_latest_turns_log(chat):
    def script(turn):
        yield {"log": []}

    def send(state):
        current_turn().send("outside", (long_line(0) * 2).encode())

    chat.handle(chain(chat.saver, send=send), script)
    kept = []
    for name in "ab":
        chat.finish(name)
        kept.append(
            (Write.objects.filter(checkpoint_id="continuity: runs").count(), Part.objects.count())
        )
    assert kept[0] == kept[1]
    assert min(kept[0]) > 0


@in_one_setup
def test_another_input_does_not_undo_the_run_of_a_later_recorded_step(chat):
    def handle(turn):
        run_turn(graph, turn, {"log": [str(turn.message.attempts)]})
        turn.step("run", lambda key: run_turn(graph, turn, {"log": ["b"]}))
        chat.fail_once()

    graph = replying(chat, [])
    chat.inbox.handler(IDENTITY)(handle)
    assert chat.finish("a") == ["done"]
    assert log_of(graph) == replies(*"1b2")


@in_one_setup
def test_a_late_copy_of_a_request_does_not_bring_an_old_log_back(chat, monkeypatch):
    def run(self, operation):
        if not isinstance(operation, ReviseRuns):
            return real_run(self, operation)
        revisions.append(operation)
        for each in reversed(revisions):
            real_run(self, each)
        return real_run(self, operation)

    def script(turn):
        yield {"log": ["a"]}
        yield {"log": ["b"]}
        fail_unless_last(turn)

    kind, revisions = type(backend_of(chat.backend)), []
    real_run = kind.run
    monkeypatch.setattr(kind, "run", run)
    chat.handle(graph := replying(chat, ran := []), script)
    chat.finish("a")
    assert (log_of(graph), ran, len(revisions)) == (replies(*"ab"), [*"ab"], 2)


@in_two_setups
@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "1"))))
def test_each_message_is_applied_once_though_every_attempt_makes_different_runs(chat, seed):
    def maybe_fail(rate):
        if chance.random() < rate:
            raise Flaky

    def script(turn):
        unseen = [turn.message]
        while unseen:
            while chance.random() < 0.5:
                unseen += yield TAKE
                # So that the next call finds another message.
                send(chat.inbox, *islice(unsent, 1), identity=IDENTITY)
            size = chance.choice([1, 1, 2])
            yield line_of(*unseen[:size])
            unseen = unseen[size:]
            maybe_fail(0.2)
        maybe_fail(0.4)

    chance, names = random.Random(seed), [f"m{number}" for number in range(12)]
    unsent, reply = iter(names), replying(chat, []).builder.nodes["reply"].runnable
    graph = chain(chat.saver, reply=reply, end=lambda _: maybe_fail(0.15))
    chat.handle(graph, script, attempts=1000)
    for name in unsent:
        chat.finish(name)
    asked = log_of(graph)[::2]
    assert (" ".join(asked).split(), chat.sent()) == (names, asked)
    assert log_of(graph) == replies(*asked)
