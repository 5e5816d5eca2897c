"""In run_turn each reply of a model is a step, and a tool can make its own."""

import asyncio
import itertools

import pytest
from django.db import connection
from google.adk import Agent, Workflow
from google.adk.agents import LoopAgent, ParallelAgent, SequentialAgent
from google.adk.agents.run_config import RunConfig, StreamingMode, ToolThreadPoolConfig
from google.adk.apps.app import EventsCompactionConfig
from google.adk.code_executors import BaseCodeExecutor
from google.adk.code_executors.code_execution_utils import CodeExecutionResult
from google.adk.models import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools import AgentTool
from google.adk.workflow import JoinNode
from google.genai.types import ModelContent, Part, UserContent
from pydantic import BaseModel

from continuity.inbox import current_turn
from tests.contrib.adk_chat import Chat, Ledger, abandoned
from tests.contrib.scripted_adk import Model, call, never_repeating, texts_in

STREAMING = RunConfig(streaming_mode=StreamingMode.SSE)


class Order(BaseModel):
    number: int


def attempt():
    return current_turn().message.attempts


def refunding(ledger, name="assistant", **options):
    model = never_repeating(lambda number: [call("refund", order=number)])
    return Agent(name=name, model=model, tools=[ledger.refund], **options)


def in_order(*replies):
    left = list(replies)
    return Model(script=lambda request: left.pop(0))


def piece(*parts, **options):
    return LlmResponse(content=ModelContent(list(parts)), **options)


def late_in(attempts):
    async def wait(callback_context):
        if attempt() == attempts:
            await asyncio.sleep(0.2)

    return wait


def test_a_retry_resumes_where_the_last_attempt_stopped(backend):
    async def refund(order: int, tool_context) -> str:
        ids.append(tool_context.function_call_id)
        receipt = await ledger.refund(order)
        current_turn().send("audit", receipt.encode())
        assert attempt() > 1
        return receipt

    ledger, ids = Ledger(), []
    agent = refunding(ledger).clone({"tools": [refund]})
    message = Chat(backend, agent).ask("a")
    assert (message.attempts, message.result, ledger.paid) == (2, b"text 2", [1])
    assert ids[0] == ids[1]
    assert len(list(Chat(backend, agent).inbox.list_messages(identity="audit"))) == 1
    assert abandoned() == []


def transfer(ledger):
    model = never_repeating(lambda number: [call("transfer_to_agent", agent_name="clerk")])
    return Agent(name="desk", model=model, sub_agents=[refunding(ledger, "clerk")])


def as_tool(ledger, **options):
    model = never_repeating(lambda number: [call("clerk", request=f"{number}")] * 2)
    return Agent(name="desk", model=model, tools=[AgentTool(refunding(ledger, "clerk"), **options)])


def as_single_turn(ledger):
    model = never_repeating(lambda number: [call("clerk", request=f"{number}")])
    return Agent(
        name="desk", model=model, sub_agents=[refunding(ledger, "clerk", mode="single_turn")]
    )


def in_parallel(ledger, **options):
    """Two parallel agents make equal steps, and finish in another order in each attempt."""
    both = [refunding(ledger, f"a{at}", before_agent_callback=late_in(at)) for at in (1, 2)]
    steps = [ParallelAgent(name="both", sub_agents=both), refunding(ledger, "last", **options)]
    return SequentialAgent(name="desk", sub_agents=steps)


def in_a_loop(ledger):
    clerk = refunding(ledger, include_contents="none")
    return LoopAgent(name="desk", sub_agents=[clerk], max_iterations=2)


def in_a_workflow(ledger):
    both = tuple(refunding(ledger, f"a{at}", before_agent_callback=late_in(at)) for at in (1, 2))
    edges = [("START", both, JoinNode(name="join"), refunding(ledger, "last"))]
    return Workflow(name="desk", edges=edges)


def with_changing_instructions(ledger):
    options = {"static_instruction": "Help.", "instruction": lambda context: f"Try {attempt()}."}
    return refunding(ledger, **options)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("run_config", [None, STREAMING], ids=["whole", "streaming"])
@pytest.mark.parametrize(
    ("build", "options", "payments"),
    [
        (transfer, {}, 1),
        (as_tool, {}, 2),
        (as_tool, {"include_plugins": False}, 2),
        (as_single_turn, {}, 1),
        (in_parallel, {}, 3),
        (in_parallel, {"include_contents": "none"}, 3),
        (in_a_loop, {}, 2),
        (in_a_workflow, {}, 3),
        (with_changing_instructions, {}, 1),
    ],
)
def test_a_retry_reuses_the_replies_of_every_kind_of_sub_agent(
    store, build, options, payments, run_config
):
    ledger = Ledger()
    Chat(store, build(ledger, **options)).ask_and_fail_once(run_config=run_config)
    assert len(ledger.paid) == payments


def test_a_changed_model_input_context_does_not_prevent_a_replay(store):
    async def handle(turn):
        config = RunConfig(model_input_context=[UserContent(f"Attempt {attempt()}")])
        result = await chat.answer(turn, run_config=config)
        assert attempt() > 1
        return result

    chat = Chat(store, Agent(name="assistant", model=never_repeating()))
    assert chat.ask("a", handler=handle).result == b"text 1"


@pytest.mark.parametrize("start", ["", "For context:", "<<<BEGIN_SYSTEM_INSTRUCTION>>>"])
def test_a_reply_is_not_replayed_for_another_input(store, start):
    async def handle(turn):
        result = await chat.answer(turn, f"{start} {attempt()}")
        assert attempt() > 1
        return result

    chat = Chat(store, Agent(name="assistant", model=never_repeating()))
    assert chat.ask("a", handler=handle).result == b"text 2"
    assert len(abandoned()) == 1


@pytest.mark.parametrize(
    "error",
    [
        [LlmResponse(error_code="UNAVAILABLE")],
        [LlmResponse(content=ModelContent(" "), finish_reason="STOP")],
        [ConnectionError()],
    ],
    ids=["reported", "empty", "raised"],
)
def test_after_a_model_error_the_retry_asks_again_and_the_error_is_not_stored(backend, error):
    async def handle(turn):
        assert not (await chat.run(turn))[-1].error_code

    ledger = Ledger()
    model = in_order([call("refund", order=7)], error, "done")
    chat = Chat(backend, refunding(ledger).clone({"model": model}))
    assert chat.ask("a", handler=handle).attempts == 2
    assert (chat.texts, ledger.paid, abandoned()) == (["a", "done"], [7], [])
    assert not any(each.error_code for each in chat.session.events)


def test_the_handler_of_release_0_2_0_asks_again_after_an_error(backend):
    model = in_order([LlmResponse(error_code="UNAVAILABLE")], "done")
    message = Chat(backend, Agent(name="assistant", model=model)).ask("a")
    assert (message.attempts, message.result) == (2, b"done")


def test_a_stream_that_breaks_off_is_asked_for_again(store):
    model = in_order([piece(Part(text="Let me")), ConnectionError()], "done")
    chat = Chat(store, Agent(name="assistant", model=model))

    async def handle(turn):
        return await chat.answer(turn, run_config=STREAMING)

    assert chat.ask("a", handler=handle).result == b"done"


def test_a_reply_that_is_streamed_in_several_responses_is_replayed_whole(store):
    async def handle(turn):
        result = await chat.answer(turn, run_config=STREAMING)
        assert attempt() > 1
        return result

    ledger = Ledger()
    first = [piece(Part(text="Let me")), *(piece(call("refund", order=each)) for each in (7, 8))]
    model = in_order(first, [piece(Part(text="done"))])
    chat = Chat(store, refunding(ledger).clone({"model": model}))
    assert chat.ask("a", handler=handle).result == b"done"
    assert (chat.texts, ledger.paid, abandoned()) == (["a", "Let me", "done"], [7, 8], [])


def guarded(model):
    def check(callback_context, llm_response):
        Order.model_validate_json(llm_response.content.parts[0].text)

    return Agent(name="clerk", model=model, after_model_callback=check)


def with_a_schema(model):
    return Agent(name="clerk", model=model, output_schema=Order, output_key="order")


def with_a_schema_as_tool(model):
    clerk = Agent(name="typed", model=model, output_schema=Order)
    tool = AgentTool(SequentialAgent(name="clerk", sub_agents=[clerk]))
    return Agent(
        name="desk", model=never_repeating(lambda n: [call("clerk", request="")]), tools=[tool]
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("build", [guarded, with_a_schema, with_a_schema_as_tool])
def test_a_reply_that_was_rejected_is_asked_for_again(store, build):
    message = Chat(store, build(in_order("seven", '{"number": 7}'))).ask("a")
    assert (message.state, message.attempts, abandoned()) == ("done", 2, [])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_reply_is_kept_if_the_users_own_code_fails_to_validate_something(store):
    async def pay(node_input: str):
        Order(number="seven" if attempt() == 2 else 7)
        await current_turn().astep("pay", ledger.pay, node_input)
        assert attempt() > 1

    async def handle(turn):
        await chat.run(turn)

    ledger = Ledger()
    chat = Chat(
        store, Workflow(name="w", edges=[("START", Agent(name="a", model=never_repeating()), pay)])
    )
    assert (chat.ask("a", handler=handle).attempts, ledger.paid) == (3, ["text 1"])


def test_a_reply_followed_by_a_step_is_kept_when_a_schema_rejects_later_output(store):
    async def pay(node_input: str):
        await current_turn().astep("pay", ledger.pay, node_input)
        return {"number": "seven" if attempt() == 1 else 7}

    def ship(node_input: Order): ...

    async def handle(turn):
        await chat.run(turn)

    ledger, agent = Ledger(), Agent(name="a", model=never_repeating())
    chat = Chat(store, Workflow(name="w", edges=[("START", agent, pay, ship)]))
    assert (chat.ask("a", handler=handle).attempts, ledger.paid) == (2, ["text 1"])


def test_a_reply_that_is_too_large_to_record_is_asked_for_again(store, configure):
    async def handle(turn):
        await chat.run(turn)
        assert attempt() > 1

    configure(MAX_MESSAGE_BYTES=1000)
    chat = Chat(store, Agent(name="assistant", model=in_order("a" * 1000, "b" * 1000)))
    assert chat.ask("q", handler=handle).state == "done"
    assert chat.texts == ["q", "b" * 1000]


def test_callbacks_and_plugins_run_for_a_replayed_reply_too(store):
    class Counting(BasePlugin):
        async def before_model_callback(self, *, callback_context, llm_request):
            callback_context.state["plugin before"] = attempt()
            llm_request.contents.append(UserContent(f"It is {attempt()} o'clock."))

        async def after_model_callback(self, *, callback_context, llm_response):
            callback_context.state["plugin after"] = attempt()

    def before(context, request):
        context.state["before"] = attempt()

    async def after(*, llm_response, callback_context):
        current_turn().send("audit", b"")
        llm_response.content.parts[0].text += "!"

    agent = Agent(
        name="a", model=never_repeating(), before_model_callback=before, after_model_callback=after
    )
    chat = Chat(store, agent, plugins=[Counting("counting")])
    chat.ask_and_fail_once()
    assert chat.texts == ["a", "text 1!"]
    assert chat.session.state == dict.fromkeys(("plugin before", "plugin after", "before"), 2)
    assert len(list(chat.inbox.list_messages(identity="audit"))) == 1
    assert [each.name for each in chat.runner.plugin_manager.plugins] == ["counting"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_agent_tool_without_include_plugins_gets_none_of_the_runners_plugins(store):
    class Watching(BasePlugin):
        async def after_model_callback(self, *, callback_context, llm_response):
            seen.add(callback_context.agent_name)

    seen, agent = set(), as_tool(Ledger(), include_plugins=False)
    agent.tools[0].agent.output_key = "said"
    chat = Chat(store, agent, plugins=[Watching("watching")])
    chat.ask_and_fail_once()
    assert (seen, list(chat.session.state)) == ({"desk"}, ["said"])


def test_replayed_replies_count_towards_max_llm_calls(store):
    async def handle(turn):
        await chat.run(turn, run_config=RunConfig(max_llm_calls=2))

    ledger, orders = Ledger(), itertools.count()
    model = Model(script=lambda request: [call("refund", order=next(orders))])
    chat = Chat(store, refunding(ledger).clone({"model": model}))
    assert "LlmCallsLimitExceededError" in chat.ask("a", handler=handle).error.split(":")[0]
    assert ledger.paid == [0, 1]


def test_code_that_the_model_wrote_is_replayed(store):
    class Executor(BaseCodeExecutor):
        def execute_code(self, invocation_context, code_execution_input):
            return CodeExecutionResult(stdout=code_execution_input.code)

    model = in_order("```python\nprint(1)\n```", "done")
    chat = Chat(store, Agent(name="a", model=model, code_executor=Executor()))
    chat.ask_and_fail_once()


@pytest.mark.parametrize(
    "trigger",
    [
        {"compaction_interval": 1, "overlap_size": 0},
        {"token_threshold": 1, "event_retention_size": 0},
    ],
    ids=["interval", "tokens"],
)
def test_a_summary_is_recorded_so_that_the_replies_after_it_are_replayed(store, trigger):
    async def handle(turn):
        await chat.run(turn, "first " * 200)
        results.append(await chat.answer(turn, "second " * 200))
        asked.append(len(model.requests))
        assert attempt() > 1

    model, results, asked = never_repeating(), [], []
    config = EventsCompactionConfig(**trigger)
    chat = Chat(store, Agent(name="a", model=model), events_compaction_config=config)
    assert chat.ask("", handler=handle).attempts == 2
    assert (results[0], asked[0], abandoned()) == (results[1], asked[1], [])
    assert any(each.actions.compaction for each in chat.session.events)
    before = len(model.requests)
    chat.ask("third")
    assert not any("first first" in each for each in texts_in(model.requests[before].contents))


@pytest.mark.parametrize("kind", ["sync", "threads", "async"])
def test_each_call_of_a_tool_gets_its_own_result_back(backend, kind):
    def refund(order: int) -> str:
        current_turn().send("audit", b"")
        try:
            return current_turn().step("refund", ledger.pay, order)
        finally:
            if kind == "threads":
                connection.close()

    async def arefund(order: int) -> str:
        # The calls reach their steps in another order in the retry.
        await asyncio.sleep(0.05 * next(delays))
        current_turn().send("audit", b"")
        return await ledger.refund(order)

    def script(request):
        plan = next(plans)
        return [call(tool.__name__, order=each) for each in plan] or "done"

    ledger, tool = Ledger(), arefund if kind == "async" else refund
    plans, delays = iter([[7], [7, 8, 8], []]), iter([0, 0, 1, 2, 0, 2, 1, 0])
    chat = Chat(backend, Agent(name="assistant", model=Model(script=script), tools=[tool]))
    pool = ToolThreadPoolConfig() if kind == "threads" else None
    chat.ask_and_fail_once(run_config=RunConfig(tool_thread_pool_config=pool))
    receipts = {
        each.response["result"]
        for event in chat.session.events
        for each in event.get_function_responses()
    }
    assert (sorted(ledger.paid), len(receipts)) == ([7, 7, 8, 8], 4)
    assert len(list(chat.inbox.list_messages(identity="audit"))) == 4


def test_a_run_that_the_handler_repeats_after_it_raised_pays_and_sends_once(store):
    async def refund(order: int) -> str:
        current_turn().send("audit", b"")
        receipt = await ledger.refund(order)
        if next(is_first):
            raise ConnectionError
        return receipt

    async def handle(turn):
        with pytest.raises(ConnectionError):
            await chat.run(turn)
        await chat.run(turn)

    ledger, is_first = Ledger(), iter([True, False])
    chat = Chat(store, refunding(ledger).clone({"tools": [refund]}))
    assert chat.ask("a", handler=handle).attempts == 1
    assert (chat.texts, ledger.paid) == (["a", "text 2"], [1])
    assert len(list(chat.inbox.list_messages(identity="audit"))) == 1
