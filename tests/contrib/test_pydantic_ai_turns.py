"""Pydantic AI inside a turn: what a retry reuses, and what it repeats."""

import asyncio
import gc
import itertools
import threading
import weakref
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import UUID, uuid4

import pytest
from django.db import connections
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import BaseModel, Field
from pydantic_ai import (
    Agent,
    BinaryContent,
    CancellationToken,
    FunctionToolset,
    InstrumentationSettings,
    ModelHTTPError,
    ModelResponse,
    ModelRetry,
    RunContext,
    TextPart,
    Tool,
    ToolCallPart,
    UsageLimits,
)
from pydantic_ai.capabilities import (
    AbstractCapability,
    Hooks,
    Instrumentation,
    LocalWorkspace,
    ModelFallback,
    durable_operation,
)
from pydantic_ai.external_events import wait_for_external_event
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel

from continuity import testing
from continuity.contrib.pydantic_ai import ContinuityDurability
from continuity.errors import Unavailable
from continuity.inbox import Inbox, current_turn
from continuity.inbox.effects import Effects
from continuity.protocol.turns import RecordStep
from continuity.store import ContinuityStore
from tests.contrib.scripted_pydantic_ai import (
    Script,
    call,
    closes_asgirefs_connection,  # noqa: F401
    durable,
    handled,
    model_of,
    result_of,
    results_in,
    run_sync,
    running,
    streamed,
)
from tests.support.concurrency import LONGEST_WAIT, eventually
from tests.support.inbox import ended, send, working

OUTAGE = ModelHTTPError(503, "scripted")


class Ledger(dict):
    """The order that each key has paid for."""

    def pay(self, key, order):
        self.setdefault(key, order)
        return f"receipt {list(self).index(key) + 1} for {self[key]}"

    def refund(self, order: int, reason: str = ""):
        try:
            return current_turn().step("refund", self.pay, order)
        finally:
            # Pydantic AI's thread may outlive the test, and keep the test database in use.
            connections.close_all()

    async def arefund(self, order: int, reason: str = ""):
        return await current_turn().astep("refund", self.pay, order)

    def tool(self, is_async=True, **options):
        return Tool(self.arefund if is_async else self.refund, name="refund", **options)

    @property
    def paid(self):
        return sorted(self.values())


@pytest.fixture
def ledger():
    return Ledger()


def abandoned():
    events = ContinuityStore().list_events(identity="a")
    return [each.details["name"] for each in events if each.kind == "step_abandoned"]


def attempt():
    return current_turn().message.attempts


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "scenario", "at_least"),
    [
        ("store", ["echo"], 3),
        ("store", ["refunds", "manual"], 20),
        ("store", ["refunds", "sync"], 20),
        ("client", ["refunds", "streaming"], 20),
    ],
    ids=["without the capability", "manual", "sync", "streaming"],
)
def test_a_handler_survives_a_kill_at_each_point(kills_survived, kind, scenario, at_least):
    assert kills_survived("pydantic_ai", kind, *scenario) >= at_least


def in_each_way(agent):
    async def stream(turn):
        return await (await streamed(agent, "go")).get_output()

    async def events(turn):
        async with agent.run_stream_events("go") as stream:
            return [each async for each in stream][-1].result.output

    async def nodes(turn):
        async with agent.iter("go") as run:
            async for _ in run:
                pass
        return run.result.output

    def stream_sync(turn):
        with asyncio.Runner() as runner:
            runner.get_loop()
            with agent.run_stream_sync("go") as result:
                return result.get_output()

    return {
        "run": running(agent),
        "run_sync": lambda turn: run_sync(agent, "go").output,
        "run_stream": stream,
        "run_stream_sync": stream_sync,
        "run_stream_events": events,
        "iter": nodes,
    }


@pytest.mark.parametrize(
    ("way", "is_async"),
    [("run", False), ("run_sync", False), *((each, True) for each in in_each_way(None))],
)
def test_a_retry_resumes_from_the_last_recorded_step(backend, ledger, way, is_async):
    script = Script(call("refund", order=7), OUTAGE, "{0}", call("refund", order=8))
    agent = durable(script.model, ledger.tool(is_async), instructions=lambda: str(uuid4()))
    agent.system_prompt(lambda: str(uuid4()))
    message = handled(backend, in_each_way(agent)[way], crashes=2)
    assert (result_of(message), message.attempts) == ("receipt 1 for 7", 3)
    assert (script.asked, ledger.paid, abandoned()) == (3, [7], [])


@pytest.mark.parametrize("way", ["run", "run_sync"])
def test_a_worker_runs_a_sync_tools_step(backend, ledger, way):
    script = Script([call("refund", order=7), call("refund", order=8)], "done")
    work, inbox = in_each_way(durable(script.model, ledger.tool(False)))[way], Inbox(backend)

    async def handle(turn):
        return (await work(turn)).encode()

    inbox.handler("a")(handle if way == "run" else lambda turn: work(turn).encode())
    send(inbox, "m")
    with working(inbox):
        assert (ended(inbox, "m").result, ledger.paid) == (b"done", [7, 8])


def test_outside_a_turn_the_agent_runs_as_usual():
    def today():
        return datetime(2030, 1, 1, tzinfo=UTC)

    result = run_sync(durable(Script(call("today"), "done").model, today), "go")
    assert results_in(result.all_messages()) == [today()]


@pytest.mark.parametrize("is_async", [False, True])
def test_equal_steps_in_parallel_calls_keep_their_own_results(store, ledger, is_async):
    """The call that has to run again comes first, and its step must not take another's place."""
    others_paid = threading.Semaphore(0)

    def refund(reason: str):
        if reason == "slow" and attempt() == 1:
            assert all(others_paid.acquire(timeout=LONGEST_WAIT) for _ in range(5))
            raise OSError
        return ledger.refund(7)

    async def arefund(reason: str):
        return await (asyncio.to_thread(refund, reason) if attempt() == 1 else ledger.arefund(7))

    def count(ctx, *, call, tool_def, args, result):
        others_paid.release()
        return result

    calls = [call("refund", reason=each) for each in ("slow", *"abcde")]
    tool = Tool(arefund if is_async else refund, name="refund")
    script = Script(calls, "{}|" * 6)
    agent = durable(script.model, tool, capabilities=[Hooks(after_tool_execute=count)])
    receipts = result_of(handled(store, running(agent))).split("|")[:-1]
    assert sorted(receipts) == [f"receipt {number} for 7" for number in range(1, 7)]


def test_equal_calls_keep_their_results_when_they_start_in_another_order(store, ledger):
    calls = [call("refund", order=7), call("refund", order=7)]
    first_ended = {}

    async def reorder(ctx, *, call, tool_def, args, handler):
        ended = first_ended.setdefault(attempt(), asyncio.Event())
        if call.tool_call_id != calls[attempt() - 1].tool_call_id:
            await ended.wait()
        result = await handler(args)
        ended.set()
        return result

    script = Script(calls, "{0}, {1}")
    agent = durable(script.model, ledger.tool(), capabilities=[Hooks(tool_execute=reorder)])
    assert result_of(handled(store, running(agent))) == "receipt 1 for 7, receipt 2 for 7"


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_tools_send_and_cancel_happen_once(backend, is_recorded):
    async def notify():
        current_turn().send("b", b"new")
        current_turn().cancel_message("b", "old")
        runs.append(attempt())

    runs, inbox = [], Inbox(backend)
    send(inbox, "old", identity="b")
    agent = durable(Script(call("notify"), "done").model, Tool(notify, durable=is_recorded))
    assert result_of(handled(backend, running(agent), crashes=2)) == "done"
    assert [each.state for each in inbox.list_messages(identity="b")] == ["cancelled", "waiting"]
    assert runs == ([1] if is_recorded else [1, 2, 3])


def test_only_a_tool_that_is_not_recorded_may_save(store):
    async def note():
        current_turn().save(b"noted")

    def work(**options):
        return running(durable(Script(call("note"), "done").model, Tool(note, **options)))

    assert "in a step's call" in handled(store, work()).error
    assert result_of(handled(store, work(durable=False))) == "done"
    assert store.load_current("a").data == b"noted"


def test_a_toolset_given_to_the_run_makes_its_step_once(store, ledger):
    agent = durable(Script(call("refund", order=7), "{0}").model)
    work = running(agent, toolsets=[FunctionToolset([ledger.tool()])])
    assert (result_of(handled(store, work)), ledger.paid) == ("receipt 1 for 7", [7])


def test_generated_values_that_differ_in_each_attempt_do_not_prevent_a_replay(store, ledger):
    class Query(BaseModel):
        id: UUID = Field(default_factory=uuid4)
        tags: set[str]

    def look_up(query: Query):
        return str(uuid4())

    def check(ctx, order, reason):
        if ledger:
            raise ModelRetry("Already refunded.")

    script = Script(call("look_up", tags=["x", "y"]), call("refund", order=7), "{1}")
    agent = durable(script.model, look_up, ledger.tool(args_validator=check))

    async def work(turn):
        return (await agent.run("go", run_id=str(uuid4()), conversation_id=str(uuid4()))).output

    assert (result_of(handled(store, work)), abandoned()) == ("receipt 1 for 7", [])


@pytest.mark.parametrize(
    "value",
    [BinaryContent(b"\xff\x00", media_type="image/png"), b"\xff", float("nan"), {1: (2, {3})}],
    ids=["image", "bytes", "nan", "containers"],
)
def test_a_tool_may_return_a_value_that_is_not_json(store, value):
    script = Script(call("read"), "done")
    agent = durable(script.model, Tool(lambda: value, name="read"))
    prompt = ["go", BinaryContent(b"\xfe", media_type="image/png")]
    assert (result_of(handled(store, running(agent, prompt))), script.asked) == ("done", 2)


def test_another_prompt_gets_another_reply_but_the_same_key_for_the_same_step(store, ledger):
    async def work(turn):
        return (await agent.run(f"attempt {attempt()}")).output

    first, second = (call("refund", order=7, reason=each) for each in "ab")
    agent = durable(Script(first, "first", second, "second").model, ledger.tool())
    assert (result_of(handled(store, work)), ledger.paid) == ("second", [7])
    assert sorted(abandoned()) == ["model", "model", "tool:refund"]


def test_several_runs_in_a_turn_each_get_their_own_reply(store):
    async def work(turn):
        runs = [(agent, "same"), (other, "same"), (agent, "different")]
        runs = [*(runs if attempt() == 1 else reversed(runs)), (agent, "same")]
        return [(await each.run(prompt)).output for each, prompt in runs]

    script = Script(*"abcd")
    agent, other = durable(script.model), durable(script.model, name="other")
    assert result_of(handled(store, work)) == list("cbad")


def balance_agent(before_reply=lambda: asyncio.sleep(0)):
    async def reply(messages):
        await before_reply()
        return [TextPart(*found) if (found := results_in(messages)) else call("balance")]

    async def balance(ctx: RunContext[str]):
        return f"balance of {ctx.deps}"

    return durable(model_of(reply), balance, deps_type=str)


def test_parallel_runs_that_differ_only_in_deps_do_not_swap_results(store):
    async def work(turn):
        async def first_is_slow():
            if attempt() == 1 and next(requests) == 0:
                await second

        requests, agent = itertools.count(), balance_agent(first_is_slow)
        first, second = (asyncio.create_task(agent.run("go", deps=each)) for each in "xy")
        return [each.output for each in await asyncio.gather(first, second)]

    assert result_of(handled(store, work)) == ["balance of x", "balance of y"]


def test_equal_runs_inside_different_steps_do_not_swap_results(store):
    async def run(key, customer):
        output = (await agent.run("go", deps=customer)).output
        assert attempt() > 1
        return output

    async def work(turn):
        return await turn.astep("run", run, "x" if attempt() == 1 else "y")

    agent = balance_agent()
    assert result_of(handled(store, work)) == "balance of y"


def test_a_run_that_the_handler_repeats_after_an_error_is_found_by_the_retry(store):
    async def work(turn):
        try:
            return (await agent.run("go", deps={"customer": 1})).output
        except ModelHTTPError:
            return (await agent.run("go", deps={"customer": 1})).output

    agent = durable(Script(OUTAGE, "first", "second").model, deps_type=dict)
    assert (result_of(handled(store, work)), abandoned()) == ("first", [])


def test_a_failed_run_does_not_get_the_results_of_a_run_with_other_deps(store):
    async def down_once():
        if next(requests) == 0:
            raise OUTAGE

    async def output(customer):
        try:
            return (await agent.run("go", deps=customer)).output
        except ModelHTTPError:
            return None

    async def work(turn):
        return [await output("x"), await output("y")]

    requests, agent = itertools.count(), balance_agent(down_once)
    assert result_of(handled(store, work)) == ["balance of x", "balance of y"]


def test_a_turn_is_freed_when_it_is_its_runs_deps(store):
    async def work(turn):
        turns.append(weakref.ref(turn))
        return (await agent.run("go", deps=turn)).output

    turns, agent = [], durable(Script("done").model)
    assert result_of(handled(store, work, crashes=0)) == "done"
    # The event loop's thread lets go of the task a moment after drain() has returned.
    eventually(lambda: [gc.collect()] and turns[0]() is None)


@pytest.mark.parametrize("is_recorded", [True, False])
def test_an_agent_that_a_tool_runs_resumes_where_it_stopped(backend, ledger, is_recorded):
    async def delegate():
        return (await clerk.run("refund")).output

    inner = Script(call("refund", order=7), "{0}", call("refund", order=8), OUTAGE, "{0}")
    outer = Script(call("delegate"), call("delegate"), "{0}, {1}")
    clerk = durable(inner.model, ledger.tool(), name="clerk")
    agent = durable(outer.model, Tool(delegate, durable=is_recorded))
    message = handled(backend, running(agent), crashes=2)
    assert result_of(message) == "receipt 1 for 7, receipt 2 for 8"
    assert (inner.asked, outer.asked, abandoned()) == (5, 3, [])


def test_a_fallbacks_reply_is_reused_when_the_first_model_is_available_again(store):
    first, second = Script(OUTAGE, "first"), Script("second").model
    capabilities = [ModelFallback(second), ContinuityDurability(models={"second": second})]
    agent = Agent(first.model, name="support", capabilities=capabilities)
    assert (result_of(handled(store, running(agent))), first.asked) == ("second", 1)


def test_a_capabilitys_operation_on_the_conversation_is_recorded(store):
    @dataclass
    class Remembering(AbstractCapability):
        id: str = "memory"

        @durable_operation("recall")
        async def before_model_request(
            self, ctx: RunContext, request_context: ModelRequestContext
        ) -> ModelRequestContext:
            recalled.append(attempt())
            return request_context

    recalled, script = [], Script("done")
    agent = durable(script.model, capabilities=[Remembering()], instructions=lambda: str(uuid4()))
    assert (result_of(handled(store, running(agent))), recalled) == ("done", [1])


def test_a_compaction_is_recorded(store):
    async def summarise(request_context, *, instructions=None):
        return ModelResponse([TextPart(f"summary {attempt()}")])

    async def compact(ctx, request_context):
        summaries.append((await request_context.model.compact_messages(request_context)).text)
        return request_context

    summaries, model = [], Script("done").model
    model.compact_messages = summarise
    agent = durable(model, capabilities=[Hooks(before_model_request=compact)])
    assert (result_of(handled(store, running(agent))), summaries) == ("done", ["summary 1"] * 2)


def test_a_hooks_workspace_call_is_recorded(store, tmp_path):
    async def read(ctx):
        (tmp_path / "note").write_text(f"attempt {attempt()}")
        notes.append(await ctx.workspace.read_text("note"))

    notes, capabilities = [], [LocalWorkspace(tmp_path), Hooks(before_run=read)]
    agent = durable(Script("done").model, capabilities=capabilities)
    assert (result_of(handled(store, running(agent))), notes) == ("done", ["attempt 1"] * 2)


def test_tokens_reach_the_event_handler_while_the_model_streams(store):
    async def stream(messages, info):
        for token in "abc":
            yield token
        seen.append("end")

    async def on_events(ctx, events):
        async for each in events:
            if each.event_kind == "part_delta":
                seen.append(each.delta.content_delta)

    seen, capability = [], ContinuityDurability(event_stream_handler=on_events)
    agent = Agent(FunctionModel(stream_function=stream), name="a", capabilities=[capability])
    assert (result_of(handled(store, running(agent))), seen) == ("abc", ["b", "c", "end"])


def test_a_recorded_reply_is_traced_once(store):
    spans, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    tracing = Instrumentation(InstrumentationSettings(tracer_provider=provider))
    result_of(handled(store, running(durable(Script("done").model, capabilities=[tracing]))))
    assert sum(each.name.startswith("chat") for each in spans.get_finished_spans()) == 1


def test_a_reply_or_result_that_is_too_large_is_used_but_not_recorded(store, configure, ledger):
    async def refund(order: int, reason: str):
        current_turn().send("b", b"refunded")
        return await ledger.arefund(order) + " " * 2000

    configure(MAX_MESSAGE_BYTES=1500)
    first, second = (call("refund", order=7, reason=each * 2000) for each in "ab")
    agent = durable(Script(first, "first", second, "second").model, refund)
    assert (result_of(handled(store, running(agent))), ledger.paid) == ("second", [7])
    assert len(list(Inbox(store).list_messages(identity="b"))) == 1


def only_good(output: str):
    if output != "good":
        raise ModelRetry("Not good.")
    return output


@pytest.mark.parametrize("way", ["run", "run_stream_events"])
@pytest.mark.parametrize(
    "rejected",
    ["bad", call("refund", order="seven"), call("unknown")],
    ids=["output", "arguments", "unknown tool"],
)
def test_replies_that_used_up_the_retries_are_asked_for_again(store, ledger, way, rejected):
    script = Script(call("refund", order=7), rejected, rejected, rejected, "good")
    agent = durable(script.model, ledger.tool(), retries=1)
    agent.output_validator(only_good)
    message = handled(store, in_each_way(agent)[way], crashes=0)
    assert (result_of(message), message.attempts) == ("good", 2)
    assert (script.asked, ledger.paid, abandoned()) == (5, [7], [])


@pytest.mark.parametrize(
    "arguments", ['{"order": ', "[7]", '{"order": NaN}', '{"order": "\\ud800"}']
)
def test_malformed_arguments_go_back_to_the_model(store, ledger, arguments):
    script = Script(ToolCallPart("refund", arguments), call("refund", order=7), "done")
    message = handled(store, running(durable(script.model, ledger.tool())))
    assert (result_of(message), script.asked, ledger.paid) == ("done", 3, [7])


@pytest.mark.parametrize("ways", [("run", "run_stream"), ("run_stream", "run")], ids=" then ".join)
def test_a_retry_gets_the_reply_whether_it_streams_or_not(store, ways):
    async def work(turn):
        return await in_each_way(agent)[ways[attempt() - 1]](turn)

    agent = durable(FallbackModel(Script(call("final_result", response=7)).model), output_type=int)
    assert result_of(handled(store, work, attempts=2)) == 7


def test_a_streamed_output_that_was_rejected_is_asked_for_again(store):
    agent = durable(Script("bad", "good").model)
    agent.output_validator(only_good)
    assert result_of(handled(store, in_each_way(agent)["run_stream"], crashes=0)) == "good"


def test_a_rejected_reply_is_kept_if_the_run_continued_after_it(store):
    agent = durable((script := Script("bad", "good")).model)
    agent.output_validator(only_good)
    assert (result_of(handled(store, running(agent))), script.asked) == ("good", 2)


@pytest.mark.parametrize(
    "first",
    [
        ModelResponse([], finish_reason="content_filter"),
        ModelResponse([], finish_reason="length"),
        ModelResponse([TextPart("word " * 200)]),
    ],
    ids=["content filter", "cut off", "usage limit"],
)
def test_a_filtered_truncated_or_over_limit_reply_is_asked_for_again(store, first):
    replies = iter([first, ModelResponse([TextPart("good")])])
    agent = durable(FunctionModel(lambda messages, info: next(replies)))
    work = running(agent, usage_limits=UsageLimits(output_tokens_limit=100))
    assert result_of(handled(store, work, crashes=0)) == "good"


async def down_in_the_first_attempt():
    await asyncio.sleep(0.05)
    if attempt() == 1:
        raise ModelRetry("Try again.")
    return "up"


def test_a_tool_that_used_up_its_retries_runs_again(store):
    script = Script(*[call("down_in_the_first_attempt")] * 3, "{0}")
    message = handled(store, running(durable(script.model, down_in_the_first_attempt)), crashes=0)
    assert (result_of(message), message.attempts, abandoned()) == ("up", 2, [])


def test_a_reply_that_was_acted_on_stays_when_another_of_its_calls_is_rejected(store, ledger):
    script = Script([call("refund", order=7), call("down_in_the_first_attempt")], "{0}, {1}")
    agent = durable(script.model, ledger.tool(), down_in_the_first_attempt, retries=0)
    assert result_of(handled(store, running(agent), crashes=0)) == "receipt 1 for 7, up"


def test_a_rejected_reply_is_asked_for_again_if_its_other_calls_made_no_step(store):
    def look_up(order: int):
        if order != 7:
            raise ModelRetry("No such order.")

    script = Script([call("look_up", order=7), call("look_up", order=999)], "good")
    agent = durable(script.model, Tool(look_up, sequential=True), retries=0)
    assert result_of(handled(store, running(agent), crashes=0)) == "good"


def test_a_turn_with_async_tools_works_under_plain_django_db(db, ledger):
    agent = durable(Script(call("refund", order=7), "{0}").model, ledger.tool())
    assert result_of(handled(ContinuityStore(), running(agent))) == "receipt 1 for 7"


def test_a_delegates_rejected_reply_does_not_discard_its_callers_reply(store):
    async def delegate():
        return (await clerk.run("go")).output

    clerk = durable(Script("bad", "good").model, name="clerk", retries=0)
    clerk.output_validator(only_good)
    agent = durable(Script(call("delegate"), "{0}").model, delegate)
    assert result_of(handled(store, running(agent), crashes=0)) == "good"


def recovering_hooks():
    return Hooks(
        tool_execute_error=lambda ctx, **_: "It failed.",
        model_request_error=lambda ctx, **_: ModelResponse([TextPart("It failed.")]),
    )


@pytest.mark.parametrize("is_recorded", [True, False])
@pytest.mark.parametrize("step", ["model", "refund", "tool:refund"])
def test_an_outage_that_a_hook_recovers_from_still_fails_the_attempt(
    store, ledger, monkeypatch, step, is_recorded
):
    def persist(self, operation):
        is_hit = isinstance(operation, RecordStep) and operation.step.startswith(step)
        if is_hit and self.message.attempts == 1:
            raise Unavailable("The database is unreachable.")
        return real(self, operation)

    def reply(messages):
        return [TextPart(*found) if (found := results_in(messages)) else call("refund", order=7)]

    real = Effects.persist
    monkeypatch.setattr(Effects, "persist", persist)
    tool = ledger.tool(durable=is_recorded)
    agent = durable(model_of(reply), tool, capabilities=[recovering_hooks()])
    assert result_of(handled(store, running(agent), crashes=0)) == "receipt 1 for 7"


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_payment_whose_step_is_refused_is_not_reported_as_failed(store, is_recorded):
    async def refund():
        return await current_turn().astep("refund", lambda key: object())

    script = Script(call("refund"), "{0}")
    agent = durable(
        script.model, Tool(refund, durable=is_recorded), capabilities=[recovering_hooks()]
    )
    message = handled(store, running(agent), crashes=0, attempts=1)
    assert (message.state, script.asked) == ("failed", 1)
    assert "is not JSON" in message.error


def test_a_superseded_turn_stops_calling_the_model(store, ledger):
    def refund():
        testing.take_over("a")
        return ledger.refund(7)

    script = Script(call("refund"), "{0}")
    agent = durable(script.model, refund, capabilities=[recovering_hooks()])
    message = handled(store, running(agent), crashes=0, attempts=1)
    assert (message.state, script.asked, ledger.paid) == ("failed", 1, [])


def test_external_waits_and_cancellation_tokens_are_refused_in_a_turn(store):
    async def wait():
        return await wait_for_external_event("approval", ask=lambda token: asyncio.sleep(0))

    agent = durable(Script(call("wait")).model, Tool(wait, durable=False))
    assert "UserError" in (error := handled(store, running(agent), attempts=1).error)
    assert "Continuity" in error
    work = running(agent, cancellation_token=CancellationToken())
    assert "Continuity" in handled(store, work, attempts=1).error
