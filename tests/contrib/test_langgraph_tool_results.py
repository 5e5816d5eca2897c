"""A tool call that a message left without a result does not harm the next message."""

from functools import reduce
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.channels import DeltaChannel
from langgraph.graph import MessagesState, add_messages
from langgraph.types import interrupt

from continuity.contrib.langgraph.runs.tool_results import UNFINISHED
from tests.contrib.graph_agents import agent
from tests.contrib.graph_turns import Flaky, in_one_setup, in_two_setups
from tests.contrib.graphs import IDENTITY, chain, on


def add_all(messages, updates):
    return reduce(add_messages, updates, messages)


class DeltaMessages(TypedDict):
    messages: Annotated[list, DeltaChannel(add_all)]
    remaining_steps: int


class Support:
    """An agent whose model refunds the orders 7 and 8 on request. The refund of 8 never ends."""

    def __init__(self, chat, trouble="raises", has_memory=False, attempts=1, **options):
        def reply(messages):
            self.seen = [(each.type, each.text) for each in messages]
            if messages[-1].text == "flaky":
                chat.fail_once("model")
            if messages[-1].text != "refund":
                return AIMessage(f"re {messages[-1].text}")
            calls = [{"name": "refund", "args": {"order": n}, "id": f"call{n}"} for n in (7, 8)]
            return AIMessage("", tool_calls=calls)

        def refund(order: int) -> str:
            """Refunds an order."""
            if order == 8 and trouble == "asks":
                interrupt("8?")
            if order == 8:
                raise Flaky
            return "paid"

        def script(turn):
            yield {"messages": [turn.message.data.decode()]}

        def call(state):
            return {"messages": inner.invoke({"messages": state["messages"][-1:]})["messages"][-1:]}

        inner = agent(reply, [refund], True if has_memory else chat.saver, **options)
        self.graph = chain(chat.saver, MessagesState, call=call) if has_memory else inner
        # One at a time, so that 7 has finished when 8 raises.
        self.graph = self.graph.with_config(max_concurrency=1)
        chat.handle(self.graph, script, attempts)


BEFORE = [("human", "refund"), ("ai", ""), ("tool", "paid"), ("tool", UNFINISHED)]
AFTER = [("human", "b"), ("ai", "re b"), ("human", "c")]


@in_two_setups
@pytest.mark.parametrize("ending", ["failed", "cancelled", "done"])
def test_messages_after_an_unfinished_tool_call_get_replies(chat, ending):
    trouble = "asks" if ending == "done" else "raises"
    support = Support(chat, trouble, attempts=12 if ending == "cancelled" else 1)
    chat.attempt("refund")
    if ending == "cancelled":
        chat.inbox.cancel(IDENTITY, "refund")
    assert chat.inbox.get(IDENTITY, "refund").state == ending
    assert chat.finish("b", "c") == ["done"] * 2
    assert support.seen == BEFORE + AFTER


@in_two_setups
@pytest.mark.parametrize(
    "options",
    [{}, {"has_memory": True}, {"state_schema": DeltaMessages}],
    ids=["plain", "subgraph", "delta"],
)
def test_missing_tool_results_are_stored_with_the_next_input(chat, options):
    support = Support(chat, attempts=2, **options)
    assert chat.finish("refund", "flaky") == ["failed", "done"]
    assert chat.finish("b", "c") == ["done"] * 2
    assert support.seen == [*BEFORE, ("human", "flaky"), ("ai", "re flaky"), *AFTER]


@in_one_setup
def test_a_thread_that_already_failed_on_a_call_without_a_result_recovers(chat):
    support = Support(chat)
    chat.finish("refund")
    with chat.saver.hold("t"), pytest.raises(ValueError, match="tool_calls"):
        support.graph.invoke({"messages": ["x"]}, on())
    assert chat.finish("b") == ["done"]
    assert support.seen == [*BEFORE[:2], *[("tool", UNFINISHED)] * 2, ("human", "x"), AFTER[0]]


@in_one_setup
@pytest.mark.parametrize("is_paused", [False, True])
def test_a_tool_result_in_the_input_is_not_duplicated(chat, is_paused):
    def reply(state):
        call = AIMessage("", tool_calls=[{"name": "ask", "args": {}, "id": "1"}])
        return {"messages": [call] if len(state["messages"]) == 1 else []}

    def wait(state):
        if is_paused and len(state["messages"]) == 2:
            interrupt("?")

    def script(turn):
        result = ToolMessage("mine", tool_call_id="1")
        yield {"messages": ["hi" if turn.message.message_id == "a" else result]}

    chat.handle(graph := chain(chat.saver, MessagesState, reply=reply, wait=wait), script)
    chat.finish("a", "b")
    assert [each.text for each in graph.get_state(on()).values["messages"]] == ["hi", "", "mine"]
