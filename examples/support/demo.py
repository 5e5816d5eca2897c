"""Worker A is killed after it has paid a refund, and worker B while its reply streams.

Each time the next worker finishes the turn. Then a reply of worker C is stopped.
"""

import asyncio
import json
import multiprocessing
import os
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from tempfile import TemporaryDirectory
from typing import Any

import django
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.test import Client, override_settings

from examples.takeover.__main__ import confirm

LONGEST_WAIT = 60
HALF_A_REPLY = 8

Event = dict[str, Any]


def work(demo: Connection, wording: int) -> None:
    """A worker whose model tells the demo when it thinks, and is told how many words to write."""
    django.setup()
    from examples.support import agents, model

    hangs_after, write = None, model.write

    async def think() -> None:
        nonlocal hangs_after
        demo.send("thinking")
        hangs_after = await asyncio.to_thread(demo.recv)

    async def write_or_hang(text: str) -> AsyncIterator[str]:
        written = 0
        async for word in write(text):
            yield word
            if (written := written + 1) == hangs_after:
                await asyncio.Event().wait()

    model.think, model.write, model.OFFERS = think, write_or_hang, [model.OFFERS[wording]]
    model.SECONDS_PER_WORD, agents.FOLLOW_UP_AFTER = 0.03, 1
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


class Page:
    """Makes a browser's requests."""

    def __init__(self) -> None:
        self._client = Client()
        self._client.force_login(get_user_model().objects.create(username="guest"))

    def write(self, message_id: str, text: str) -> Iterator[Event]:
        print(f"  The guest writes: {text}")
        parts = [{"type": "text", "text": text}]
        return self._post({"id": message_id, "role": "user", "parts": parts})

    def approve(self) -> None:
        print("  The guest approves.")
        *_, reply = self.messages()
        reply["parts"][-1]["state"] = "approval-responded"
        reply["parts"][-1]["approval"]["approved"] = True
        self._post(reply)

    def stop(self) -> None:
        self._client.post("/chat/ai-sdk/main/stop")

    def resume(self) -> Iterator[Event]:
        return self._events_in(self._client.get("/chat/ai-sdk/main/stream"))

    def messages(self) -> Any:
        return self._client.get("/chat/ai-sdk/main").json()

    def _post(self, message: Event) -> Iterator[Event]:
        body = {"id": "main", "messages": [message]}
        return self._events_in(self._client.post("/chat/ai-sdk", body, "application/json"))

    def _events_in(self, response: Any) -> Iterator[Event]:
        lines = (line for write in response for line in write.splitlines())
        return (json.loads(line[6:]) for line in lines if line.startswith(b"data: {"))


def read(events: Iterator[Event], most: int | None = None) -> tuple[str, Event]:
    """Prints each word as it arrives. Returns the text and the last event."""
    words: list[str] = []
    print("  The guest reads: ", end="")
    for event in events:
        if "delta" in event:
            words.append(event["delta"])
            print(words[-1], end="", flush=True)
        elif event["type"] in ("tool-approval-request", "tool-output-available", "error"):
            print(f" [{event.get('output') or event.get('errorText') or 'Approve?'}] ", end="")
        if len(words) == most:
            break
    print()
    return "".join(words), event


def begin_refund(page: Page, model: Connection) -> None:
    from examples.support import payments

    reply = page.write("refund", "Refund order 1042")
    let_it_answer(model)
    read(reply)
    confirm(not payments.refunded_orders(), "the turn ended with a question, and paid nothing")
    page.approve()
    until_it_thinks(model)
    confirm(payments.refunded_orders() == [1042], "A paid the refund")


def finish_refund(page: Page, model: Connection) -> None:
    from examples.support import payments

    until_it_thinks(model)
    events = page.resume()
    model.send(None)
    text, _ = read(events)
    confirm("receipt 1" in text, "B finished the reply, with the receipt that A had recorded")
    confirm(payments.refunded_orders() == [1042], "the refund was paid once")
    let_it_answer(model)
    # Nothing tells a page of a timer's reply, so it polls.
    give_up_at = time.monotonic() + LONGEST_WAIT
    while len(page.messages()) < 3 and time.monotonic() < give_up_at:
        time.sleep(0.1)
    confirm("arrived" in read(page.resume())[0], "a timer made the agent follow up")


def finish_reply(page: Page, model: Connection, events: Iterator[Event], dead_text: str) -> None:
    let_it_answer(model)
    confirm(read(events)[1].get("errorText") == "resume", "the page was told to drop B's words")
    text, _ = read(page.resume())
    confirm(not text.startswith(dead_text), "C's model answered in other words")
    saved = page.messages()[-1]["parts"][0]["text"]
    confirm(text == saved, "the page now has exactly the reply that C committed")


def stop_reply(page: Page, model: Connection) -> None:
    print("\nC's model hangs in its next reply, and the guest stops it.")
    events = page.write("stopped", "Tell me again.")
    let_it_answer(model, hang_after=HALF_A_REPLY)
    text, _ = read(events, HALF_A_REPLY)
    page.stop()
    confirm([*events][-1] == {"type": "finish"}, "the stop ended the reply")
    confirm(page.messages()[-1]["parts"][0]["text"] == text, "the chat kept what had been said")


def run(page: Page) -> None:
    with worker("A") as model:
        begin_refund(page, model)
    print("Worker A is killed with SIGKILL, before it has answered.")

    with worker("B") as model:
        finish_refund(page, model)
        events = page.write("hello", "What else can you do?")
        let_it_answer(model, hang_after=HALF_A_REPLY)
        text, _ = read(events, HALF_A_REPLY)
        is_unanswered = page.messages()[-1]["id"] == "hello"
        confirm(bool(text) and is_unanswered, "the words came before their turn committed")
    print("Worker B is killed with SIGKILL, in mid-sentence.")

    with worker("C", wording=1) as model:
        finish_reply(page, model, events, text)
        stop_reply(page, model)


def main() -> None:
    print("\nA support chat on the inbox, on SQLite.")
    with TemporaryDirectory() as directory:
        os.environ["SUPPORT_DATABASE"] = os.path.join(directory, "support.sqlite3")
        os.environ.update(DJANGO_SETTINGS_MODULE="examples.support.settings", MODEL="")
        django.setup()
        call_command("migrate", verbosity=0)
        # Django's test client has no threads, so by default no response would wait for a reply.
        with override_settings(CONTINUITY={"MAX_LONG_POLLS": 10}):
            run(Page())


if __name__ == "__main__":
    main()
