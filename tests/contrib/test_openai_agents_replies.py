"""run_turn() of the OpenAI Agents SDK: the replies that a retry reuses, or asks for again."""

import asyncio
from itertools import count

import agents
import pytest
from agents import (
    Agent,
    GuardrailFunctionOutput,
    ModelBehaviorError,
    RunConfig,
    RunState,
    function_tool,
    handoff,
    output_guardrail,
)
from agents.extensions.memory import EncryptedSession
from agents.run_config import ModelInputData
from agents.testing import ModelStep
from pydantic import BaseModel

from continuity.contrib.openai_agents import TurnSession, run_turn
from continuity.errors import InvalidRequest
from continuity.inbox import current_turn
from examples.comparison.openai_agents import texts_of
from tests.contrib.scripted_openai import (
    Named,
    Payments,
    agent_that,
    attempted,
    calls,
    outputs_in,
    refunds,
    reports,
    says,
    scripted,
)
from tests.contrib.sessions import IDENTITY, chat, said

since_0_30 = pytest.mark.skipif(not hasattr(agents, "RunInputQueue"), reason="an older SDK")


@pytest.fixture(params=["plain", "streamed"])
def running(request):
    """running(agent) gives a handler that runs the agent, streamed or not."""
    on_stream = (lambda event: None) if request.param == "streamed" else None
    return lambda agent, **options: (
        lambda turn: run_turn(agent, turn, "help", on_stream=on_stream, **options)
    )


@pytest.fixture
def pay():
    return Payments()


def abandoned(store):
    return [each.details["name"] for each in store.list_events(kind="step_abandoned")]


def test_a_retry_resumes_at_the_reply_that_failed(backend, store, running, pay):
    times = count()
    agent = agent_that(
        *(refunds(7), ConnectionError(), refunds(8), ConnectionError(), reports),
        tools=[pay.tool()],
        instructions=lambda context, agent: f"It is {next(times)} o'clock.",
    )
    message, errors = attempted(backend, running(agent), failing=3)
    assert (message.result, len(errors), pay.orders) == (b"paid 7 #0 paid 8 #1", 2, [7, 8])
    assert (len(asyncio.run(chat(backend).get_items())), abandoned(store)) == (6, [])


@pytest.mark.parametrize("is_named", [False, True], ids=["objects", "names"])
def test_handoffs_and_agents_as_tools_keep_their_models_and_replies(store, running, pay, is_named):
    def agent(name, **options):
        return Agent(name, model=name if is_named else models[name], **options)

    models = {
        "triage": scripted(calls("transfer_to_billing", {})),
        "billing": scripted(calls("clerk", {"input": "7"}), calls("audit", {"input": ""}), reports),
        "clerk": scripted(refunds(7), calls("transfer_to_writer", {})),
        "writer": scripted(says("refunded")),
        "audit": scripted(says("checked")),
    }
    clerk = agent("clerk", tools=[pay.tool()], handoffs=[agent("writer")])
    audit = agent("audit").as_tool("audit", "", on_stream=lambda event: None)
    billing = agent("billing", tools=[clerk.as_tool("clerk", ""), audit])
    run = running(
        agent("triage", handoffs=[handoff(billing)]),
        run_config=RunConfig(model_provider=Named(**models)),
    )

    async def handle(turn):
        result = await run(turn)
        assert result.last_agent is billing
        return result

    message, errors = attempted(store, handle, failing=2)
    assert (errors, message.result.split()[-2:], pay.orders) == ([], [b"refunded", b"checked"], [7])


def test_the_callers_model_and_input_filter_apply(store, running):
    def shout(data):
        return ModelInputData(said(texts_of(data.model_data.input)[0].upper()), None)

    own = scripted(lambda call: says(texts_of(call.input)[0]))
    config = {"model": own, "call_model_input_filter": shout}
    assert (
        attempted(store, running(agent_that(), run_config=config), failing=1)[0].result == b"HELP"
    )


class Verdict(BaseModel):
    is_fine: bool


@output_guardrail
async def no_insults(context, agent, output):
    is_rude = await current_turn().astep("judge", lambda key, text: text == "fool", output)
    return GuardrailFunctionOutput(None, tripwire_triggered=is_rude)


@pytest.mark.parametrize(
    ("bad", "options"),
    [
        (lambda call: calls("unknown", {}), {}),
        (lambda call: calls("refund", "{not json"), {}),
        (lambda call: says("not json"), {"output_type": Verdict}),
        (lambda call: says("fool"), {"output_guardrails": [no_insults]}),
        (ModelBehaviorError("raised by the provider"), {}),
    ],
    ids=["unknown tool", "bad arguments", "bad output", "guardrail", "provider"],
)
def test_only_the_rejected_reply_is_asked_for_again(store, running, pay, bad, options):
    tools = [pay.tool(failure_error_function=None)]
    agent = agent_that(refunds(7), bad, says('{"is_fine": true}'), tools=tools, **options)
    message, errors = attempted(store, running(agent))
    assert (message.state, len(errors), pay.orders) == ("done", 1, [7])
    assert outputs_in(agent.model.last_call.input) == ["paid 7 #0"]


def test_a_model_that_exceeded_max_turns_may_answer_in_a_retry(store, running):
    tool = function_tool(lambda: "nothing", name_override="look")
    agent = agent_that(calls("look", {}), calls("look", {}), says("enough"), tools=[tool])
    assert attempted(store, running(agent, max_turns=2))[0].result == b"enough"


def test_a_stream_that_breaks_off_is_asked_for_again(store):
    agent = agent_that(ModelStep.stream([]), says("whole"))
    message, errors = attempted(store, lambda turn: run_turn(agent, turn, "", on_stream=id))
    assert (message.result, list(map(type, errors))) == (b"whole", [ModelBehaviorError])


def test_an_inner_agents_rejected_reply_is_asked_for_again(store, running, pay):
    replies = refunds(7), says("not json"), says('{"is_fine": true}')
    clerk = agent_that(*replies, name="clerk", tools=[pay.tool()], output_type=Verdict)
    tool = clerk.as_tool("clerk", "", failure_error_function=None)
    agent = agent_that(calls("clerk", {"input": "7"}), reports, tools=[tool])
    assert (attempted(store, running(agent))[0].result, pay.orders) == (b"is_fine=True", [7])


def test_a_rejected_reply_stays_once_a_step_has_acted_on_it(store, running, pay):
    @function_tool(failure_error_function=None)
    async def refund(order: int):
        # The second attempt is rejected before it reaches the step of the first.
        if (turn := current_turn()).message.attempts != 2:
            receipt = await turn.astep("refund", pay, order)
        if turn.message.attempts < 3:
            raise ModelBehaviorError("rejected")
        return receipt

    agent = agent_that(refunds(7), reports, tools=[refund])
    assert (attempted(store, running(agent))[0].result, pay.orders) == (b"paid 7 #0", [7])


def test_a_reply_over_the_limit_is_asked_for_again(store, running, pay, configure):
    configure(MAX_MESSAGE_BYTES=2000)
    long = [lambda call: says("a" * 2000) + refunds(7)] * 2
    agent = agent_that(long[0], says("first"), long[1], says("second"), tools=[pay.tool()])
    # The second long reply differs only in its ids, so the reply after it is reused.
    assert attempted(store, running(agent), failing=1)[0].result == b"first"
    assert (len(agent.model.calls), pay.orders) == (3, [7])


def test_each_run_of_a_turn_applies_its_own_input(backend):
    async def handle(turn):
        await run_turn(agent, turn, "yes")
        for each in await turn.atake_more():
            await run_turn(agent, turn, each.data.decode())

    agent = agent_that(says("1"), ConnectionError(), says("2"), says("3"))
    assert attempted(backend, handle, failing=2, more=["yes", "no"])[0].state == "done"
    assert texts_of(asyncio.run(chat(backend).get_items())) == ["yes", "1", "yes", "2", "no", "3"]


@pytest.mark.parametrize("is_in_step", [False, True])
def test_equal_runs_in_parallel_keep_their_own_replies(store, is_in_step):
    async def handle(turn):
        def writer(language, is_late):
            async def instructions(context, agent):
                if is_late:
                    await early.wait()
                return language

            return Agent("writer", model=model, instructions=instructions)

        async def run(agent):
            result = await run_turn(agent, turn, "hello", session=None)
            early.set()
            texts[await agent.instructions(None, None)] = result.final_output
            assert is_retry

        def start(language, is_late):
            agent = writer(language, is_late)
            return turn.astep(language, lambda key: run(agent)) if is_in_step else run(agent)

        early, is_retry, texts = asyncio.Event(), turn.message.attempts == 2, {}
        runs = start("fr", is_retry), start("es", not is_retry)
        await asyncio.gather(*runs, return_exceptions=True)
        return texts["fr"] + texts["es"]

    model = scripted(*[lambda call: says(call.system_instructions)] * 2)
    assert attempted(store, handle, failing=1)[0].result == b"fres"


def test_a_tool_can_run_an_agent_of_its_own(store, running, pay):
    @function_tool
    async def delegate():
        config = RunConfig(model=scripted_clerk)
        return (await run_turn(clerk, current_turn(), "7", run_config=config)).final_output

    scripted_clerk, clerk = scripted(refunds(7), reports), Agent("clerk", tools=[pay.tool()])
    agent = agent_that(calls("delegate", {}), reports, tools=[delegate])
    assert attempted(store, running(agent), failing=1)[0].result == b"paid 7 #0"
    assert len(asyncio.run(chat(store).get_items())) == 4


def test_an_encrypted_session_can_wrap_a_turn_session(store, running):
    def handle(turn):
        return running(agent, session=EncryptedSession("chat", TurnSession(turn), "key"))(turn)

    agent = agent_that(says("secret"), says("again"))
    assert attempted(store, handle, failing=1, message_id="1")[0].result == b"secret"
    assert attempted(store, handle, failing=1, message_id="2")[0].result == b"again"
    assert b"secret" not in store.load_current(IDENTITY).data


@since_0_30
def test_a_reused_progress_message_does_not_end_the_run(store, running):
    agent = agent_that(ModelStep(output=says("working"), end_turn=False), says("done"))
    message, errors = attempted(store, running(agent), failing=1)
    assert (message.result, errors) == (b"done", [])


@since_0_30
def test_a_run_config_with_an_input_queue_is_refused(store, running):
    config = RunConfig(input_queue=agents.RunInputQueue())
    message, _ = attempted(store, running(agent_that(), run_config=config), attempts=1)
    assert "must not have an input_queue" in message.error


def test_a_run_that_paused_for_approval_is_resumed_once(store, running, pay):
    async def handle(turn):
        paused = await running(agent)(turn)
        state = await RunState.from_string(agent, paused.to_state().to_string())
        seven, eight = state.get_interruptions()
        state.approve(seven)
        state.reject(eight)
        return await run_turn(agent, turn, state)

    agent = agent_that(refunds(7, 8), says("done"), tools=[pay.tool(needs_approval=True)])
    message, errors = attempted(store, handle, failing=1)
    assert (errors, message.result, pay.orders) == ([], b"done", [7])


def test_a_call_that_was_never_approved_does_not_reach_the_next_message(store, running, pay):
    agent = agent_that(refunds(7), says("hello"), tools=[pay.tool(needs_approval=True)])
    attempted(store, running(agent), message_id="paused")
    assert attempted(store, running(agent))[0].result == b"hello"
    assert (agent.model.last_call.input, pay.orders) == (said("help", "help"), [])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"agent": "assistant"}, "agent must be an Agent"),
        ({"turn": None}, "turn must be what"),
        ({"input": b"bytes"}, "input must be text"),
        ({"on_stream": True}, "on_stream must be a function"),
        ({"run_config": "fast"}, "run_config must be a RunConfig"),
        (
            {"agent": agent_that(tools=[Agent("a").as_tool("inner", "", run_config={})])},
            "agent tool 'inner' would keep its replies from being recorded",
        ),
    ],
    ids=lambda each: "" if isinstance(each, str) else next(iter(each)),
)
def test_a_run_that_cannot_be_recorded_is_refused(store, changes, cause):
    def handle(turn):
        return run_turn(**{"agent": agent_that(), "turn": turn, "input": "", **changes})

    (error,) = attempted(store, handle, attempts=1)[1]
    assert isinstance(error, InvalidRequest)
    assert cause in str(error)
