"""200 turns of chat on the official PostgreSQL saver and on ours: their disk and their time.

DATABASE_URL=postgresql://... python -m benchmarks.langgraph
"""

import argparse
import os
import random
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

import psycopg
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, MessagesState, StateGraph

from benchmarks.host import migrated

MESSAGE_LENGTH = 1000
THREAD: RunnableConfig = {"configurable": {"thread_id": "chat"}}
# With their indexes and TOAST. Ours include the fence, the record and the events.
SIZE = (
    "SELECT SUM(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relname LIKE %s"
)


def noise(seed: str) -> str:
    return b64encode(random.Random(seed).randbytes(MESSAGE_LENGTH * 3 // 4)).decode()


def reply(state: MessagesState) -> MessagesState:
    return {"messages": [AIMessage(noise(f"reply {len(state['messages'])}"))]}


class Chat:
    def __init__(
        self,
        saver: BaseCheckpointSaver[Any],
        tables: str,
        hold: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        builder = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply")
        self._graph = builder.compile(checkpointer=saver)
        self._hold = hold
        self.tables = tables

    def timed_turn(self, turn: int) -> float:
        question: MessagesState = {"messages": [HumanMessage(noise(f"question {turn}"))]}
        began = time.perf_counter()
        with self._hold():
            self._graph.invoke(question, THREAD)
        return time.perf_counter() - began

    def texts(self) -> list[str]:
        return [each.content for each in self._graph.get_state(THREAD).values["messages"]]


@contextmanager
def scratch_database(url: str) -> Iterator[str]:
    name = f"continuity_benchmark_{uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(url)._replace(path=f"/{name}").geturl()
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


def measure(official: Chat, ours: Chat, turns: int, url: str) -> None:
    seconds: dict[Chat, float] = {official: 0, ours: 0}
    for turn in range(turns):
        # They alternate, and so does who goes first, so that a busy machine slows both alike.
        for chat in (official, ours) if turn % 2 else (ours, official):
            seconds[chat] += chat.timed_turn(turn)
    if len(ours.texts()) != 2 * turns or ours.texts() != official.texts():
        raise SystemExit("The two savers did not end with the same whole conversation.")
    with psycopg.connect(url) as database:
        megabytes = {
            chat: float(database.execute(SIZE, [chat.tables]).fetchall()[0][0]) / 1e6
            for chat in seconds
        }
    print(f"{f'{turns} turns':<12}{'PostgresSaver':>16}{'ContinuitySaver':>18}{'ratio':>8}")
    for label, figures in (("disk, MB", megabytes), ("time, s", seconds)):
        left, right = figures[official], figures[ours]
        print(f"{label:<12}{left:>16.2f}{right:>18.2f}{right / left:>8.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=200)
    parser.add_argument(
        "--hold-each-turn", action="store_true", help="Instead of one hold for the whole chat."
    )
    options = parser.parse_args()
    if options.turns < 1:
        parser.error("--turns must be at least 1.")
    if not os.environ.get("DATABASE_URL", "").startswith("postgres"):
        parser.error("DATABASE_URL must name a PostgreSQL server, to make a scratch database on.")
    with scratch_database(os.environ["DATABASE_URL"]) as url:
        os.environ["DATABASE_URL"] = url
        with migrated(), PostgresSaver.from_conn_string(url) as official:
            from continuity.contrib.langgraph import ContinuitySaver

            official.setup()
            saver = ContinuitySaver()
            hold = partial(saver.hold, "chat")
            each_turn, whole = (
                (hold, nullcontext) if options.hold_each_turn else (nullcontext, hold)
            )
            with whole():
                ours = Chat(saver, "continuity%", each_turn)
                measure(Chat(official, "checkpoint%"), ours, options.turns, url)


if __name__ == "__main__":
    main()
