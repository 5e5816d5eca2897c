"""200 turns of chat on the official PostgreSQL saver and on ours, in process and over HTTP.

DATABASE_URL=postgresql://... python -m benchmarks.langgraph
"""

import argparse
import os
import random
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

import psycopg
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, MessagesState, StateGraph

from benchmarks.harness import servers
from benchmarks.harness.host import api_token, migrated
from continuity.client import ContinuityClient
from continuity.contrib.langgraph import ContinuitySaver

MESSAGE_LENGTH = 1000
# In seconds. Long enough to keep one saver's work apart from another's.
HEAD_START = 0.3
# With their indexes and TOAST. Ours include the fence, the record and the events.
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


@contextmanager
def scratch_database(url: str) -> Iterator[str]:
    name = f"continuity_benchmark_{uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(url)._replace(path=f"/{name}").geturl()
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


def measure(chats: list[Chat], turns: int, model_seconds: float) -> None:
    order = random.Random(0)
    # While one waits for a slow model, the next may begin.
    overlaps = model_seconds > len(chats) * HEAD_START
    with ThreadPoolExecutor(len(chats) if overlaps else 1) as threads:
        for turn in range(turns):
            running = []
            # They take turns in a new order, so that a busy machine slows all alike.
            for chat in order.sample(chats, len(chats)):
                running.append(threads.submit(chat.take_turn, turn))
                wait(running, HEAD_START if overlaps else None)
            for each in running:
                each.result()
    if len(texts := chats[0].texts()) != 2 * turns or any(each.texts() != texts for each in chats):
        raise SystemExit("The savers did not all end with the same whole conversation.")


def megabytes(url: str, tables: str) -> float:
    with psycopg.connect(url) as database:
        return float(database.execute(SIZE, [tables]).fetchall()[0][0]) / 1e6


def show(label: str, theirs: float, *ours: float) -> None:
    cells = [f"{theirs:.2f}", *(f"{each:.2f} ({each / theirs:.3f})" for each in ours)]
    print(f"{label:<24}", *(f"{each:>16}" for each in cells), sep="  ")


def compare(url: str, scratch: Path, turns: int, model_seconds: float) -> None:
    with (
        PostgresSaver.from_conn_string(url) as official,
        servers.gunicorn(scratch) as api,
        ContinuityClient(api, api_token()) as client,
    ):
        official.setup()
        local, remote = ContinuitySaver(), ContinuitySaver(backend=client)
        chats = [
            Chat(official, "official", model_seconds),
            Chat(local, "local", model_seconds, local.hold),
            Chat(remote, "remote", model_seconds, remote.hold),
        ]
        measure(chats, turns, model_seconds)
    names = "PostgresSaver", "in process", "over HTTP"
    print(f"{f'{turns} turns':<24}", *(f"{each:>16}" for each in names), sep="  ")
    # Ours have two threads in the same tables.
    show("disk, MB", megabytes(url, "checkpoint%"), megabytes(url, "continuity%") / 2)
    show("time, s", *(each.seconds for each in chats))
    if model_seconds:
        show("without the model's, s", *(each.seconds - turns * model_seconds for each in chats))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=200)
    parser.add_argument("--model-seconds", type=float, default=0, help="How long a reply takes.")
    options = parser.parse_args()
    if options.turns < 1 or options.model_seconds < 0:
        parser.error("--turns must be at least 1, and --model-seconds at least 0.")
    if not os.environ.get("DATABASE_URL", "").startswith("postgres"):
        parser.error("DATABASE_URL must name a PostgreSQL server, to make a scratch database on.")
    with scratch_database(os.environ["DATABASE_URL"]) as url:
        os.environ.update(DATABASE_URL=url, DJANGO_CONN_MAX_AGE="600")
        with migrated() as unused:
            compare(url, unused.parent, options.turns, options.model_seconds)


if __name__ == "__main__":
    main()
