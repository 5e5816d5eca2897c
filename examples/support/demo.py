"""Worker A is killed in mid-turn, after it has paid a refund. Worker B finishes the turn."""

import json
import multiprocessing
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from tempfile import TemporaryDirectory

import django
from django.core.management import call_command
from django.test import Client

from examples.takeover.__main__ import confirm

IDENTITY = "support:guest"
LONGEST_WAIT = 60


def work(demo: Connection) -> None:
    """A worker whose model tells the demo when it thinks, and waits to be told to go on."""

    def think() -> None:
        demo.send("thinking")
        demo.recv()

    django.setup()
    from examples.support import agents, model

    model.think, agents.FOLLOW_UP_AFTER = think, 1
    agents.inbox.run()


@contextmanager
def worker(name: str) -> Iterator[Connection]:
    """It is killed when the block ends."""
    spawning = multiprocessing.get_context("spawn")
    ours, theirs = spawning.Pipe()
    process = spawning.Process(target=work, args=(theirs,))
    process.start()
    print(f"\nWorker {name} (pid {process.pid}) is running.")
    try:
        yield ours
    finally:
        process.kill()
        process.join()


def until_it_thinks(model: Connection) -> None:
    if not model.poll(LONGEST_WAIT):
        sys.exit("FAILED: the worker never asked its model.")
    model.recv()


def let_it_answer(model: Connection, times: int) -> None:
    for _ in range(times):
        until_it_thinks(model)
        model.send("go on")


def write(message_id: str, text: str) -> None:
    print(f"  The customer writes: {text}")
    Client().post("/guest/", {"id": message_id, "text": text})


def run() -> None:
    from examples.support import payments
    from examples.support.agents import inbox, store

    with worker("A") as model:
        write("first", "I would like a refund.")
        until_it_thinks(model)
        write("second", "It is order 1042.")
        model.send("go on")
        let_it_answer(model, 1)
        until_it_thinks(model)
        confirm(payments.refunded_orders() == ["1042"], "A took both messages, and paid the refund")
    print("Worker A is killed with SIGKILL, before it has answered.")
    confirm(store.load_current(IDENTITY) is None, "nothing of A's turn was committed")

    with worker("B") as model:
        # A's two replies are recorded. B would wait in vain for a second go-ahead.
        let_it_answer(model, 1)
        both = [inbox.get(IDENTITY, each, wait=LONGEST_WAIT) for each in ("first", "second")]
        finished = all(each and (each.state, each.attempts) == ("done", 2) for each in both)
        confirm(finished, "B finished the turn, and asked the model only for its last reply")
        let_it_answer(model, 1)
        *_, timer = inbox.list_messages(identity=IDENTITY)
        inbox.get(IDENTITY, timer.message_id, wait=LONGEST_WAIT)
    state = store.load_current(IDENTITY)
    chat = json.loads(state.data) if state else []
    print(*(f"  {line['role']}: {line['text']}" for line in chat), sep="\n")
    roles = " ".join(line["role"] for line in chat)
    confirm(roles == "user user agent tool agent timer agent", "the chat has each line once")
    confirm(payments.refunded_orders() == ["1042"], "the refund was paid once")


def main() -> None:
    print("\nA support chat on the inbox, on SQLite.")
    with TemporaryDirectory() as directory:
        os.environ["SUPPORT_DATABASE"] = os.path.join(directory, "support.sqlite3")
        os.environ["DJANGO_SETTINGS_MODULE"] = "examples.support.settings"
        django.setup()
        call_command("migrate", verbosity=0)
        run()


if __name__ == "__main__":
    main()
