"""Steps in the tools of the OpenAI Agents SDK, which gives the model their exceptions as text."""

import asyncio
import threading
from types import SimpleNamespace

import pytest
from agents import ModelRetrySettings, ModelSettings, function_tool

from continuity import testing
from continuity.contrib.openai_agents import run_turn
from continuity.errors import StaleFencingToken, Unavailable
from continuity.inbox import Inbox, current_turn
from continuity.inbox.effects import Effects
from tests.contrib.pages import examples_in
from tests.contrib.scripted_openai import (
    Payments,
    agent_that,
    attempted,
    calls,
    refunds,
    reports,
    says,
)
from tests.contrib.sessions import IDENTITY
from tests.support.concurrency import LONGEST_WAIT
from tests.support.inbox import ended, send, working


def running(agent, **options):
    return lambda turn: run_turn(agent, turn, "help", **options)


@pytest.mark.parametrize("is_async", [False, True])
def test_each_call_of_a_tool_is_a_step_of_its_own(backend, is_async):
    pay = Payments()
    agent = agent_that(refunds(7, 8), refunds(7, 9, 9), reports, tools=[pay.tool(is_async)])
    message, errors = attempted(backend, running(agent), failing=2)
    assert (errors, pay.orders) == ([], [7, 7, 8, 9, 9])
    assert message.result.endswith(b"paid 7 #2 paid 9 #3 paid 9 #4")


def test_a_workers_turns_share_an_agent_and_keep_their_own_steps(backend):
    def reply(call):
        return reports(call) if len(call.input) > 1 else refunds(int(call.input[0]["content"]))

    @function_tool
    def refund(order: int):
        all_are_running.wait(LONGEST_WAIT)
        return current_turn().step("refund", lambda key, order: current_turn().identity, order)

    inbox, all_are_running = Inbox(backend), threading.Barrier(3)
    agent = agent_that(*[reply] * 6, tools=[refund])

    @inbox.handler("openai:", attempts=1)
    async def handle(turn):
        return (await run_turn(agent, turn, turn.message.data.decode())).final_output.encode()

    identities = [send(inbox, "7", identity=f"openai:{each}")[0].identity for each in "abc"]
    with working(inbox):
        assert [ended(inbox, "7", each).result.decode() for each in identities] == identities


def test_different_calls_run_in_parallel_also_after_equal_ones(store):
    @function_tool
    async def refund(order: int):
        if order != 7:
            await asyncio.wait_for(both.wait(), LONGEST_WAIT)
        return str(order)

    both = asyncio.Barrier(2)
    agent = agent_that(refunds(7, 7), refunds(8, 9), reports, tools=[refund])
    assert attempted(store, running(agent))[0].result == b"7 7 8 9"


def test_equal_calls_get_the_same_results_in_a_retry_with_other_timing(store):
    @function_tool
    async def refund(order: int):
        await asyncio.sleep(delays.pop())
        return await current_turn().astep("refund", pay, order)

    pay, delays = Payments(), [0.1, 0, 0, 0.1]
    agent = agent_that(refunds(7, 7), reports, tools=[refund])
    assert attempted(store, running(agent), failing=1)[1] == []


@pytest.mark.parametrize(
    ("is_async", "of_tool", "of_agent", "of_run"),
    [
        (True, {}, {}, {}),
        (False, {}, {}, {}),
        (True, {}, {}, {"on_stream": id}),
        (True, {"failure_error_function": lambda *_: "It failed."}, {}, {}),
        (True, {}, {"tool_use_behavior": "stop_on_first_tool"}, {}),
    ],
    ids=["async", "sync", "streamed", "own error text", "tool's output is final"],
)
def test_a_step_that_raises_fails_the_attempt(store, is_async, of_tool, of_agent, of_run):
    pay = Payments(timeout := TimeoutError("after paying"))
    agent = agent_that(refunds(7), reports, tools=[pay.tool(is_async, **of_tool)], **of_agent)
    message, errors = attempted(store, running(agent, **of_run))
    assert (message.result, errors, pay.orders) == (b"paid 7 #0", [timeout], [7])


@pytest.mark.parametrize("failing", ["step", "model"])
def test_a_failure_in_an_agent_as_a_tool_reaches_no_model(store, failing):
    error = TimeoutError()
    pay, replies = (Payments(error), []) if failing == "step" else (Payments(), [error])
    clerk = agent_that(refunds(7), *replies, reports, name="clerk", tools=[pay.tool()])
    agent = agent_that(calls("clerk", {"input": "7"}), reports, tools=[clerk.as_tool("clerk", "")])
    message, errors = attempted(store, running(agent))
    assert (message.result, errors, pay.orders) == (b"paid 7 #0", [error], [7])


def test_an_inner_models_error_that_the_sdk_retries_costs_no_attempt(store):
    retry = ModelRetrySettings(1, backoff={"initial_delay": 0}, policy=lambda context: True)
    settings = ModelSettings(retry=retry)
    clerk = agent_that(TimeoutError(), says("fine"), name="clerk", model_settings=settings)
    agent = agent_that(calls("clerk", {"input": "7"}), reports, tools=[clerk.as_tool("clerk", "")])
    message, errors = attempted(store, running(agent), failing=1)
    assert (message.result, errors) == (b"fine", [])


def test_a_tool_that_times_out_in_a_step_fails_the_attempt(store):
    async def pay_slowly(key, order):
        receipt = pay(key, order)
        if current_turn().message.attempts == 1:
            await asyncio.sleep(LONGEST_WAIT)
        return receipt

    @function_tool
    async def refund(order: int):
        return await current_turn().astep("refund", pay_slowly, order)

    def handle(turn):
        refund.timeout_seconds = 1 if turn.message.attempts == 1 else None
        return run_turn(agent, turn, "help")

    pay = Payments()
    agent = agent_that(refunds(7), reports, tools=[refund])
    message, (error,) = attempted(store, handle)
    assert (message.result, pay.orders, "cut short" in str(error)) == (b"paid 7 #0", [7], True)


def test_a_tool_may_repeat_its_step_and_raise_errors_of_its_own(store):
    @function_tool
    async def refund(order: int):
        if order == 0:
            raise LookupError
        with pytest.raises(TimeoutError):
            await current_turn().astep("refund", pay, order)
        return await current_turn().astep("refund", pay, order)

    pay, config = Payments(TimeoutError()), {"tool_error_formatter": lambda failed: "unknown"}
    agent = agent_that(refunds(0, 7), reports, tools=[refund])
    message, errors = attempted(store, running(agent, run_config=config))
    assert (message.result, errors, pay.orders) == (b"unknown paid 7 #0", [], [7])


def test_an_outage_while_a_step_is_recorded_fails_the_attempt(backend, monkeypatch):
    def persist(self, operation):
        if type(operation).__name__ == "RecordStep" and pay.paid and outages:
            raise outages.pop()
        return real(self, operation)

    pay, real, outages = Payments(), Effects.persist, [Unavailable("for a whole TTL")]
    monkeypatch.setattr(Effects, "persist", persist)
    tool = pay.tool(failure_error_function=lambda *_: "It failed.")
    message, errors = attempted(backend, running(agent_that(refunds(7), reports, tools=[tool])))
    assert (message.result, pay.orders) == (b"paid 7 #0", [7])
    assert list(map(type, errors)) == [Unavailable]


def test_an_outage_outside_a_step_fails_the_attempt(store):
    @function_tool
    def look_up():
        if current_turn().message.attempts == 1:
            raise Unavailable("The database is unreachable.")
        return "found"

    agent = agent_that(calls("look_up", {}), reports, tools=[look_up])
    assert attempted(store, running(agent))[0].result == b"found"


def test_a_superseded_tool_ends_its_run(store):
    @function_tool
    def refund(order: int):
        if (turn := current_turn()).message.attempts == 1:
            testing.take_over(IDENTITY)
        return turn.step("refund", pay, order)

    pay, agent = Payments(), agent_that(refunds(7), reports, tools=[refund])
    message, errors = attempted(store, running(agent))
    assert (message.result, list(map(type, errors))) == (b"paid 7 #0", [StaleFencingToken])


@pytest.mark.parametrize("on_stream", [None, id], ids=["plain", "streamed"])
def test_a_run_that_is_cancelled_stops_its_tool_and_commits_nothing(store, on_stream):
    async def handle(turn):
        @function_tool
        async def wait():
            deadline.reschedule(0)
            try:
                await asyncio.sleep(LONGEST_WAIT)
            except asyncio.CancelledError:
                stopped.append(True)
                raise

        agent = agent_that(calls("wait", {}), tools=[wait])
        async with asyncio.timeout(None) as deadline:
            await run_turn(agent, turn, "help", on_stream=on_stream)

    stopped = []
    assert list(map(type, attempted(store, handle, attempts=1)[1])) == [TimeoutError]
    assert (stopped, store.load_current(IDENTITY)) == ([True], None)


def test_the_manuals_tool_pays_once_and_reports_a_refusal(store):
    def refund(order, idempotency_key):
        if order == 0:
            raise LookupError("no such order")
        return pay(idempotency_key, order)

    pay = Payments(TimeoutError())
    names = {"payments": SimpleNamespace(refund=refund, Declined=LookupError)}
    exec(next(each for each in examples_in("openai-agents.md") if "def pay" in each), names)
    agent = agent_that(refunds(0, 7), reports, tools=[names["refund"]])
    assert attempted(store, running(agent))[0].result == b"Declined: no such order paid 7 #0"
