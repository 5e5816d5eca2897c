"""What is particular to a chat on the Agents SDK or on ADK, and the manual's examples."""

import asyncio
from functools import partial

import agents
import pytest
from django.urls import include, path
from google import adk
from google.adk.models import LlmResponse
from google.adk.tools import FunctionTool
from google.genai.types import ModelContent, Part
from langchain_core.messages import AIMessage
from pydantic_ai import DeferredToolRequests
from pydantic_ai.models.function import DeltaToolCall

from continuity import testing
from continuity.contrib import adk as adk_adapter
from continuity.contrib import langgraph, openai_agents
from continuity.contrib.chat import chat_urls
from continuity.inbox import Inbox, current_turn
from tests.chat.agent import SECRET
from tests.chat.browser import Browser, events_in, mount, outline, replayed
from tests.chat.test_pydantic_ai import agent_that
from tests.contrib import graph_agents, scripted_adk, scripted_openai
from tests.contrib.pages import examples_in
from tests.contrib.test_openai_agents_requests import CALL, Service

ADK_IDENTITY = "adk:app:u:c"


@pytest.fixture
def chatted(store, settings):
    """The browser, once the handler has had a message."""

    def chatted(handler, history, identity="c"):
        inbox.handler("", attempts=2)(handler)
        mount(settings, inbox, lambda *_: identity, history=history)
        (browser := Browser()).write("Hello")
        while inbox.drain():
            testing.make_due(identity)
        return browser

    inbox = chatted.inbox = Inbox(store)
    return chatted


def shown(browser):
    question, reply = outline(browser.history())
    assert (question, replayed(events_in(browser.resume()))) == (["user", "Hello"], reply)
    assert browser.history()[0]["id"] == "u1"
    return reply[1:]


@pytest.mark.parametrize("use_responses", [True, False])
def test_the_sdks_own_models_send_no_mark_to_their_provider(chatted, store, use_responses):
    service = Service(use_responses)
    tool = agents.function_tool(lambda: "", name_override=CALL["name"], strict_mode=False)
    agent = agents.Agent("agent", model="any", tools=[tool])
    handler = partial(openai_agents.chat_turn, agent, run_config=service.config)
    browser = chatted(handler, openai_agents.chat_history(store))
    assert shown(browser) == [("output-available", ""), "reply 2"]
    browser.write("Again", "u2")
    chatted.inbox.drain()
    assert [each["id"] for each in browser.history()[::2]] == ["u1", "u2"]
    assert (len(service.requests), "continuity" in str(service.requests)) == (3, False)


def test_a_tool_of_the_sdk_that_needs_approval_fails_its_message(chatted, store):
    tool = scripted_openai.Payments().tool(needs_approval=True)
    agent = scripted_openai.agent_that(scripted_openai.refunds(7), tools=[tool])
    chatted(partial(openai_agents.chat_turn, agent), openai_agents.chat_history(store))
    assert "cannot wait for approval" in next(chatted.inbox.list_messages()).error


def runner_that(store, *replies, **options):
    class Model(scripted_adk.Model):
        async def generate_content_async(self, llm_request, stream=False):
            reply = next(script)
            yield (
                reply
                if isinstance(reply, LlmResponse)
                else LlmResponse(content=ModelContent(reply))
            )

    script, sessions = iter(replies), adk_adapter.ContinuitySessionService(store)
    agent = adk.Agent(name="agent", model=Model(script=None), **options)
    return adk.Runner(app_name="app", agent=agent, session_service=sessions)


def on_adk(chatted, store, runner):
    handler = partial(adk_adapter.chat_turn, runner)
    return chatted(handler, adk_adapter.chat_history(store), ADK_IDENTITY)


def tool() -> dict:
    """Fails."""
    return {"error": SECRET}


def test_adk_shows_thoughts_hides_errors_and_asks_a_failed_model_again(chatted, store):
    thinks = [Part(text="Hmm", thought=True), scripted_adk.call("tool")]
    down = LlmResponse(error_code="UNAVAILABLE", error_message=SECRET)
    runner = runner_that(store, thinks, down, "Sorry", tools=[tool])
    assert shown(on_adk(chatted, store, runner)) == ["Hmm", ("output-error",), "Sorry"]


def test_a_tool_of_adk_that_needs_confirmation_fails_its_message(chatted, store):
    tools = [FunctionTool(tool, require_confirmation=True)]
    on_adk(chatted, store, runner_that(store, [scripted_adk.call("tool")], tools=tools))
    assert "cannot wait for the confirmation" in next(chatted.inbox.list_messages()).error


def test_what_adk_has_rewound_is_not_shown(chatted, store):
    browser = on_adk(chatted, store, runner := runner_that(store, "One", "Two"))
    browser.write("Again", "u2")
    chatted.inbox.drain()
    ids = {"user_id": "u", "session_id": "c"}
    last = asyncio.run(runner.session_service.get_session(app_name="app", **ids)).events[-1]
    asyncio.run(runner.rewind_async(**ids, rewind_before_invocation_id=last.invocation_id))
    assert outline(browser.history()) == [["user", "Hello"], ["assistant", "One"]]


WITH_A_FRAMEWORK, PYDANTIC_TOOL, LANGGRAPH_TOOL, WITHOUT = examples_in("streaming-chat.md")
PAID = [("output-available", "paid 7"), "Done"]


def follow_manual(store, settings, *examples, **names):
    names |= {"inbox": (inbox := Inbox(store)), "store": store, "chat_urls": chat_urls}
    for each in examples:
        exec(each, names)
    mount(settings, inbox)
    settings.ROOT_URLCONF.urlpatterns[:] = [path("chat/", include(names["routes"]))]
    (browser := Browser()).write("Hello")
    inbox.drain()
    return inbox, browser


def approved(inbox, browser):
    browser.post(browser.answered()).close()
    inbox.drain()
    return shown(browser)


def pay(key, order):
    return f"paid {order}"


def test_the_manuals_handler_and_tool_for_pydantic_ai(store, settings):
    call = {0: DeltaToolCall("refund", '{"order": 7}')}
    agent = agent_that(call, "Done", output_type=[str, DeferredToolRequests])
    names = {"agent": agent, "pay": pay, "current_turn": current_turn}
    assert (
        approved(*follow_manual(store, settings, WITH_A_FRAMEWORK, PYDANTIC_TOOL, **names)) == PAID
    )


def test_the_manuals_tool_for_langgraph(chatted):
    exec(LANGGRAPH_TOOL, names := {"pay": pay, "current_turn": current_turn})
    call = {"name": "refund", "args": {"order": 7}, "id": "c"}
    script, saver = (
        iter([AIMessage("", tool_calls=[call]), AIMessage("Done")]),
        langgraph.ContinuitySaver(),
    )
    graph = graph_agents.agent(lambda messages: next(script), [names["refund"]], saver)
    handler, history = partial(langgraph.chat_turn, graph), langgraph.chat_history(graph)
    assert approved(chatted.inbox, chatted(handler, history, saver.identity("c"))) == PAID


def test_the_manuals_handler_without_a_framework(store, settings):
    async def model(messages):
        yield messages[-1]["parts"][0]["text"].upper()

    names = {"model": model, "identity": lambda request, chat_id: f"support:{chat_id}"}
    assert shown(follow_manual(store, settings, WITHOUT, **names)[1]) == ["HELLO"]
