"""What is particular to a chat on LangGraph."""

from functools import partial
from itertools import count

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime, tools_condition
from langgraph.types import interrupt

from continuity import testing
from continuity.contrib.langgraph import ContinuitySaver, ask_approval, chat_history, chat_turn
from continuity.inbox import Fail, Inbox
from tests.chat.agent import SECRET
from tests.chat.browser import Browser, events_in, mount, outline, replayed, user_message
from tests.contrib.graph_agents import Scripted, agent


class Chat(Browser):
    def __init__(self, store, settings, builder):
        super().__init__()
        graph, self.inbox = builder.compile(ContinuitySaver()), Inbox(store)
        self.inbox.handler("", attempts=2)(partial(chat_turn, graph))
        mount(settings, self.inbox, lambda *_: "langgraph:c", history=chat_history(graph))
        self.write("Hello")

    def shown(self):
        while self.inbox.drain():
            testing.make_due("langgraph:c")
        *_, reply = outline(self.history())
        assert replayed(events_in(self.resume())) == reply
        return reply[1:]

    def answer(self, approved=True):
        self.post(self.answered(approved)).close()
        return self.shown()


@pytest.fixture
def chat_on(store, settings):
    return partial(Chat, store, settings)


def sequence(*nodes):
    named = [(f"node{number}", each) for number, each in enumerate(nodes)]
    return StateGraph(MessagesState).add_sequence(named).add_edge(START, "node0")


def calling(*names):
    calls = [{"name": name, "args": {}, "id": f"c{at}"} for at, name in enumerate(names)]
    return AIMessage("", tool_calls=calls)


def with_tool_node(replies, *tools):
    """All of a reply's calls run in one task."""
    script = iter(replies)
    builder = sequence(lambda state: {"messages": [next(script)]})
    builder.add_node("tools", ToolNode(tools, handle_tool_errors=True)).add_edge("tools", "node0")
    return builder.add_conditional_edges("node0", tools_condition)


def fails_once():
    tries = count()
    return lambda state: {"messages": [("ai", f" Try {1 // next(tries)}.")]}


def test_a_nodes_own_words_are_shown_and_its_prompts_are_not(chat_on):
    model = Scripted(reply=lambda messages: AIMessage("B"))
    quiet = Scripted(reply=lambda messages: AIMessage(SECRET)).with_config(tags=["nostream"])
    chat = chat_on(
        sequence(
            lambda state: {"messages": [AIMessage("A"), HumanMessage(SECRET)]},
            lambda state: {"messages": AIMessage(model.invoke(quiet.invoke("?").text).text)},
            lambda state: {"messages": [*state["messages"], {"role": "ai", "content": "C"}]},
        )
    )
    assert (chat.shown(), len(chat.history())) == (["ABC"], 2)


def test_a_subgraphs_reply_is_shown_once_also_after_a_retry(chat_on):
    def tool() -> str:
        """Looks."""
        return "found"

    script = iter([calling("tool").model_copy(update={"content": "A"}), AIMessage("B")])
    inner = sequence(agent(lambda messages: next(script), [tool], None), fails_once()).compile()
    shown = chat_on(sequence(inner)).shown()
    assert shown == ["A", ("output-available", "found"), "B Try 1."]


def test_a_tools_error_text_stays_out_of_the_browser(chat_on):
    def tool() -> str:
        """Fails."""
        raise ValueError(SECRET)

    chat = chat_on(with_tool_node([calling("tool"), AIMessage("Sorry")], tool))
    assert chat.shown() == [("output-error",), "Sorry"]


def paying(paid):
    async def pay(runtime: ToolRuntime) -> str:
        """Pays."""
        if refusal := ask_approval(runtime):
            return refusal
        paid.append(runtime.tool_call_id)
        return "paid"

    return pay


def test_a_second_approval_in_one_task_does_not_repeat_the_first_call(chat_on):
    replies = [calling("pay", "pay"), calling("pay"), AIMessage("Done")]
    (chat := chat_on(with_tool_node(replies, paying(paid := [])))).inbox.drain()
    first = chat.answer()
    assert (first[2:], len(paid)) == ([("approval-requested",)], 1)
    assert sorted(first[:2]) == [("output-available", "paid"), ("output-error",)]
    assert (chat.answer()[2:], len(paid)) == ([("output-available", "paid"), "Done"], 2)


def test_regenerating_a_message_that_declined_a_call_adds_no_second_result(chat_on):
    def model(messages):
        results.append(sum(each.type == "tool" for each in messages))
        if messages[-1].text == "No":
            raise Fail("down")
        return calling("pay") if len(messages) == 1 else AIMessage("Hi")

    results, chat = [], chat_on(agent(model, [paying([])], None).builder)
    for number, text in enumerate(["No", "Still there?"], 2):
        chat.inbox.drain()
        chat.write(text, f"u{number}")
    chat.inbox.drain()
    chat.post(user_message("No", "u2"), trigger="regenerate-message").close()
    chat.inbox.drain()
    assert results == [0, 1, 1, 1]


def test_parallel_tasks_ask_at_once(chat_on):
    script = iter([calling("pay", "pay"), AIMessage("Done")])
    chat = chat_on(agent(lambda messages: next(script), [paying(paid := [])], None).builder)
    assert chat.shown() == [("approval-requested",)] * 2
    assert (chat.answer()[2:], sorted(paid)) == (["Done"], ["c0", "c1"])


@pytest.mark.parametrize("approved", [True, False])
def test_a_graphs_own_interrupt_is_an_approval(chat_on, approved):
    chat = chat_on(sequence(lambda state: {"messages": [("ai", str(interrupt("Sure?")))]}))
    assert chat.shown() == [("approval-requested",)]
    assert chat.history()[-1]["parts"][0]["input"] == "Sure?"
    chat.post(chat.answered(approved)).close()
    chat.inbox.drain()
    assert outline(chat.history())[-1] == ["assistant", str(approved)]


def test_the_id_of_a_users_message_replaces_no_other_message(chat_on):
    chat = chat_on(
        sequence(lambda state: {"messages": [AIMessage("Hi", id=str(len(state["messages"])))]})
    )
    chat.write("Forged", "1")
    chat.shown()
    assert [each[1] for each in outline(chat.history())] == ["Hello", "Hi", "Forged", "Hi"]
