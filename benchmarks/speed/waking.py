"""How soon another process hears of a release or a save, and what waiting costs the database."""

import asyncio
import multiprocessing
import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection
from typing import Any
from uuid import uuid4

import django
from django.db.backends.signals import connection_created

from benchmarks.harness.timing import WARM_UP, Timing, expect, summary
from benchmarks.speed.contender import HOLDER, TTL, Addresses
from benchmarks.speed.waiters import WAITERS, Waiting
from continuity.models import Waiter
from continuity.store import ContinuityStore

SAVE, HAND_OVER, WATCH = "a save", "release to next block", "save to watcher"
# In seconds. It varies by one whole poll, so that no change comes at a lucky moment.
TIME_TO_JOIN = 0.1, 0.15
LONGEST_WAIT = 60

# gRPC does not survive a fork.
SPAWNING = multiprocessing.get_context("spawn")


def delays(
    addresses: Addresses, versions: Iterator[bytes], rounds: int
) -> dict[str, dict[str, Timing]]:
    """By what is measured, and then by contender. Each delay includes the release or the save."""
    chance = random.Random(0)
    samples: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    with ExitStack() as stack:
        pairs = [stack.enter_context(_pair(kind, addresses)) for kind in WAITERS]
        for _ in range(WARM_UP + rounds):
            data = next(versions)
            for pair in chance.sample(pairs, len(pairs)):
                for what, seconds in pair.measure(data, chance.uniform(*TIME_TO_JOIN)).items():
                    samples[what, pair.leader.name].append(seconds * 1000)
    return {
        what: {kind.name: summary(samples[what, kind.name][WARM_UP:]) for kind in WAITERS}
        for what in (SAVE, HAND_OVER, WATCH)
    }


class _Pair:
    """time.monotonic() is the same clock in both processes."""

    def __init__(self, leader: Waiting, unwatched: Waiting, follower: Connection) -> None:
        self.leader = leader
        self._unwatched = unwatched
        self._follower = follower

    def measure(self, data: bytes, pause: float) -> dict[str, float]:
        with self.leader.locked(name := f"{self.leader.identity}:line"):
            self._follower.send(name)
            time.sleep(pause)
            expect(not self._follower.poll(), "The follower did not wait.")
            began = time.monotonic()
        took = {HAND_OVER: self.receive()[0] - began}
        time.sleep(pause / 2)
        began = time.monotonic()
        self._unwatched.save(data)
        took[SAVE] = time.monotonic() - began
        time.sleep(pause / 2)
        began = time.monotonic()
        self.leader.save(data)
        received_at, received = self.receive()
        expect(received == data, "The watcher did not get what was saved.")
        return took | {WATCH: received_at - began}

    def receive(self) -> Any:
        expect(self._follower.poll(LONGEST_WAIT), "The follower is silent.")
        return self._follower.recv()


@contextmanager
def _pair(kind: type[Waiting], addresses: Addresses) -> Iterator[_Pair]:
    leader, (ours, theirs) = kind(addresses, str(uuid4())), SPAWNING.Pipe()
    pool = SPAWNING.Pool(1, django.setup)
    # Leaving the block ends the process.
    with pool:
        pool.apply_async(_follow, (kind, addresses, leader.identity, theirs), error_callback=print)
        pair = _Pair(leader, kind(addresses, str(uuid4())), ours)
        pair.receive()
        yield pair


def _follow(kind: type[Waiting], addresses: Addresses, watched: str, leader: Connection) -> None:
    def watch() -> None:
        for data in follower.changes(watched):
            leader.send((time.monotonic(), data))

    kind.prepare_process()
    follower = kind(addresses, str(uuid4()))
    threading.Thread(target=watch, daemon=True).start()
    while True:
        with follower.locked(leader.recv()):
            got_at = time.monotonic()
        leader.send((got_at, None))


def queries_a_second(kind: type[Waiting], tasks: int, seconds: float) -> float:
    """Counts in a process where that many tasks wait, each for an identity of its own."""
    identities = [str(uuid4()) for _ in range(tasks)]
    ContinuityStore().acquire_leases(identities, HOLDER, ttl=TTL)
    with ProcessPoolExecutor(1, SPAWNING, django.setup) as pool:
        return pool.submit(_count_queries, kind, identities, seconds).result()


def _count_queries(kind: type[Waiting], identities: list[str], seconds: float) -> float:
    queries = []

    def count(execute: Callable[..., object], sql: str, *arguments: object) -> object:
        queries.append(sql)
        return execute(sql, *arguments)

    def count_on(connection: Any, **kwargs: object) -> None:
        if count not in connection.execute_wrappers:
            connection.execute_wrappers.insert(0, count)

    async def wait(identity: str) -> None:
        async with store.hold(identity, wait=TTL):
            pass

    async def main() -> float:
        tasks = [asyncio.create_task(wait(each)) for each in identities]
        async with asyncio.timeout(LONGEST_WAIT):
            while await Waiter.objects.filter(identity__in=identities).acount() < len(tasks):
                await asyncio.sleep(0.2)
        await asyncio.sleep(min(seconds, 1))
        before = len(queries)
        await asyncio.sleep(seconds)
        expect(len(queries) > before, "No query was counted.")
        expect(not any(each.done() for each in tasks), "A task stopped waiting.")
        return (len(queries) - before) / seconds

    kind.prepare_process()
    connection_created.connect(count_on)
    store = ContinuityStore()
    return asyncio.run(main())
