"""Stops in runs that the manual's streaming handlers do not make."""

import asyncio

import pytest
from agents import function_tool
from google.adk import Agent, Workflow
from google.adk.tools.agent_tool import AgentTool

from continuity.contrib import openai_agents
from continuity.inbox import Inbox, current_turn
from tests.contrib import scripted_openai
from tests.contrib.adk_chat import Chat
from tests.contrib.graph_turns import in_one_setup
from tests.contrib.graphs import IDENTITY, chain, log_of, says
from tests.contrib.scripted_adk import Model, call
from tests.support.concurrency import LONGEST_WAIT


def stopping_tool(backend):
    async def wait(tool_context=None) -> str:
        if tool_context:
            tool_context.state["unfinished"] = True
        await Inbox(backend).aio.interrupt(current_turn().identity, grace=LONGEST_WAIT)
        await asyncio.sleep(LONGEST_WAIT)
        return "never"

    return wait


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("shape", ["workflow", "agent tool"])
def test_adks_model_learns_that_a_stop_cut_its_call_short(store, shape):
    async def handle(turn):
        async with turn.until_interrupted():
            return await chat.answer(turn)

    def calling_once(name, tool, first):
        replies = iter([[first], "next"])
        return Agent(name=name, model=Model(script=lambda request: next(replies)), tools=[tool])

    agent = calling_once("inner", stopping_tool(store), call("wait"))
    if shape == "workflow":
        root = Workflow(name="flow", edges=[("START", agent)])
    else:
        root = calling_once("outer", AgentTool(agent), call("inner", request="go"))
    chat = Chat(store, root)
    stopped = chat.ask("a", handler=handle)
    assert (stopped.state, stopped.result) == ("done", None)
    results = [each.response for e in chat.session.events for each in e.get_function_responses()]
    assert ([list(each) for each in results], chat.session.state) == ([["error"]], {})
    assert chat.ask("b", handler=handle).result == b"next"


def test_a_stopped_run_of_the_agents_sdk_that_does_not_stream_keeps_only_its_question(store):
    async def wait():
        return await stopping_tool(store)()

    async def handle(turn):
        async with turn.until_interrupted():
            return await openai_agents.run_turn(agent, turn, "help")

    tools = [function_tool(wait)]
    agent = scripted_openai.agent_that(scripted_openai.calls("wait", {}), tools=tools)
    message, errors = scripted_openai.attempted(store, handle)
    assert (message.state, message.result, errors) == ("done", None, [])
    session = openai_agents.ContinuitySession(message.identity.removeprefix("openai:"), store)
    assert asyncio.run(session.get_items()) == [{"role": "user", "content": "help"}]


@in_one_setup
def test_a_sync_graph_that_outlasts_the_grace_stores_nothing_more(chat):
    def slow(state):
        if state["log"][-2] == "stopped":
            chat.inbox.interrupt(IDENTITY, grace=0)
        return {"log": ["slow"]}

    def script(turn):
        yield {"log": [turn.message.message_id]}

    chat.handle(graph := chain(chat.saver, quick=says("quick"), slow=slow), script)
    assert chat.finish("stopped", "next") == ["cancelled", "done"]
    assert log_of(graph) == ["stopped", "quick", "next", "quick", "slow"]
