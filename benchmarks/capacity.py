"""What one primary carries: turns a second, and what each turn costs PostgreSQL itself.

It reads the server's processor time from Linux's /proc.
"""

import multiprocessing
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from django.db import connection

from benchmarks.harness import tables
from benchmarks.harness.host import Host, Options
from benchmarks.harness.timing import expect
from continuity.inbox import Inbox
from continuity.store import ContinuityStore

STATE_SIZE, MESSAGE_SIZE = 4096, 200
WORKERS, AGENTS_EACH = 4, 25

Turn = Callable[[str], object]


def think(state: bytes | None) -> bytes:
    return ((state or random.randbytes(STATE_SIZE)) + random.randbytes(MESSAGE_SIZE))[-STATE_SIZE:]


def in_a_hold() -> Turn:
    def turn(identity: str) -> None:
        with ContinuityStore().hold(identity) as agent:
            agent.save(think(agent.load()))

    return turn


def through_the_inbox() -> Turn:
    def turn(identity: str) -> None:
        inbox.send(identity, random.randbytes(MESSAGE_SIZE))
        expect(inbox.drain(identity) == 1, "The turn did not run.")

    inbox = Inbox(ContinuityStore())
    inbox.handler("")(lambda turn: turn.save(think(turn.load())))
    return turn


def take_turns(kind: Callable[[], Turn], worker: int, seconds: float) -> int:
    turn, turns, ends_at = kind(), 0, time.monotonic() + seconds
    while time.monotonic() < ends_at:
        turn(f"{kind.__name__}:{worker}:{turns % AGENTS_EACH}")
        turns += 1
    return turns


def processor_seconds(pid: str) -> float:
    """Of the process and its children, including the children that have ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[11:15]
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        own = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
        return own + sum(map(processor_seconds, children))
    return 0


def bytes_logged() -> int:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_current_wal_lsn() - '0/0'")
        return int(cursor.fetchone()[0])


def measure(postmaster: str, seconds: float) -> Iterator[tables.Row]:
    connection.close()
    with multiprocessing.get_context("fork").Pool(WORKERS) as pool:
        for kind in (in_a_hold, through_the_inbox):
            pool.starmap(take_turns, [(kind, n, seconds / 5) for n in range(WORKERS)], 1)
            used, logged = processor_seconds(postmaster), bytes_logged()
            turns = sum(pool.starmap(take_turns, [(kind, n, seconds) for n in range(WORKERS)], 1))
            used, logged = processor_seconds(postmaster) - used, bytes_logged() - logged
            each_turn = f"{used / turns * 1e3:.2f}", f"{logged / turns / 1e3:.1f}"
            yield kind.__name__.replace("_", " "), f"{turns / seconds:.0f}", *each_turn


def run(host: Host, options: Options) -> None:
    rows = measure(str(host.postgresql.pid), 0.2 if options.quick else 15)
    tables.show("One primary", ["", "turns a second", "server ms a turn", "log KB a turn"], rows)
