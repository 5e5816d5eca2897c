"""How soon another process hears of a chunk or of an interrupt, when nothing else goes on."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import count
from multiprocessing.connection import Connection
from multiprocessing.pool import Pool
from queue import SimpleQueue
from threading import Event
from typing import Any
from uuid import uuid4

from benchmarks.harness.timing import WARM_UP, Timing, expect, summary
from benchmarks.speed.contender import Addresses
from benchmarks.speed.inbox import fresh_process
from benchmarks.speed.inbox.queues import in_background
from benchmarks.speed.streams import turns
from benchmarks.speed.streams.turns import MESSAGE, PATHS, Path
from benchmarks.speed.waking import LONGEST_WAIT, SPAWNING
from continuity.inbox import Inbox, Turn

SAVE, DELAY = "a save", "delay"
# In seconds. It varies by one whole poll, so that nothing comes at a lucky moment.
IDLE_FOR = 0.04, 0.09

Delays = dict[str, dict[str, Timing]]
"""By path, and then SAVE and DELAY."""
Probe = Callable[[float], float]
"""Is idle for that many seconds, and then returns the seconds of one delay."""


class _Peer:
    """The process that waits. time.monotonic() is the same clock there."""

    def __init__(self, path: Path, addresses: Addresses, process: Pool) -> None:
        self.path, self.addresses, self._process = path, addresses, process
        self._ours, self._theirs = SPAWNING.Pipe()

    def start(self, wait: Callable[[Path, Addresses, str, Connection], None], key: str) -> None:
        arguments = self.path, self.addresses, key, self._theirs
        self._process.apply_async(wait, arguments, error_callback=print)

    def receive(self) -> Any:
        expect(self._ours.poll(LONGEST_WAIT), "The other process is silent.")
        return self._ours.recv()


def emits_and_interrupts(addresses: Addresses, state: Iterator[bytes], rounds: int) -> list[Delays]:
    with ExitStack() as stack:
        peers = [
            _Peer(path, addresses, stack.enter_context(fresh_process.start())) for path in PATHS
        ]
        return [_take_turns(peers, each, state, rounds) for each in (_emitting, _interrupting)]


def _take_turns(
    peers: list[_Peer],
    probing: Callable[[_Peer, Inbox], AbstractContextManager[Probe]],
    versions: Iterator[bytes],
    rounds: int,
) -> Delays:
    chance = random.Random(0)
    samples: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    with ExitStack() as stack:
        savers = [each.path(each.addresses, str(uuid4())) for each in peers]
        probes = [
            (saver, stack.enter_context(probing(peer, saver.inbox())))
            for peer, saver in zip(peers, savers, strict=True)
        ]
        for _ in range(WARM_UP + rounds):
            data = next(versions)
            for saver, probe in chance.sample(probes, len(probes)):
                time.sleep(IDLE_FOR[0] / 2)
                began = time.monotonic()
                saver.save(data)
                samples[saver.name, SAVE].append((time.monotonic() - began) * 1000)
                samples[saver.name, DELAY].append(probe(chance.uniform(*IDLE_FOR)) * 1000)
    return {
        path.name: {what: summary(samples[path.name, what][WARM_UP:]) for what in (SAVE, DELAY)}
        for path in PATHS
    }


@contextmanager
def _emitting(peer: _Peer, inbox: Inbox) -> Iterator[Probe]:
    """Each chunk is alone, so it waits the whole time for which the worker gathers chunks."""

    def probe(pause: float) -> float:
        time.sleep(pause)
        chunk, began = turns.chunk(next(numbers)), time.monotonic()
        turn.emit(chunk)
        received_at, received = peer.receive()
        expect(received == chunk, "The reader did not get what was emitted.")
        return float(received_at - began)

    prefix, numbers, is_over, running = turns.new_prefix(), count(), Event(), SimpleQueue[Turn]()

    @inbox.handler(prefix)
    def stay(turn: Turn) -> None:
        running.put(turn)
        is_over.wait()

    peer.start(_read, *turns.ask_agents(prefix, 1))
    with turns.working(inbox, 1):
        turn = running.get(timeout=LONGEST_WAIT)
        try:
            yield probe
        finally:
            is_over.set()
    expect(peer.receive()[1] is None, "The stream did not end.")


def _read(path: Path, addresses: Addresses, agent: str, parent: Connection) -> None:
    for each in turns.connect(path, addresses).stream(agent, MESSAGE):
        parent.send((time.monotonic(), each.data))


@contextmanager
def _interrupting(peer: _Peer, inbox: Inbox) -> Iterator[Probe]:
    def probe(pause: float) -> float:
        message = inbox.send(agent, b"hello")
        expect(peer.receive() == message.message_id, "Another turn has begun.")
        time.sleep(pause)
        began = time.monotonic()
        expect(inbox.interrupt(agent, message.message_id), "There was no turn to interrupt.")
        return float(peer.receive() - began)

    peer.start(_wait_for_interrupts, agent := f"{turns.new_prefix()}0")
    yield probe


def _wait_for_interrupts(path: Path, addresses: Addresses, agent: str, parent: Connection) -> None:
    inbox = turns.connect(path, addresses)

    @inbox.handler(agent)
    def wait(turn: Turn) -> None:
        parent.send(turn.message.message_id)
        turn.interrupted.wait()
        parent.send(time.monotonic())

    # In the main thread, run() would catch the signal that ends this process.
    in_background(inbox.run)
