"""Worker processes that take turns in a conversation, with any framework and any store.

A conversation is a list of texts. Each reply names the reply that its model saw last, so the
stored conversation shows what every turn was built on.
"""

import multiprocessing
import os
import random
import signal
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Protocol

from continuity.errors import LeaseHeld, StaleFencingToken
from examples.takeover.remote import freeze

LONGEST_WAIT = 240
THINKING_SECONDS = 0.01
LONGEST_PAUSE = 0.04
TTL = 30
FROZEN_TTL = 2
WAIT = 120
AFTER = " after "
THE_START = "the start"

Model = Callable[[list[str]], str]


@dataclass(frozen=True)
class Terms:
    """For a store that has holds: their TTL, and how long to wait for one, in seconds."""

    ttl: float = TTL
    wait: float = WAIT


class Contender(Protocol):
    """A framework on one of its stores. It is pickled to the workers."""

    @property
    def name(self) -> str: ...

    @property
    def database(self) -> Path:
        """Its SQLite file."""

    def take_turn(self, conversation: str, question: str, model: Model, terms: Terms) -> None:
        """Adds the question, and what `model` makes of the texts up to and including it."""

    def head(self, conversation: str) -> list[str]:
        """The texts that a next turn would start from."""


@dataclass(frozen=True)
class Job:
    contender: Contender
    conversation: str
    turns: Sequence[int]
    terms: Terms = Terms()
    stall: bool = False


def replies_in(texts: list[str]) -> list[tuple[str, str]]:
    """The turn that each reply answers, and the turn that it was built on."""
    parts = (text.partition(AFTER) for text in texts)
    return [(turn, built_on) for turn, found, built_on in parts if found]


def reply_to(texts: list[str]) -> str:
    time.sleep(THINKING_SECONDS)
    seen = replies_in(texts)
    return texts[-1] + AFTER + (seen[-1][0] if seen else THE_START)


def _do(name: str, job: Job, parent: Connection) -> list[str]:
    """Returns the errors with which turns were refused."""

    def stall(texts: list[str]) -> str:
        parent.send([])
        parent.recv()
        return reply_to(texts)

    model = stall if job.stall else reply_to
    refusals = []
    for turn in job.turns:
        try:
            job.contender.take_turn(job.conversation, f"{name}{turn}", model, job.terms)
        except (LeaseHeld, StaleFencingToken) as error:
            refusals.append(type(error).__name__)
        time.sleep(random.uniform(0, LONGEST_PAUSE))
    return refusals


def _work(name: str, set_up: Callable[[], None], parent: Connection) -> None:
    set_up()
    parent.send([])
    while True:
        parent.send(_do(name, parent.recv(), parent))


class Worker:
    """The parent's end of one process, which first calls `set_up`."""

    def __init__(self, name: str, set_up: Callable[[], None]) -> None:
        self._name = name
        spawn = multiprocessing.get_context("spawn")
        self._pipe, theirs = spawn.Pipe()
        self._process = spawn.Process(target=_work, args=(name, set_up, theirs))
        with theirs:
            self._process.start()
        self._pid = int(self._process.pid or 0)

    def begin(self, job: Job) -> None:
        self._pipe.send(job)

    def wait(self) -> list[str]:
        """Waits until the worker is ready, stalls or ends its job. Returns the job's refusals."""
        try:
            if self._pipe.poll(LONGEST_WAIT):
                return list(self._pipe.recv())
        except EOFError:
            sys.exit(f"FAILED: worker {self._name} died")
        sys.exit(f"FAILED: worker {self._name} hangs")

    def do(self, job: Job) -> list[str]:
        self.begin(job)
        return self.wait()

    def stall_in_a_turn(self, contender: Contender, conversation: str, ttl: float = TTL) -> None:
        """Returns once its model has been called, which answers only on `finish`."""
        if self.do(Job(contender, conversation, [1], Terms(ttl=ttl), stall=True)):
            sys.exit(f"FAILED: worker {self._name} was refused before its model was called")

    def finish(self) -> list[str]:
        self._pipe.send(None)
        return self.wait()

    def freeze_in_a_turn(self, contender: Contender, conversation: str) -> None:
        self.stall_in_a_turn(contender, conversation, FROZEN_TTL)
        freeze(self._pid, contender.database)

    def wake_and_finish(self) -> list[str]:
        os.kill(self._pid, signal.SIGCONT)
        return self.finish()

    def close(self) -> None:
        self._process.kill()
        self._process.join()
