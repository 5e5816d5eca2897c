"""What the measurements of streams share: the ways to reach the store, a worker and its chunks."""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from uuid import uuid4

from django.db import transaction

from benchmarks.harness.timing import expect
from benchmarks.speed.contender import Addresses
from benchmarks.speed.inbox.traffic import LONGEST_WAIT
from benchmarks.speed.waiters import Listening, LongPolling, Polling
from continuity.inbox import Inbox
from continuity.store import ContinuityStore

Path = type[Listening]
PATHS: tuple[Path, ...] = Listening, Polling, LongPolling
MESSAGE = "question"


def connect(path: Path, addresses: Addresses) -> Inbox:
    """Call this only in a process that has no other path."""
    path.prepare_process()
    return path(addresses, str(uuid4())).inbox()


def new_prefix() -> str:
    return f"{uuid4().hex}:"


def ask_agents(prefix: str, count: int) -> list[str]:
    """Sends a message to each of that many agents, and returns them."""
    inbox, agents = Inbox(ContinuityStore()), [f"{prefix}{number}" for number in range(count)]
    with transaction.atomic():
        for agent in agents:
            inbox.send(agent, b"hello", message_id=MESSAGE)
    return agents


def chunk(number: int) -> bytes:
    """About as long as a model's token in a JSON object."""
    return b'{"text": "%08d"}' % number


@contextmanager
def working(inbox: Inbox, concurrency: int) -> Iterator[None]:
    """Leaving the block waits until the turns that are running have ended."""
    run = partial(inbox.run, concurrency=concurrency, grace=LONGEST_WAIT)
    worker = threading.Thread(target=run, daemon=True)
    worker.start()
    yield
    inbox.stop()
    worker.join()


def expect_first_attempts(prefix: str, count: int) -> None:
    messages = Inbox(ContinuityStore()).list_messages(prefix=prefix)
    ended = [(each.state, each.attempts) for each in messages]
    expect(ended == [("done", 1)] * count, "A turn did not commit at its first attempt.")


class StartingLine:
    """Holds turns back until all are in flight, so that none has the process to itself."""

    def __init__(self, turns: int) -> None:
        self.started_at = 0.0
        self._turns = turns
        self._lock = threading.Lock()
        self._arrived = 0
        self._is_open, self._is_open_for_tasks = threading.Event(), asyncio.Event()

    def join(self) -> None:
        self._arrive()
        self.wait()

    async def ajoin(self) -> None:
        if self._arrive():
            self._is_open_for_tasks.set()
        await self._is_open_for_tasks.wait()

    def wait(self) -> None:
        expect(self._is_open.wait(LONGEST_WAIT), "Not all turns have begun.")

    def _arrive(self) -> bool:
        with self._lock:
            self._arrived += 1
            if is_last := self._arrived == self._turns:
                self.started_at = time.monotonic()
                self._is_open.set()
        return is_last
