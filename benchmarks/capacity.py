"""What one primary carries: turns a second, and what each turn costs PostgreSQL itself.

It starts a server of its own, and reads its processor time from Linux's /proc.
"""

import argparse
import multiprocessing
import os
import random
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from django.db import connection

from benchmarks.harness import servers
from benchmarks.harness.host import migrated

STATE_SIZE, MESSAGE_SIZE = 4096, 200
AGENTS_EACH = 25

Turn = Callable[[str], object]


def think(state: bytes | None) -> bytes:
    return ((state or random.randbytes(STATE_SIZE)) + random.randbytes(MESSAGE_SIZE))[-STATE_SIZE:]


def in_a_hold() -> Turn:
    from continuity.store import ContinuityStore

    def turn(identity: str) -> None:
        with ContinuityStore().hold(identity) as agent:
            agent.save(think(agent.load()))

    return turn


def through_the_inbox() -> Turn:
    from continuity.inbox import Inbox
    from continuity.store import ContinuityStore

    def turn(identity: str) -> None:
        inbox.send(identity, random.randbytes(MESSAGE_SIZE))
        if inbox.drain(identity) != 1:
            raise RuntimeError("The turn did not run.")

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
    """With its children, those that have ended too."""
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


def measure(postmaster: str, workers: int, seconds: float) -> None:
    print(f"{'':20}{'turns a second':>16}{'server ms a turn':>18}{'log KB a turn':>15}")
    connection.close()
    with multiprocessing.get_context("fork").Pool(workers) as pool:
        for kind in (in_a_hold, through_the_inbox):
            pool.starmap(take_turns, [(kind, n, seconds / 5) for n in range(workers)], 1)
            used, logged = processor_seconds(postmaster), bytes_logged()
            turns = sum(pool.starmap(take_turns, [(kind, n, seconds) for n in range(workers)], 1))
            used, logged = processor_seconds(postmaster) - used, bytes_logged() - logged
            figures = (
                f"{turns / seconds:16.0f}{used / turns * 1e3:18.2f}{logged / turns / 1e3:15.1f}"
            )
            print(f"{kind.__name__.replace('_', ' '):20}{figures}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=15)
    options = parser.parse_args()
    if options.workers < 1 or options.seconds <= 0:
        parser.error("--workers and --seconds must be above 0.")
    with TemporaryDirectory() as scratch, servers.postgresql(Path(scratch)) as url:
        os.environ.update(DATABASE_URL=url, DJANGO_CONN_MAX_AGE="600")
        with migrated():
            postmaster = Path(scratch, "postgresql", "postmaster.pid").read_text().split()[0]
            measure(postmaster, options.workers, options.seconds)


if __name__ == "__main__":
    main()
