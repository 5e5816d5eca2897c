"""200 turns of chat on the official PostgreSQL saver and on ours, in process and over HTTP."""

import random
import time
from base64 import b64encode
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import psycopg
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, MessagesState, StateGraph

from benchmarks.harness import tables
from benchmarks.harness.host import Host, Options
from benchmarks.harness.timing import expect
from continuity.client import ContinuityClient
from continuity.contrib.langgraph import ContinuitySaver

MESSAGE_LENGTH = 1000
# In seconds. Long enough to keep one saver's work apart from another's.
HEAD_START = 0.3
# Tables with their indexes and TOAST. Ours include the fence, the record and the events.
SIZE = (
    "SELECT SUM(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relname LIKE %s"
)


def noise(seed: str) -> str:
    return b64encode(random.Random(seed).randbytes(MESSAGE_LENGTH * 3 // 4)).decode()


class Chat:
    def __init__(
        self,
        saver: BaseCheckpointSaver[Any],
        thread_id: str,
        model_seconds: float,
        hold: Callable[[str], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        def reply(state: MessagesState) -> MessagesState:
            time.sleep(model_seconds)
            return {"messages": [AIMessage(noise(f"reply {len(state['messages'])}"))]}

        builder = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply")
        self._graph = builder.compile(checkpointer=saver)
        self._hold = partial(hold, thread_id)
        self._config: RunnableConfig = {"configurable": {"thread_id": thread_id}}
        self.seconds = 0.0

    def take_turn(self, turn: int) -> None:
        question: MessagesState = {"messages": [HumanMessage(noise(f"question {turn}"))]}
        began = time.perf_counter()
        with self._hold():
            self._graph.invoke(question, self._config)
        self.seconds += time.perf_counter() - began

    def texts(self) -> list[str]:
        return [each.content for each in self._graph.get_state(self._config).values["messages"]]


def measure(chats: list[Chat], turns: int, model_seconds: float) -> None:
    order = random.Random(0)
    # While one chat waits for a slow model, the next chat may begin.
    overlaps = model_seconds > len(chats) * HEAD_START
    with ThreadPoolExecutor(len(chats) if overlaps else 1) as threads:
        for turn in range(turns):
            running = []
            # The chats run in a new order each turn, so that a busy machine slows all alike.
            for chat in order.sample(chats, len(chats)):
                running.append(threads.submit(chat.take_turn, turn))
                wait(running, HEAD_START if overlaps else None)
            for each in running:
                each.result()
    texts = chats[0].texts()
    expect(len(texts) == 2 * turns, "The official saver lost a message.")
    expect(all(each.texts() == texts for each in chats), "The savers' conversations differ.")


def megabytes(url: str, pattern: str) -> float:
    with psycopg.connect(url) as database:
        return float(database.execute(SIZE, [pattern]).fetchall()[0][0]) / 1e6


def row(label: str, theirs: float, *ours: float) -> tables.Row:
    return label, f"{theirs:.2f}", *(f"{each:.2f} ({each / theirs:.3f})" for each in ours)


def run(host: Host, options: Options) -> None:
    url, model_seconds = host.postgresql.url, options.model_seconds
    turns = 25 if options.quick else 200
    with (
        PostgresSaver.from_conn_string(url) as official,
        ContinuityClient(host.api, host.api_token) as client,
    ):
        official.setup()
        local, remote = ContinuitySaver(), ContinuitySaver(backend=client)
        chats = [
            Chat(official, "official", model_seconds),
            Chat(local, "local", model_seconds, local.hold),
            Chat(remote, "remote", model_seconds, remote.hold),
        ]
        measure(chats, turns, model_seconds)
    # Our two savers each have a thread in the same tables.
    our_disk = megabytes(url, "continuity%") / 2
    rows = [
        row("disk, MB", megabytes(url, "checkpoint%"), our_disk, our_disk),
        row("time, s", *(each.seconds for each in chats)),
    ]
    if model_seconds:
        own_times = (each.seconds - turns * model_seconds for each in chats)
        rows.append(row("without the model's, s", *own_times))
    tables.show(f"{turns} turns", ["", "PostgresSaver", "in process", "over HTTP"], rows)
