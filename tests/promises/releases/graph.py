"""The graph of the stored threads. Their interrupted runs resume in it, so its nodes stay."""

import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from continuity.contrib.langgraph import ContinuitySaver

SAVER = ContinuitySaver()


class Chat(TypedDict):
    log: Annotated[list, operator.add]
    document: str


class Review(TypedDict):
    document: str
    verdict: str


def ask(state):
    verdict = interrupt({"question": "承認?"})
    return {"document": f"{state['document']} {verdict}"}


REVIEW = (
    StateGraph(Review)
    .add_node("prépare", lambda state: {"verdict": "pending"})
    .add_node(ask)
    .add_edge(START, "prépare")
    .add_edge("prépare", "ask")
    .compile()
)

# `note` ends in the step that `review` interrupts, so its writes stay pending.
GRAPH = (
    StateGraph(Chat)
    .add_node("draft", lambda state: {"document": state["document"] + " drafted"})
    .add_node("note", lambda state: {"log": ["noted " * 400]})
    .add_node("review", REVIEW)
    .add_edge(START, "draft")
    .add_edge("draft", "note")
    .add_edge("draft", "review")
    .compile(SAVER)
)


def on(thread_id):
    return {"configurable": {"thread_id": thread_id}}


def run(thread_id, given):
    with SAVER.hold(thread_id, holder="graph"):
        return GRAPH.invoke(given, on(thread_id), durability="sync")
