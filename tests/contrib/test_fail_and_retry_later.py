"""Fail and RetryLater end the attempt, also where a framework wraps or swallows exceptions."""

import asyncio
from functools import partial

import pytest
from agents import function_tool
from google.adk import Agent
from google.adk.plugins import BasePlugin
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import RetryPolicy
from pydantic_ai import TextPart
from pydantic_ai.capabilities import Hooks
from pydantic_ai.exceptions import ModelAPIError
from pydantic_ai.models.fallback import FallbackModel

from continuity import testing
from continuity.contrib import langgraph, openai_agents
from continuity.inbox import Fail, Inbox, RetryLater
from tests.contrib import adk_chat, graph_agents, graphs, scripted_adk, scripted_openai, sessions
from tests.contrib import scripted_pydantic_ai as scripted_pydantic
from tests.contrib.scripted_pydantic_ai import closes_asgirefs_connection  # noqa: F401


class Trouble:
    """Raises the verdict until it is over. `results` has what the model was told of the tool."""

    def __init__(self, store, make_verdict):
        self.store, self._make_verdict = store, make_verdict
        self.raised, self.results, self.is_over = 0, [], False

    def strike(self):
        if not self.is_over:
            self.raised += 1
            raise self._make_verdict()
        return "found"

    def check(self, identity, run):
        """After RetryLater, the next attempt has to call again, and to tell the model no error."""

        async def handle(turn):
            await run(turn)

        inbox = Inbox(self.store)
        inbox.handler(identity)(handle)
        inbox.send(identity, b"go", message_id="m")
        inbox.drain()
        message = inbox.get(identity, "m")
        assert (self.raised, self.results) == (1, []), message.error
        if isinstance(self._make_verdict(), Fail):
            assert (message.state, message.error) == ("failed", "against the policy")
            return
        assert (message.state, message.attempts) == ("waiting", 0), message.error
        self.is_over = True
        testing.make_due(identity)
        inbox.drain()
        assert (message := inbox.get(identity, "m")).state == "done", message.error
        assert self.results == ["found"]


@pytest.fixture(params=["Fail", "RetryLater"])
def trouble(request, store):
    if request.param == "Fail":
        return Trouble(store, lambda: Fail("against the policy"))
    return Trouble(store, lambda: RetryLater(after=3600))


def in_graph(trouble, graph, given, is_async):
    def run(turn):
        if is_async:
            return langgraph.arun_turn(graph, turn, given)
        return asyncio.to_thread(langgraph.run_turn, graph, turn, given)

    trouble.check(graphs.IDENTITY, run)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("place", ["model", "tool", "tool whose errors are handled"])
def test_a_verdict_gets_through_langgraphs_agent(trouble, place, is_async):
    @tool
    def look_up():
        """Looks something up."""
        return "found" if place == "model" else trouble.strike()

    def reply(messages):
        if place == "model":
            trouble.strike()
        if isinstance(messages[-1], ToolMessage):
            trouble.results.append(messages[-1].content)
            return AIMessage("done")
        return AIMessage("", tool_calls=[{"name": "look_up", "args": {}, "id": "1"}])

    tools = ToolNode([look_up], handle_tool_errors=True) if "handled" in place else [look_up]
    graph = graph_agents.agent(reply, tools, graphs.SAVER)
    in_graph(trouble, graph, {"messages": [("user", "go")]}, is_async)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_nodes_retry_policy_does_not_retry_a_verdict(trouble, is_nested, is_async):
    def node(state):
        trouble.results.append(trouble.strike())

    policy = RetryPolicy(initial_interval=0, jitter=False, retry_on=Exception)
    action = graphs.chain(None, inner=node) if is_nested else node
    builder = StateGraph(graphs.Log).add_node("node", action, retry_policy=policy)
    builder.add_node("beside", graphs.says("beside")).add_edge(START, "beside")
    graph = builder.add_edge(START, "node").compile(graphs.SAVER)
    in_graph(trouble, graph, {"log": ["go"]}, is_async)


@pytest.mark.parametrize("on_stream", [None, lambda event: None], ids=["whole", "streamed"])
@pytest.mark.parametrize(
    "place", ["model", "tool", "tool without error handler", "inner model", "inner tool"]
)
def test_a_verdict_gets_through_the_agents_sdk(trouble, place, on_stream):
    def look_up():
        return trouble.strike() if "tool" in place else "found"

    def reply(call):
        if "model" in place:
            trouble.strike()
        if outputs := scripted_openai.outputs_in(call.input):
            trouble.results += outputs
            return scripted_openai.says("done")
        return scripted_openai.calls("look_up", {})

    def delegate(call):
        if outputs := scripted_openai.outputs_in(call.input):
            assert outputs == ["done"]
            return scripted_openai.says("done")
        return scripted_openai.calls("ask", {"input": "go"})

    options = {"failure_error_function": None} if "without" in place else {}
    agent = scripted_openai.agent_that(*[reply] * 3, tools=[function_tool(look_up, **options)])
    if "inner" in place:
        tools = [agent.as_tool("ask", "Asks.")]
        agent = scripted_openai.agent_that(*[delegate] * 3, name="outer", tools=tools)
    trouble.check(
        sessions.IDENTITY,
        lambda turn: openai_agents.run_turn(agent, turn, "go", on_stream=on_stream),
    )


@pytest.mark.parametrize(
    "place",
    ["model", "tool", "tool whose errors are handled", "plugin", "inner tool", "inner callback"],
)
def test_a_verdict_gets_through_adk(trouble, place):
    def look_up():
        """Looks something up."""
        return trouble.strike() if "tool" in place else "found"

    def reply(request):
        if place == "model":
            trouble.strike()
        if result := scripted_adk.has_result(request):
            trouble.results += result.response.values()
            return "done"
        return [scripted_adk.call("look_up")]

    def delegate(request):
        if result := scripted_adk.has_result(request):
            assert result.response == {"result": "done"}
            return "done"
        return [scripted_adk.call("agent", request="go")]

    def before_model(**arguments):
        trouble.strike()

    class Plugin(BasePlugin):
        async def before_model_callback(self, **arguments):
            trouble.strike()

    options = {
        "tool whose errors are handled": {"on_tool_error_callback": lambda **_: {"error": "oops"}},
        "inner tool": {"mode": "single_turn"},
        "inner callback": {"mode": "single_turn", "before_model_callback": before_model},
    }.get(place, {})
    agent = Agent(name="agent", model=scripted_adk.Model(script=reply), tools=[look_up], **options)
    if "inner" in place:
        agent = Agent(name="outer", model=scripted_adk.Model(script=delegate), sub_agents=[agent])
    plugins = [Plugin("plugin")] if place == "plugin" else []
    trouble.check(adk_chat.IDENTITY, adk_chat.Chat(trouble.store, agent, plugins=plugins).run)


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize(
    "place", ["model", "fallback model", "tool", "tool whose errors are handled"]
)
def test_a_verdict_gets_through_pydantic_ai(trouble, place, is_streamed):
    def look_up():
        return trouble.strike() if "tool" in place else "found"

    def reply(messages):
        if "model" in place:
            trouble.strike()
        if results := scripted_pydantic.results_in(messages):
            trouble.results += results
            return [TextPart("done")]
        return [scripted_pydantic.call("look_up")]

    def be_down(messages):
        raise ModelAPIError("first", "down")

    async def recover(ctx, **details):
        return "oops"

    model = scripted_pydantic.model_of(reply)
    if "fallback" in place:
        model = FallbackModel(scripted_pydantic.model_of(be_down), model)
    hooks = [Hooks(tool_execute_error=recover)] if "handled" in place else []
    agent = scripted_pydantic.durable(model, look_up, capabilities=hooks)
    run = partial(scripted_pydantic.streamed, agent) if is_streamed else agent.run
    trouble.check("a", lambda turn: run("go"))
