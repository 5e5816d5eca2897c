"""Sends to a queue's agents from this thread, and notes when each message commits."""

import random
import time
from dataclasses import dataclass
from itertools import cycle, islice
from queue import SimpleQueue
from uuid import uuid4

from benchmarks.harness.timing import expect
from benchmarks.speed.contender import Addresses
from benchmarks.speed.inbox.queues import Queue

AGENTS = 40
COUNTER_SIZE = 8
# In seconds.
LONGEST_WAIT = 120


@dataclass(frozen=True)
class Workload:
    addresses: Addresses
    agents: int
    state: bytes
    """What each agent saves, after the count of its messages."""


class Traffic:
    """Starts the worker, and warms it up with a message to each agent."""

    def __init__(self, kind: type[Queue], workload: Workload, prefix: str | None = None) -> None:
        """Without a prefix, the agents are new."""

        def count_one(agent: str, data: bytes) -> bytes:
            return (_count(data) + 1).to_bytes(COUNTER_SIZE) + workload.state[COUNTER_SIZE:]

        self._commits: SimpleQueue[float] = SimpleQueue()
        self._chance, prefix = random.Random(0), prefix or f"{uuid4().hex}:"
        self._queue = kind(
            workload.addresses, prefix, count_one, lambda: self._commits.put(time.monotonic())
        )
        self._sent = {f"{prefix}{number}": 0 for number in range(workload.agents)}
        for agent in self._sent:
            self._queue.set_state(agent, bytes(COUNTER_SIZE) + workload.state[COUNTER_SIZE:])
        # Setting our agents' states has sent the signal of a save too.
        self._commits = SimpleQueue()
        self.burst(workload.agents)

    def burst(self, messages: int) -> float:
        """The seconds from the start of the first send to the last commit."""
        began = time.monotonic()
        for agent in islice(cycle(self._sent), messages):
            self._send(agent)
        return max(self._commits.get(timeout=LONGEST_WAIT) for _ in range(messages)) - began

    def one(self) -> tuple[float, float]:
        """When a send began, and when its message committed."""
        agent = self._chance.choice(list(self._sent))
        began = time.monotonic()
        self._send(agent)
        return began, self._commits.get(timeout=LONGEST_WAIT)

    def check(self) -> None:
        applied = {agent: _count(self._queue.state(agent)) for agent in self._sent}
        expect(applied == self._sent, f"{self._queue.name} did not apply each message once.")
        expect(self._commits.empty(), f"{self._queue.name} reported a commit too many.")

    def _send(self, agent: str) -> None:
        self._queue.send(agent)
        self._sent[agent] += 1


def _count(state: bytes) -> int:
    return int.from_bytes(state[:COUNTER_SIZE])
