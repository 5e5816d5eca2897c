"""In a turn, an answer reaches only the question that it names, and only once."""

import json
from contextlib import suppress

import pytest
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, RetryPolicy, interrupt
from pydantic import BaseModel

from continuity.contrib.langgraph import late_answers, run_turn
from continuity.contrib.turns import unique_message_id
from tests.contrib.graph_turns import Flaky, in_one_setup, in_two_setups
from tests.contrib.graphs import IDENTITY, Log, chain, log_of, on, says
from tests.contrib.pages import examples_in

AT_ONCE = RetryPolicy(initial_interval=0, jitter=False, retry_on=Flaky)


class Desk:
    """Sends each input as a message, and keeps the run's result and its late answers."""

    def __init__(self, chat, graph, attempts=12, **options):
        def script(turn):
            self.result = yield self.inputs[turn.message.message_id]
            self.late = late_answers(turn)

        self.chat, self.inputs = chat, {}
        chat.handle(graph, script, attempts, **options)

    def add(self, given):
        self.inputs[name := str(len(self.inputs))] = given
        return name

    def give(self, given):
        (state,) = self.chat.finish(self.add(given))
        return state

    def answer(self, resume):
        return self.give(Command(resume=resume))

    @property
    def waiting(self):
        return {each.value: each.id for each in self.result.get("__interrupt__", ())}


def refunds(chat, paid):
    def refund(state):
        if interrupt(state["log"][-1]):
            paid.append(state["log"][-1])

    return chain(chat.saver, refund=refund)


def asks_twice(between):
    def ask(state):
        first = interrupt("first?")
        between(first)
        return {"log": [first, interrupt("second?")]}

    return ask


def test_an_answer_to_an_outdated_question_pays_nothing_and_is_reported_as_late(chat):
    desk = Desk(chat, refunds(chat, paid := []))
    desk.give({"log": ["$5"]})
    old = desk.waiting["$5"]
    desk.give({"log": ["$9,999"]})
    waiting = desk.waiting
    assert desk.answer({old: False}) == "done"
    assert (paid, desk.waiting, desk.late) == ([], waiting, {old: False})
    desk.answer({old: False, waiting["$9,999"]: True})
    assert (paid, desk.waiting, desk.late) == (["$9,999"], {}, {old: False})
    desk.answer(True)
    assert (paid, desk.late) == (["$9,999"], {None: True})


@in_one_setup
def test_a_dict_maps_ids_to_answers_only_if_all_its_keys_look_like_ids(chat):
    desk = Desk(chat, chain(chat.saver, ask=lambda _: {"log": [interrupt("?")]}))
    desk.give({"log": []})
    desk.answer({})
    assert (list(desk.waiting), desk.late) == (["?"], {None: {}})
    desk.answer({"approved": False})
    assert (desk.result, desk.late) == ({"log": [{"approved": False}]}, {})


@in_two_setups
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_failure_between_two_questions_leaves_the_second_waiting(chat, is_nested):
    ask = asks_twice(chat.fail_once)
    desk = Desk(chat, chain(chat.saver, ask=chain(None, ask=ask) if is_nested else ask))
    desk.give({"log": []})
    first = desk.waiting["first?"]
    desk.answer("yes")
    assert (list(desk.waiting), desk.late, chat.failed) == (["second?"], {}, {("yes",)})
    desk.answer({first: "yes"})
    assert (list(desk.waiting), desk.late) == (["second?"], {first: "yes"})
    desk.answer("no")
    assert desk.result == {"log": ["yes", "no"]}


@in_one_setup
def test_an_entrypoints_task_that_fails_between_two_questions_still_asks_the_second(chat):
    ask = task(asks_twice(chat.fail_once))

    @entrypoint(checkpointer=chat.saver)
    def workflow(given):
        return ask(given).result()

    desk = Desk(chat, workflow)
    desk.give("go")
    desk.answer("yes")
    assert list(desk.waiting) == ["second?"]
    asked = desk.result
    desk.answer({"0" * 32: "late"})
    assert desk.result == asked
    desk.answer("no")
    assert desk.result == {"log": ["yes", "no"]}


@in_one_setup
@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("ending", ["failed", "cancelled", "outside a turn"])
def test_the_answer_given_to_a_run_that_failed_is_not_kept(chat, is_nested, ending):
    def check(answer):
        if answer == "yes":
            raise Flaky

    ask = asks_twice(check)
    graph = chain(chat.saver, ask=chain(None, ask=ask) if is_nested else ask)
    desk = Desk(chat, graph, attempts=1 if ending == "failed" else 12)
    desk.give({"log": []})
    if ending == "outside a turn":
        with chat.saver.hold("t"), suppress(Flaky):
            graph.invoke(Command(resume="yes"), on())
    else:
        chat.attempt(name := desk.add(Command(resume="yes")))
        if ending == "cancelled":
            chat.inbox.cancel(IDENTITY, name)
        assert chat.inbox.get(IDENTITY, name).state == ending
    desk.answer({desk.waiting["first?"]: "no"})
    assert (list(desk.waiting), desk.late) == (["second?"], {})
    desk.answer("end")
    assert desk.result == {"log": ["no", "end"]}


@in_two_setups
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_failed_messages_tasks_are_run_by_its_retry_but_not_by_a_late_answer(chat, is_nested):
    def pay(state):
        chat.fail_once()
        return {"log": ["paid"]}

    nodes = {"ask": lambda _: {"log": [interrupt("?")]}, "pay": pay}
    inner = chain(None, **nodes)
    graph = chain(
        chat.saver, **({"call": lambda state: inner.invoke(state)} if is_nested else nodes)
    )
    desk = Desk(chat, graph, attempts=1)
    desk.give({"log": []})
    question = desk.waiting["?"]
    assert desk.answer({question: "yes"}) == "failed"
    for resume, late in (({question: "no"}, {question: "no"}), ("no", {None: "no"})):
        desk.answer(resume)
        assert (desk.late, desk.waiting, "paid" in log_of(graph)) == (late, {}, False)
    assert chat.inbox.retry(IDENTITY, "1")
    chat.finish()
    assert (desk.result, desk.late) == ({"log": ["yes", "paid"]}, {})


@in_one_setup
def test_a_failed_answer_that_is_retried_later_does_not_answer_a_newer_question(chat):
    def refund(state):
        if interrupt(state["log"][-1]):
            chat.fail_once()
        return {"log": ["decided"]}

    desk = Desk(chat, chain(chat.saver, refund=refund), attempts=1)
    desk.give({"log": ["$5"]})
    assert desk.answer(True) == "failed"
    desk.give({"log": ["$9,999"]})
    assert chat.inbox.retry(IDENTITY, "1")
    chat.finish()
    assert (desk.result["log"], list(desk.waiting)) == (["$5", "$9,999"], ["$9,999"])
    assert desk.late == {None: True}


@in_one_setup
def test_a_retry_policy_does_not_give_an_answer_twice(chat):
    builder = StateGraph(Log).add_node("ask", asks_twice(chat.fail_once), retry_policy=AT_ONCE)
    desk = Desk(chat, builder.add_edge(START, "ask").compile(chat.saver), attempts=1)
    desk.give({"log": []})
    assert desk.answer("yes") == "done"
    assert list(desk.waiting) == ["second?"]


@in_one_setup
def test_an_answer_without_an_id_is_refused_while_two_questions_wait(chat):
    builder = StateGraph(Log)
    for name in "ab":
        builder.add_node(name, lambda _: interrupt("?")).add_edge(START, name)
    desk = Desk(chat, builder.compile(chat.saver), attempts=1)
    desk.give({"log": []})
    assert desk.answer("yes") == "failed"
    assert "several interrupts wait" in chat.inbox.get(IDENTITY, "1").error


class Shown(BaseModel):
    log: list


@in_one_setup
@pytest.mark.parametrize("options", [{}, {"version": "v2"}, {"output_keys": "log"}], ids=str)
def test_a_late_answer_returns_the_result_of_the_paused_run(chat, options):
    class Hidden(Shown):
        secret: str = ""

    builder = StateGraph(Hidden, output_schema=Shown).add_node("ask", lambda _: interrupt("?"))
    desk = Desk(chat, builder.add_edge(START, "ask").compile(chat.saver), **options)
    desk.give({"log": ["a"], "secret": "s"})
    paused = desk.result
    desk.answer({"0" * 32: True})
    assert desk.result == paused
    assert desk.result is not paused


@in_one_setup
def test_the_manuals_handler_tells_the_sender_what_was_late(chat):
    graph = refunds(chat, paid := [])
    example = next(each for each in examples_in("langgraph.md") if "late_answers" in each)
    exec(example, page := {"graph": graph, "run_turn": run_turn})
    old, new = (graph.invoke({"log": [each]}, on())["__interrupt__"][0].id for each in "59")
    chat.inbox.handler(IDENTITY)(page["approvals"])
    chat.inbox.send(IDENTITY, json.dumps({old: False}).encode(), message_id="no")
    chat.finish()
    told = json.loads(chat.inbox.get(IDENTITY, "no").result)
    assert (told, paid) == ({"too_late": {old: False}, "waiting": {new: "9"}}, [])


@in_one_setup
@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("failure", ["between the questions", "after the run"])
@pytest.mark.parametrize("asks_in_the_turn", [False, True])
def test_an_answer_that_0_2_0_left_between_attempts_is_given_once(
    chat, is_nested, failure, asks_in_the_turn
):
    def as_in_0_2_0(turn):
        config = {**on(), "metadata": {"continuity_message": unique_message_id(turn.message)}}
        if asks_in_the_turn:
            graph.invoke({"log": ["hi"]}, config, durability="sync")
        ids = [each.id for each in graph.get_state(on()).interrupts]
        turn.step("continuity: interrupts", lambda key: ids)
        graph.invoke(Command(resume=dict.fromkeys(ids, "yes")), config, durability="sync")
        raise Flaky

    def script(turn):
        if asks_in_the_turn:
            yield {"log": ["hi"]}
        result = yield Command(resume="yes")
        chat.fail_once("once more")
        outcomes.append(([each.value for each in result["__interrupt__"]], late_answers(turn)))

    ask = asks_twice(lambda _: failure == "between the questions" and chat.fail_once())
    graph, outcomes = chain(chat.saver, ask=chain(None, ask=ask) if is_nested else ask), []
    if not asks_in_the_turn:
        graph.invoke({"log": ["hi"]}, on())
    chat.inbox.handler(IDENTITY)(as_in_0_2_0)
    chat.attempt("yes")
    chat.handle(graph, script)
    chat.finish()
    assert outcomes == [(["second?"], {})]
    assert log_of(graph) == ["hi"]
    assert not list(chat.backend.list_events(kind="step_abandoned"))


@in_one_setup
def test_a_subgraph_with_memory_takes_its_answer_after_an_update(chat):
    inner = chain(True, before=says("before"), ask=lambda _: {"log": [interrupt("?")]})
    nodes = {"first": says(), "call": lambda _: inner.invoke({"log": []})}
    desk = Desk(chat, graph := chain(chat.saver, **nodes))
    desk.give({"log": []})
    with chat.saver.hold("t"):
        graph.update_state(on(), {"log": ["edit"]}, "first")
    desk.give(None)
    desk.answer("yes")
    assert desk.result == {"log": ["edit", "before", "yes"]}
