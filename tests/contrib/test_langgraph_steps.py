"""Steps, sends and takes in nodes and tools, which a retry skips once they have finished."""

from functools import partial
from uuid import uuid4

import pytest
from langchain_core.callbacks import BaseCallbackHandler, CallbackManager
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, RetryPolicy, Send, interrupt

from continuity import testing
from continuity.inbox import current_turn
from tests.contrib.graph_turns import Flaky, Ledger, in_one_setup, in_two_setups
from tests.contrib.graphs import IDENTITY, Log, chain, log_of, on, says
from tests.support.appointments import assert_kept_once, keep_appointments, prepare_appointments

AT_ONCE = RetryPolicy(initial_interval=0, jitter=False, retry_on=Flaky)


def then_fails_once(chat):
    def script(turn):
        yield {"log": []}
        chat.fail_once("after the run")

    return script


def paying(ledger, then=lambda: None, order=7):
    def pay(state):
        receipt = current_turn().step("pay", ledger.pay, order)
        current_turn().send("outside", receipt.encode())
        then()
        return {"log": [receipt]}

    return pay


def abandoned(chat):
    return list(chat.backend.list_events(kind="step_abandoned"))


def listed_steps(chat):
    attempts = chat.inbox.list_attempts(IDENTITY, "a")
    return [[(step.name, step.reused) for step in each.steps] for each in attempts]


def test_equal_steps_in_different_tasks_each_pay_once(chat):
    def branch(number):
        current_turn().cancel_message("timers", "idle")
        return pay(None) | paying(ledger, lambda: number % 2 and chat.fail_once(number))(None)

    pay = paying(ledger := Ledger())
    builder = StateGraph(Log).add_node(branch).add_node("last", pay).add_edge("branch", "last")
    builder.add_conditional_edges(START, lambda _: [Send("branch", n) for n in range(3)])
    chat.handle(builder.compile(chat.saver), then_fails_once(chat))
    chat.inbox.send("timers", b"", message_id="idle")
    assert chat.finish("a") == ["done"]
    assert (ledger.orders, ledger.calls, chat.sent()) == ([7] * 7, 7, ["paid 7"] * 7)
    assert (chat.sent("timers"), abandoned(chat)) == ([], [])


@in_two_setups
@pytest.mark.parametrize(
    "shape", ["node", "subgraph", "unstored", "in a step", "unstored in a step"]
)
@pytest.mark.parametrize("policy", [None, AT_ONCE], ids=["attempts", "retry policy"])
@pytest.mark.filterwarnings("ignore:`durability` has no effect")
def test_a_node_that_runs_again_pays_and_sends_once(chat, shape, policy):
    def node(state):
        # LangGraph crashes if a graph without a checkpointer inherits durability="sync".
        durability = "exit" if "unstored" in shape else None
        call = pay if shape == "node" else partial(inner.invoke, durability=durability)
        if shape.endswith("in a step"):
            result = current_turn().step("call", lambda key: call(state))
        else:
            result = call(state)
        chat.fail_once("outer")
        return result

    pay = paying(ledger := Ledger(), lambda: chat.fail_once("inner"))
    inner = chain(False if "unstored" in shape else None, first=paying(ledger, order=8), pay=pay)
    builder = StateGraph(Log).add_node(node, retry_policy=policy).add_edge(START, "node")
    chat.handle(builder.compile(chat.saver), then_fails_once(chat))
    assert chat.finish("a") == ["done"]
    orders = [7] if shape == "node" else [7, 8]
    assert (ledger.orders, sorted(chat.sent())) == (orders, [f"paid {each}" for each in orders])
    assert abandoned(chat) == []


@in_one_setup
def test_a_subgraph_after_a_recorded_step_does_not_get_the_result_of_that_steps_subgraph(chat):
    def ask(key, line):
        return inner.invoke({"log": [line]})["log"]

    def node(state):
        first = current_turn().step("ask", ask, "a")
        chat.fail_once()
        return {"log": first + current_turn().step("ask", ask, "b")}

    inner = chain(None, reply=says("re"))
    chat.handle(graph := chain(chat.saver, node=node), then_fails_once(chat))
    chat.finish("a")
    assert log_of(graph) == ["a", "re", "b", "re"]


@in_one_setup
@pytest.mark.parametrize("policy", [None, AT_ONCE], ids=["attempts", "retry policy"])
def test_the_tasks_of_an_entrypoint_each_pay_once(chat, policy):
    pay = task(paying(ledger := Ledger()))

    @entrypoint(checkpointer=chat.saver, retry_policy=policy)
    def workflow(given):
        receipts = [each.result() for each in (pay(1), pay(1))]
        chat.fail_once()
        return receipts

    chat.handle(workflow, then_fails_once(chat))
    assert chat.finish("a") == ["done"]
    assert (ledger.orders, chat.sent(), abandoned(chat)) == ([7, 7], ["paid 7"] * 2, [])


@in_two_setups
def test_a_step_that_a_failed_node_abandoned_is_reported(chat):
    def node(state):
        return paying(ledger, chat.fail_once, current_turn().message.attempts)(state)

    ledger = Ledger()
    chat.handle(chain(chat.saver, node=node), then_fails_once(chat))
    chat.finish("a")
    assert (ledger.orders, chat.sent(), len(abandoned(chat))) == ([1, 2], ["paid 2"], 1)


@in_two_setups
def test_a_step_before_an_interrupt_happens_once_in_a_turn_that_resumes_it(chat):
    def script(turn):
        yield {"log": []}
        yield Command(resume="yes")
        chat.fail_once()

    ledger = Ledger()
    chat.handle(chain(chat.saver, pay=paying(ledger, lambda: interrupt("?"))), script)
    chat.finish("a")
    assert (ledger.calls, chat.sent(), abandoned(chat)) == (1, ["paid 7"], [])


@in_one_setup
@pytest.mark.parametrize("ending", ["jumps to its parent", "has an error handler"])
def test_a_task_that_ends_by_raising_keeps_its_sends(chat, ending):
    def leave(state):
        paying(ledger)(state)
        if ending == "has an error handler":
            raise ValueError
        return Command(graph=Command.PARENT, update={"log": ["left"]})

    ledger, builder = Ledger(), StateGraph(Log).add_edge(START, "node")
    if ending == "has an error handler":
        builder.add_node("node", leave, error_handler=lambda state: {"log": ["left"]})
    else:
        builder.add_node("node", chain(None, leave=leave))
    chat.handle(graph := builder.compile(chat.saver), then_fails_once(chat))
    assert chat.finish("a") == ["done"]
    assert (log_of(graph), chat.sent(), abandoned(chat)) == (["left"], ["paid 7"], [])


@in_two_setups
@pytest.mark.parametrize(("fails", "kept"), [("after", "first"), ("inside", "second")])
def test_a_node_keeps_the_appointments_of_the_attempt_that_finished_it(chat, fails, kept):
    def keep(state):
        keep_appointments(current_turn(), answers.pop(0))
        if fails == "inside":
            chat.fail_once()

    answers = ["first", "second", "third"]
    prepare_appointments(chat.inbox)
    chat.handle(chain(chat.saver, keep=keep), then_fails_once(chat))
    assert chat.finish("a") == ["done"]
    assert_kept_once(chat.inbox, IDENTITY, kept)


@in_one_setup
def test_replies_and_ticks_without_data_each_get_a_run_of_their_own(chat):
    def script(turn):
        if turn.message.message_id == "a":
            for name in "xy":
                turn.send("b", b"", name=name, reply=True)
                turn.cancel_message("b", name=name)
            turn.schedule(IDENTITY, "digest", b"", cron="@yearly")
        yield {"log": [turn.message.data.decode()]}
        chat.fail_once(turn.message.message_id)

    chat.handle(graph := chain(chat.saver, reply=says("re")), script)
    chat.finish("a")
    for _ in range(2):
        testing.advance(366 * 86_400)
        chat.finish()
    assert log_of(graph) == ["a", "re"] + ["", "re"] * 4


@in_two_setups
def test_messages_that_a_finished_node_took_end_with_the_turn(chat):
    def take(state):
        return {"log": [each.message_id for each in current_turn().take_more()]}

    def script(turn):
        yield {"log": [turn.message.message_id]}
        chat.fail_once()

    chat.handle(graph := chain(chat.saver, take=take), script)
    assert chat.finish("a", "b") == ["done"] * 2
    assert log_of(graph) == ["a", "b"]


@in_one_setup
def test_a_failed_message_retried_after_others_keeps_its_steps_keys(chat):
    def script(turn):
        yield {"log": []}

    ledger = Ledger()
    chat.handle(chain(chat.saver, pay=paying(ledger, chat.fail_once)), script, attempts=1)
    assert chat.finish("a", "b") == ["failed", "done"]
    assert chat.inbox.retry(IDENTITY, "a")
    chat.finish()
    assert (ledger.orders, chat.sent()) == ([7, 7], ["paid 7"] * 2)


@in_one_setup
def test_graphs_on_other_threads_are_part_of_the_node_that_calls_them(chat):
    def node(state):
        for _ in range(2):
            inner.invoke(state, on(uuid4().hex))
        chat.fail_once()

    inner = chain(InMemorySaver(), pay=paying(ledger := Ledger()))
    chat.handle(chain(chat.saver, node=node), then_fails_once(chat))
    chat.finish("a")
    assert (ledger.orders, chat.sent(), abandoned(chat)) == ([7, 7], ["paid 7"] * 2, [])


@in_one_setup
def test_the_callers_own_callbacks_still_see_the_run(chat):
    class Names(BaseCallbackHandler):
        def on_chain_start(self, *_, name=None, **details):
            names.append(name)

    names, ledger = [], Ledger()
    graph = chain(chat.saver, pay=paying(ledger))
    for callbacks in ([Names()], CallbackManager([each := Names()], [each])):
        chat.handle(graph, then_fails_once(chat), config={"callbacks": callbacks})
        chat.finish(str(len(names)))
    assert (names.count("pay"), chat.sent()) == (2, ["paid 7"] * 2)


@in_one_setup
def test_a_retry_policy_does_not_repeat_the_step_of_a_task_that_the_attempt_skipped(chat):
    pay, errors = task(paying(ledger := Ledger())), [ValueError, Flaky]

    @entrypoint(checkpointer=chat.saver, retry_policy=AT_ONCE)
    def workflow(given):
        pay(1).result()
        task(says())(1).result()
        if errors:
            raise errors.pop(0)("Flaky")

    chat.handle(workflow, then_fails_once(chat))
    assert chat.finish("a") == ["done"]
    assert (ledger.orders, chat.sent(), abandoned(chat)) == ([7], ["paid 7"], [])
    assert listed_steps(chat) == [[("pay", is_retry)] for is_retry in (False, True, True)]


def test_an_attempt_lists_the_steps_of_a_finished_task_and_of_one_that_runs_again(chat):
    def ship(state):
        current_turn().step("ship", str)
        chat.fail_once("ship")
        return {"log": []}

    builder = StateGraph(Log).add_sequence([("pay", paying(Ledger())), ship]).add_edge(START, "pay")
    chat.handle(builder.compile(chat.saver), then_fails_once(chat))
    assert chat.finish("a") == ["done"]
    assert listed_steps(chat) == [
        [("pay", is_retry), ("ship", is_retry)] for is_retry in (False, True, True)
    ]
