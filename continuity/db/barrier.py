"""Waits for open write transactions to end, without blocking any of them."""

import time
from collections.abc import Sequence
from functools import partial

from django.db import connections

from continuity.db import statements
from continuity.db.transactions import Database, Transaction

# In seconds.
POLL_EVERY = 0.01
# Transactions that have read the table, or whose snapshot could still show its old rows. Any user
# may read these columns. Autovacuum has no user.
POSTGRESQL_READERS = """
    SELECT DISTINCT virtualtransaction FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL
        AND (relation = %s::regclass OR backend_xmin IS NOT NULL)
"""
POSTGRESQL_WRITERS = """
    SELECT virtualtransaction FROM pg_locks JOIN pg_database ON oid = database
    WHERE datname = current_database() AND pid <> pg_backend_pid()
        AND relation = %s::regclass AND mode = 'RowExclusiveLock'
"""


def wait_for_writers(database: Database, reading: str, locking: Sequence[str], wait: float) -> bool:
    """Whether the writers that began before this call ended in time. It sees no other node.

    A writer is a transaction that locks a row in one of the tables `locking`, which have a column
    `identity`, and reads the table `reading` under that lock.
    """
    vendor = connections[database.alias].vendor
    if vendor == "postgresql":
        return _wait_until_ended(database, POSTGRESQL_READERS, reading, wait)
    # SQLite's writers share one lock, which this write takes too.
    return database.write(lambda txn: vendor == "sqlite" or _pass_each_lock(txn, locking, wait))


def wait_for_hidden_inserts(database: Database, table: str, wait: float) -> bool:
    """Whether the open inserts that a locking read would not wait for ended in time.

    Only PostgreSQL has such inserts. Unlike wait_for_writers(), this ignores a long read.
    """
    is_postgresql = connections[database.alias].vendor == "postgresql"
    return not is_postgresql or _wait_until_ended(database, POSTGRESQL_WRITERS, table, wait)


def _wait_until_ended(database: Database, sql: str, table: str, wait: float) -> bool:
    def find_open(transaction: Transaction) -> set[str]:
        return {each for (each,) in statements.fetch(transaction, sql, [table])}

    still_open, give_up_at = database.read(find_open), time.monotonic() + wait
    while still_open and time.monotonic() < give_up_at:
        time.sleep(POLL_EVERY)
        still_open &= database.read(find_open)
    return not still_open


def _pass_each_lock(transaction: Transaction, tables: Sequence[str], wait: float) -> bool:
    """InnoDB waits for every row, even a new one, and unlocks each row that does not match."""
    for table in tables:
        sql = (
            f"SELECT 1 FROM {table} FORCE INDEX (PRIMARY) "
            "WHERE LENGTH(identity) = 0 LOCK IN SHARE MODE"
        )
        scan = partial(statements.fetch, transaction, sql, [])
        if transaction.giving_up_after(wait, scan) is None:
            return False
    return True
