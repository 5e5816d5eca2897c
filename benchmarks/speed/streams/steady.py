"""Many turns that emit at a model's pace, while another process reads them all."""

import asyncio
import random
import struct
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import NamedTuple

import psycopg
from django.db import connections

from benchmarks.harness.timing import Timing, expect, summary
from benchmarks.speed.contender import Addresses
from benchmarks.speed.inbox import fresh_process
from benchmarks.speed.inbox.traffic import LONGEST_WAIT
from benchmarks.speed.streams import turns
from benchmarks.speed.streams.turns import MESSAGE, Path, StartingLine
from benchmarks.speed.waking import SPAWNING
from continuity.inbox import Turn
from devtools.postgresql import PostgreSQL

CHUNKS_A_SECOND = 20
# A chunk's number, and when it was emitted. time.monotonic() is the same clock in both processes.
STAMP = struct.Struct("qd")
SESSIONS = "FROM pg_stat_activity WHERE datname = 'postgres' AND backend_type = 'client backend'"


class Load(NamedTuple):
    transactions: float
    """For each chunk."""
    delay: Timing
    """From emit() to the reader."""
    worker_ms: float
    reader_ms: float
    """The processor time of each process, for each chunk."""


def measure(
    server: PostgreSQL, path: Path, addresses: Addresses, at_once: int, seconds: float
) -> Load:
    """Counts all from the start of both processes to their end, so also claims and commits."""
    prefix, chunks = turns.new_prefix(), round(seconds * CHUNKS_A_SECOND)
    agents, (ours, theirs) = turns.ask_agents(prefix, at_once), SPAWNING.Pipe()
    before = _transactions_so_far(server)
    with fresh_process.start() as worker, fresh_process.start() as reader:
        reading = reader.apply_async(_read, (path, addresses, agents, chunks, theirs))
        expect(ours.poll(LONGEST_WAIT), "The reader has not started.")
        worker_used = worker.apply(_emit, (path, addresses, prefix, at_once, chunks))
        reader_used, delays = reading.get(LONGEST_WAIT)
    transactions, total = _transactions_so_far(server) - before, at_once * chunks
    expect(transactions > 0, "No transaction was counted.")
    turns.expect_first_attempts(prefix, at_once)
    return Load(transactions / total, summary(delays), worker_used / total, reader_used / total)


def _emit(path: Path, addresses: Addresses, prefix: str, at_once: int, chunks: int) -> float:
    inbox, line, chance = turns.connect(path, addresses), StartingLine(at_once), random.Random(0)

    @inbox.handler(prefix)
    async def answer(turn: Turn) -> None:
        await line.ajoin()
        # Turns that emitted at the same moments would be easier to store together.
        first_at = line.started_at + chance.random() / CHUNKS_A_SECOND
        for number in range(chunks):
            await asyncio.sleep(first_at + number / CHUNKS_A_SECOND - time.monotonic())
            turn.emit(STAMP.pack(number, time.monotonic()))

    used_ms = _processor_timer()
    with turns.working(inbox, at_once):
        line.wait()
    return used_ms()


def _read(
    path: Path, addresses: Addresses, agents: list[str], chunks: int, parent: Connection
) -> tuple[float, list[float]]:
    async def follow(agent: str) -> None:
        numbers = []
        async for each in inbox.aio.stream(agent, MESSAGE):
            if each.data:
                number, emitted_at = STAMP.unpack(each.data)
                delays.append((time.monotonic() - emitted_at) * 1000)
                numbers.append(number)
        expect(numbers == list(range(chunks)), "A reader did not get each chunk once.")

    async def follow_all() -> None:
        await asyncio.gather(*map(follow, agents))

    inbox, delays, used_ms = turns.connect(path, addresses), list[float](), _processor_timer()
    parent.send(None)
    asyncio.run(follow_all())
    return used_ms(), delays


def _processor_timer() -> Callable[[], float]:
    before = time.process_time()
    return lambda: (time.process_time() - before) * 1000


def _transactions_so_far(server: PostgreSQL) -> int:
    """PostgreSQL's own count, in which a statement outside a transaction counts as one.

    A session reports its count up to 10 s late, unless it ends. So this ends all of them.
    """
    connections.close_all()
    with psycopg.connect(server.url, dbname="template1", autocommit=True) as observer:
        ended = [pid for (pid,) in observer.execute(f"SELECT pid {SESSIONS}")]
        end = f"SELECT pg_terminate_backend(pid) {SESSIONS} AND pid = ANY(%s)"
        while observer.execute(end, [ended]).rowcount:
            time.sleep(0.01)
        counted = "xact_commit + xact_rollback FROM pg_stat_database WHERE datname = 'postgres'"
        [(count,)] = observer.execute(f"SELECT {counted}")
    return int(count)
