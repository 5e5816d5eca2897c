"""Waiting for the end of the writers that are under way, without making any of them wait."""

import time
from collections.abc import Sequence
from functools import partial

from continuity.db import statements
from continuity.db.transactions import Database, Transaction

# In seconds.
POLL_EVERY = 0.01
# Those that have read the table, and those whose snapshot could still show its old rows. Any user
# may read these columns. Autovacuum has no user.
POSTGRESQL_READERS = """
    SELECT DISTINCT virtualtransaction FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL
        AND (relation = %s::regclass OR backend_xmin IS NOT NULL)
"""


def wait_for_writers(database: Database, reading: str, locking: Sequence[str], wait: float) -> bool:
    """Whether those that began before this call have ended in time. Other nodes are not seen.

    A writer is a transaction that locks a row in one of the tables `locking`, whose key is
    `identity`, and reads the table `reading` under that lock.
    """
    vendor = database.read(lambda transaction: transaction.dialect.connection.vendor)
    if vendor == "postgresql":
        return _wait_for_readers(database, reading, wait)
    # SQLite's writers share one lock, which this write takes too.
    return database.write(lambda txn: vendor == "sqlite" or _pass_each_lock(txn, locking, wait))


def _wait_for_readers(database: Database, table: str, wait: float) -> bool:
    def readers(transaction: Transaction) -> set[str]:
        return {each for (each,) in statements.fetch(transaction, POSTGRESQL_READERS, [table])}

    older, give_up_at = database.read(readers), time.monotonic() + wait
    while older and time.monotonic() < give_up_at:
        time.sleep(POLL_EVERY)
        older &= database.read(readers)
    return not older


def _pass_each_lock(transaction: Transaction, tables: Sequence[str], wait: float) -> bool:
    """InnoDB waits for each row, also for one that is being inserted, and lets go of a mismatch."""
    for table in tables:
        sql = (
            f"SELECT 1 FROM {table} FORCE INDEX (PRIMARY) "
            "WHERE LENGTH(identity) = 0 LOCK IN SHARE MODE"
        )
        scan = partial(statements.fetch, transaction, sql, [])
        if transaction.giving_up_after(wait, scan) is None:
            return False
    return True
