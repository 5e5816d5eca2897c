"""Worker A is killed after it has paid a refund, and worker B while its reply streams.

Each time the next worker finishes the turn. Then a reply of worker C is stopped.
"""

import json
import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from multiprocessing.connection import Connection
from tempfile import TemporaryDirectory

import django
from django.core.management import call_command
from django.test import Client

from continuity.types import Chunk
from examples.takeover.__main__ import confirm

IDENTITY = "support:guest"
VISITOR = "support:visitor"
LONGEST_WAIT = 60
HALF_A_REPLY = 8


def work(demo: Connection, wording: int) -> None:
    """A worker whose model tells the demo when it thinks, and is told how many words to write."""
    django.setup()
    from examples.support import agents, model

    hangs_after, write = None, model.write

    def think() -> None:
        nonlocal hangs_after
        demo.send("thinking")
        hangs_after = demo.recv()

    def write_or_hang(text: str) -> Iterator[str]:
        most = hangs_after
        yield from islice(write(text), most)
        if most is not None:
            threading.Event().wait()

    model.think, model.write, model.OFFERS = think, write_or_hang, [model.OFFERS[wording]]
    model.SECONDS_PER_WORD, agents.FOLLOW_UP_AFTER = 0.05, 1
    agents.inbox.run()


@contextmanager
def worker(name: str, wording: int = 0) -> Iterator[Connection]:
    """It is killed when the block ends."""
    spawning = multiprocessing.get_context("spawn")
    ours, theirs = spawning.Pipe()
    process = spawning.Process(target=work, args=(theirs, wording))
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


def let_it_answer(model: Connection, hang_after: int | None = None) -> None:
    until_it_thinks(model)
    model.send(hang_after)


def write(message_id: str, text: str, customer: str = "guest") -> None:
    print(f"  The {customer} writes: {text}")
    Client().post(f"/{customer}/", {"id": message_id, "text": text})


def show(chunks: Iterator[Chunk]) -> list[Chunk]:
    """Prints each chunk as it arrives."""
    shown = []
    print("  The visitor reads: ", end="", flush=True)
    for chunk in chunks:
        shown.append(chunk)
        other = f"[end: {chunk.state}]" if chunk.state else f"[{chunk.kind}] "
        print(text_of([chunk]).replace("\n", " ") or other, end="", flush=True)
    print()
    return shown


def text_of(chunks: list[Chunk]) -> str:
    return b"".join(each.data or b"" for each in chunks).decode()


def chat_of(identity: str) -> list[dict[str, str]]:
    from examples.support.agents import store

    state = store.load_current(identity)
    return json.loads(state.data) if state else []


def begin_refund(model: Connection) -> None:
    from examples.support import payments

    write("first", "I would like a refund.")
    until_it_thinks(model)
    write("second", "It is order 1042.")
    model.send(None)
    let_it_answer(model)
    until_it_thinks(model)
    confirm(payments.refunded_orders() == ["1042"], "A took both messages, and paid the refund")


def finish_refund(model: Connection) -> None:
    from examples.support import payments
    from examples.support.agents import inbox

    # A's two replies are recorded. B would wait in vain for a second go-ahead.
    let_it_answer(model)
    both = [inbox.get(IDENTITY, each, wait=LONGEST_WAIT) for each in ("first", "second")]
    finished = all(each and (each.state, each.attempts) == ("done", 2) for each in both)
    confirm(finished, "B finished the turn, and asked the model only for its last reply")
    let_it_answer(model)
    *_, timer = inbox.list_messages(identity=IDENTITY)
    inbox.get(IDENTITY, timer.message_id, wait=LONGEST_WAIT)
    chat = chat_of(IDENTITY)
    print(*(f"  {line['role']}: {line['text']}" for line in chat), sep="\n")
    roles = " ".join(line["role"] for line in chat)
    confirm(roles == "user user agent tool agent timer agent", "the chat has each line once")
    confirm(payments.refunded_orders() == ["1042"], "the refund was paid once")


def begin_reply(model: Connection, message_id: str, text: str) -> tuple[Iterator[Chunk], str]:
    """Returns the open stream and its text so far. The model hangs halfway through its reply."""
    from examples.support.agents import inbox

    write(message_id, text, "visitor")
    reader = inbox.stream(VISITOR, message_id, timeout=LONGEST_WAIT)
    let_it_answer(model, hang_after=HALF_A_REPLY)
    return reader, text_of(show(islice(reader, HALF_A_REPLY)))


def finish_reply(model: Connection, reader: Iterator[Chunk], dead_text: str) -> None:
    from examples.support.agents import inbox

    let_it_answer(model)
    rest = show(reader)
    confirm([each.kind for each in rest[:1]] == ["reset"], "the reader was told to drop B's words")
    saved = "".join(f"{line['text']}\n" for line in chat_of(VISITOR) if line["role"] == "agent")
    confirm(bool(saved) and not saved.startswith(dead_text), "C's model answered in other words")
    confirm(text_of(rest) == saved, "the reader now has exactly the reply that C committed")
    late = list(inbox.stream(VISITOR, "hello", timeout=LONGEST_WAIT))
    confirm(late == rest[1:], "a reader who comes later gets the same, and nothing of B's")


def stop_reply(model: Connection) -> None:
    from examples.support.agents import inbox

    print("\nC's model hangs in its next reply, and the visitor stops it.")
    reader, _ = begin_reply(model, "stopped", "Tell me again.")
    inbox.interrupt(VISITOR, "stopped", grace=0)
    confirm([each.state for each in show(reader)] == ["cancelled"], "the stop ended the stream")
    write("next", "Refund, please.", "visitor")
    let_it_answer(model)
    show(inbox.stream(VISITOR, "next", timeout=LONGEST_WAIT))
    asked = [line["text"] for line in chat_of(VISITOR) if line["role"] == "user"]
    confirm(asked == ["Hello!", "Refund, please."], "the chat went on without the stopped turn")


def run() -> None:
    with worker("A") as model:
        begin_refund(model)
    print("Worker A is killed with SIGKILL, before it has answered.")
    confirm(not chat_of(IDENTITY), "nothing of A's turn was committed")

    with worker("B") as model:
        finish_refund(model)
        print("\nWorker B streams a reply in another chat.")
        reader, text = begin_reply(model, "hello", "Hello!")
        confirm(bool(text) and not chat_of(VISITOR), "the words came before their turn committed")
    print("Worker B is killed with SIGKILL, in mid-sentence.")

    with worker("C", wording=1) as model:
        finish_reply(model, reader, text)
        stop_reply(model)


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
