"""What is particular to a chat on Pydantic AI."""

from functools import partial

import pytest
from pydantic_ai import Agent, DeferredToolRequests, ModelRetry, Tool, ToolReturn
from pydantic_ai.models.function import DeltaThinkingPart, DeltaToolCall, FunctionModel

from continuity.contrib.pydantic_ai import ContinuityDurability, chat_history, chat_turn
from continuity.inbox import Inbox
from tests.chat.agent import SECRET
from tests.chat.browser import Browser, events_in, mount, outline, replayed


def agent_that(*replies, name="agent", capabilities=None, **options):
    async def stream(messages, info):
        yield next(script)

    script, model = iter(replies), FunctionModel(stream_function=stream)
    capabilities = [ContinuityDurability()] if capabilities is None else capabilities
    return Agent(model, name=name, capabilities=capabilities, **options)


def calls(*names):
    return {at: DeltaToolCall(name, "{}", tool_call_id=f"c{at}") for at, name in enumerate(names)}


@pytest.fixture
def chatted(store, settings):
    """The inbox and the browser, once the agent has handled a message."""

    def chatted(agent):
        (inbox := Inbox(store)).handler("chat:", attempts=1)(partial(chat_turn, agent))
        mount(settings, inbox, history=chat_history(store))
        (browser := Browser()).write("Hello")
        inbox.drain()
        return inbox, browser

    return chatted


def shown(browser):
    question, reply = outline(browser.history())
    assert (question, replayed(events_in(browser.resume()))) == (["user", "Hello"], reply)
    return reply[1:]


def tool(function, **options):
    return Tool(function, name="tool", takes_ctx=False, **options)


@pytest.mark.parametrize(
    ("visibility", "parts"), [("private", []), ("redacted", [("output-available", "[REDACTED]")])]
)
def test_a_tools_visibility_is_obeyed(chatted, visibility, parts):
    tools = [tool(lambda: SECRET, ui_visibility=visibility)]
    _, browser = chatted(agent_that(calls("tool"), "Done", tools=tools))
    assert shown(browser) == [*parts, "Done"]


def test_what_is_meant_for_the_model_stays_out_of_the_browser(chatted):
    def refuse():
        raise ModelRetry(SECRET)

    tools = [refuse, tool(lambda: ToolReturn("ok", content=SECRET))]
    agent = agent_that(calls("refuse", "tool"), "Done", tools=tools, system_prompt=SECRET)
    assert shown(chatted(agent)[1]) == [("output-error",), ("output-available", "ok"), "Done"]


def test_an_agent_that_a_tool_runs_does_not_speak_to_the_user(chatted):
    async def ask():
        return len((await agent_that(SECRET, name="inner").run("Hi")).output)

    _, browser = chatted(agent_that(calls("ask"), "Done", tools=[ask]))
    assert shown(browser) == [("output-available", len(SECRET)), "Done"]


def test_reasoning_is_shown_and_the_agents_own_handler_still_gets_the_events(chatted):
    async def listen(ctx, events):
        heard.extend([each.event_kind async for each in events])

    heard, capabilities = [], [ContinuityDurability(event_stream_handler=listen)]
    thinks = {9: DeltaThinkingPart(content="Hmm")} | calls("tool")
    agent = agent_that(thinks, "Done", tools=[tool(lambda: 1)], capabilities=capabilities)
    assert shown(chatted(agent)[1]) == ["Hmm", ("output-available", 1), "Done"]
    assert {"part_start", "function_tool_result"} <= set(heard)


def test_a_call_id_that_the_model_uses_again_needs_a_new_approval(chatted):
    paid = []
    tools = [lambda: "looked", Tool(lambda: paid.append(1), name="pay", requires_approval=True)]
    script = calls("pay", "<lambda>"), calls("pay"), "Done"
    inbox, browser = chatted(
        agent_that(*script, tools=tools, output_type=[str, DeferredToolRequests])
    )
    first = browser.answered()
    for _ in range(2):
        browser.post(first).close()
        inbox.drain()
    done = ("output-available", None), ("output-available", "looked")
    assert (shown(browser), paid) == ([*done, ("approval-requested",)], [1])


def test_an_agent_without_the_capability_is_refused(chatted):
    inbox, _ = chatted(agent_that("Hi", capabilities=[]))
    assert "ContinuityDurability" in next(inbox.list_messages()).error
