"""Two processes share one thread: with LangGraph's SqliteSaver, then with ours.

python -m examples.comparison.langgraph
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph

from examples.comparison.harness import compare
from examples.comparison.workers import WAIT, Model, Terms
from examples.takeover.worker import set_up_django


def config_of(conversation: str) -> RunnableConfig:
    return {"configurable": {"thread_id": conversation}}


def run(saver: BaseCheckpointSaver[Any], conversation: str, question: str, model: Model) -> None:
    def reply(state: MessagesState) -> MessagesState:
        return {"messages": [AIMessage(model([each.text for each in state["messages"]]))]}

    graph = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile(saver)
    asked: MessagesState = {"messages": [HumanMessage(question)]}
    # So that the question is stored by the time that a worker is frozen in its model.
    graph.invoke(asked, config_of(conversation), durability="sync")


def head_in(saver: BaseCheckpointSaver[Any], conversation: str) -> list[str]:
    checkpoint = saver.get(config_of(conversation))
    return [each.text for each in checkpoint["channel_values"]["messages"]] if checkpoint else []


@dataclass(frozen=True)
class Theirs:
    database: Path
    name = "SqliteSaver"

    def take_turn(self, conversation: str, question: str, model: Model, terms: Terms) -> None:
        with self._saver() as saver:
            run(saver, conversation, question, model)

    def head(self, conversation: str) -> list[str]:
        with self._saver() as saver:
            return head_in(saver, conversation)

    @contextmanager
    def _saver(self) -> Iterator[SqliteSaver]:
        connection = sqlite3.connect(self.database, timeout=WAIT, check_same_thread=False)
        with closing(connection):
            yield SqliteSaver(connection)


@dataclass(frozen=True)
class Ours:
    database: Path
    name = "ContinuitySaver"

    def take_turn(self, conversation: str, question: str, model: Model, terms: Terms) -> None:
        from continuity.contrib.langgraph import ContinuitySaver

        saver = ContinuitySaver()
        with saver.hold(conversation, ttl=terms.ttl, wait=terms.wait):
            run(saver, conversation, question, model)

    def head(self, conversation: str) -> list[str]:
        from continuity.contrib.langgraph import ContinuitySaver

        return head_in(ContinuitySaver(), conversation)


def main() -> None:
    with TemporaryDirectory() as directory:
        ours = Ours(Path(directory, "ours.sqlite3"))
        theirs = Theirs(Path(directory, "langgraph.sqlite3"))
        compare(theirs, ours, partial(set_up_django, ours.database, "continuity.contrib.langgraph"))


if __name__ == "__main__":
    main()
