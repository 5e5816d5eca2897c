"""What turns read while an old snapshot keeps PostgreSQL from removing dead rows."""

import statistics
from functools import partial
from typing import Any

import psycopg

from benchmarks.harness.timing import expect
from benchmarks.speed.inbox import fresh_process
from benchmarks.speed.inbox.queues import OurInbox
from benchmarks.speed.inbox.traffic import Traffic, Workload
from devtools.postgresql import PostgreSQL
from devtools.processes import eventually

# From the cache or not. The catalogs are left out, which each new connection reads.
BUFFER_READS = """
    SELECT sum(
        heap_blks_hit + heap_blks_read + coalesce(idx_blks_hit + idx_blks_read, 0)
        + coalesce(toast_blks_hit + toast_blks_read + tidx_blks_hit + tidx_blks_read, 0)
    ) FROM pg_statio_user_tables
"""
OTHER_CONNECTIONS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND pid NOT IN (pg_backend_pid(), %s)
"""


def buffer_reads(
    server: PostgreSQL, workload: Workload, *, is_open: bool, after: int, turns: int, repeats: int
) -> float:
    """For a send and its turn at an idle worker, in a new store that has run `after` turns."""
    database = "old_transaction" if is_open else "no_old_transaction"
    url = f"{server.url.rpartition('/')[0]}/{database}"

    def take_turns(in_a_burst: int, one_by_one: int) -> None:
        fresh_process.run(partial(_take_turns, workload, in_a_burst, one_by_one), url)

    def reads_so_far() -> int:
        # A backend may keep its counts to itself until it exits.
        eventually(lambda: not _value(observer, OTHER_CONNECTIONS, old.info.backend_pid))
        return _value(observer, BUFFER_READS)

    def reads_of(count: int) -> int:
        before = reads_so_far()
        take_turns(0, count)
        return reads_so_far() - before

    with (
        psycopg.connect(url, autocommit=True) as observer,
        psycopg.connect(url, autocommit=True) as old,
    ):
        if is_open:
            old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        take_turns(after, 0)
        # Otherwise the figure would depend on whether autovacuum has come by yet.
        with psycopg.connect(url, autocommit=True) as cleaner:
            cleaner.execute("VACUUM ANALYZE")
        # A run without turns of its own has what the worker's start and warm-up read.
        reads = [(reads_of(turns) - reads_of(0)) / turns for _ in range(repeats)]
        stale = _value(old, "SELECT count(*) FROM continuity_inboxmessage") == 0
        expect(stale == is_open, "The old transaction did not keep its snapshot.")
    return statistics.median(reads)


def _take_turns(workload: Workload, in_a_burst: int, one_by_one: int) -> None:
    """Every process has the same agents, so that it meets their rows' dead versions."""
    traffic = Traffic(OurInbox, workload, "agent:")
    if in_a_burst:
        traffic.burst(in_a_burst)
    for _ in range(one_by_one):
        traffic.one()
    traffic.check()


def _value(connection: psycopg.Connection[Any], sql: str, *parameters: object) -> int:
    return int(connection.execute(sql, parameters).fetchall()[0][0])
