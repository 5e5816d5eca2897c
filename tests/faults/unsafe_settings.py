"""`check --deploy` must pass deploy/, and notice unsafe settings of a whole server."""

from django.core.checks import run_checks
from django.db import connection

from tests.faults.servers.databases import MariaDB, PostgreSQL
from tests.support.concurrency import eventually

SPOILERS = {
    PostgreSQL: [
        ("ALTER SYSTEM SET fsync = off", "continuity.W101", "fsync is off"),
        ("ALTER SYSTEM SET synchronous_commit = local", "continuity.W104", "commit is local"),
    ],
    MariaDB: [
        ("SET GLOBAL innodb_flush_log_at_trx_commit = 2", "continuity.W101", "trx_commit is 2"),
        ("SET GLOBAL sync_binlog = 0", "continuity.W101", "sync_binlog is 0"),
    ],
}


def check_deployment(database):
    """This leaves the database unsafe, so it runs last."""
    assert not _warnings(), _warnings()
    for statement, check_id, cause in SPOILERS.get(type(database), []):
        database.sql(statement)
        if isinstance(database, PostgreSQL):
            database.sql("SELECT pg_reload_conf()")
        _await_warning(check_id, cause)


def _warnings():
    connection.close()
    return run_checks(tags=["continuity"], include_deployment_checks=True)


def _await_warning(check_id, cause):
    eventually(lambda: any(each.id == check_id and cause in each.msg for each in _warnings()))
