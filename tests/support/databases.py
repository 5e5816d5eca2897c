"""Reaches the test database from outside the store."""

import threading
from contextlib import contextmanager, suppress
from urllib.parse import quote

from django.db import OperationalError, connection, connections, transaction
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from continuity.db.connections import settings_without_pool
from continuity.db.dialects import dialect_of, for_its_node
from continuity.db.dialects.postgresql_pipeline import SEPARATOR
from continuity.models import Fence
from continuity.types import revision_of
from tests.support.concurrency import LONGEST_WAIT, in_background
from tests.support.servers import free_port


def product():
    return "mariadb" if getattr(connection, "mysql_is_mariadb", False) else connection.vendor


def database_url():
    given = connection.settings_dict
    if connection.vendor == "sqlite":
        return f"sqlite:///{given['NAME']}"
    login = f"{quote(given['USER'], safe='')}:{quote(given['PASSWORD'], safe='')}"
    port = f":{given['PORT']}" if given["PORT"] else ""
    return f"{connection.vendor}://{login}@{quote(given['HOST'], safe='')}{port}/{given['NAME']}"


def scalar(sql, using=connection):
    with using.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchone()[0] if cursor.description else None


def delete_all_rows():
    made_by_migrate = {"auth_permission", "django_content_type"}
    tables = set(connection.introspection.django_table_names()) - made_by_migrate
    with connection.constraint_checks_disabled(), transaction.atomic():
        for table in tables:
            scalar(f"DELETE FROM {connection.ops.quote_name(table)}")


@contextmanager
def second_connection():
    other = connections.create_connection("default")
    other.settings_dict = settings_without_pool("default")
    try:
        yield other
    finally:
        other.close()


def kill_this_connection():
    """Has the server end this thread's connection, without Django knowing."""
    if connection.vendor == "postgresql":
        kill = f"SELECT pg_terminate_backend({scalar('SELECT pg_backend_pid()')}, 10000)"
    else:
        kill = f"KILL {scalar('SELECT CONNECTION_ID()')}"
    with second_connection() as other:
        scalar(kill, other)


def kill_connections(ids):
    assert ids
    kill = "SELECT pg_terminate_backend({})" if connection.vendor == "postgresql" else "KILL {}"
    for each in ids:
        with suppress(OperationalError):  # The connection has just ended by itself.
            scalar(kill.format(each))


@contextmanager
def database_unreachable():
    """Points this thread's connection at a port and a directory where there is nothing."""
    real = dict(connection.settings_dict)
    connection.close()
    connection.settings_dict.update(HOST="127.0.0.1", PORT=free_port(), NAME="/no/such/database")
    try:
        yield
    finally:
        connection.settings_dict.update(real)


def other_connections():
    sql = {
        "postgresql": "SELECT pid FROM pg_stat_activity WHERE datname = current_database() "
        "AND backend_type = 'client backend' AND pid <> pg_backend_pid()",
        "mysql": "SELECT id FROM information_schema.processlist WHERE db = DATABASE() "
        "AND id <> CONNECTION_ID()",
        "sqlite": "SELECT 1 WHERE 0",
    }
    with connection.cursor() as cursor:
        cursor.execute(sql[connection.vendor])
        return {row[0] for row in cursor.fetchall()}


@contextmanager
def open_transaction_that(take_lock, seconds=LONGEST_WAIT):
    """Another connection makes that call, and commits after the block, or after that long."""
    locked, done = threading.Event(), threading.Event()

    def hold_lock():
        with transaction.atomic():
            take_lock()
            locked.set()
            assert done.wait(seconds) or seconds < LONGEST_WAIT, "the block waited for the lock"

    with in_background(hold_lock):
        try:
            assert locked.wait(LONGEST_WAIT)
            yield
        finally:
            done.set()


def fence_locked(identity="a", seconds=LONGEST_WAIT):
    """Another connection holds the fence's lock for the block, or for that long."""

    def take_lock():
        row = Fence.objects.filter(pk=identity)
        assert row.update(fence=F("fence")) if product() == "sqlite" else row.select_for_update()

    return open_transaction_that(take_lock, seconds)


def events_locked():
    """Holds an acquisition up after it has locked its fence, which a hold would not wait for."""
    statement = {
        "postgresql": "LOCK TABLE continuity_auditevent",
        "mysql": "LOCK TABLES continuity_auditevent WRITE",
        "sqlite": "UPDATE continuity_auditevent SET actor = actor",
    }[connection.vendor]
    return open_transaction_that(lambda: scalar(statement))


def queries_of(call):
    """The statements, also those that are sent together. For round trips, see relay.py.

    Leaves out the query that asks a new connection whether it has reached a cluster.
    """
    connection.ensure_connection()
    for_its_node(dialect_of(connection))
    with CaptureQueriesContext(connection) as captured:
        call()
    # Django logs its own COMMIT, also after one that was sent with other statements.
    logged = [query["sql"].removesuffix(f"{SEPARATOR}COMMIT") for query in captured]
    return [statement for sql in logged for statement in sql.split(SEPARATOR)]


@contextmanager
def observer():
    """Another connection, which sees only what is committed, and waits 10 s at most for a lock."""
    impatient = {
        "postgresql": "SET lock_timeout = 10000",
        "mysql": "SET innodb_lock_wait_timeout = 10",
        "sqlite": "PRAGMA busy_timeout = 10000",
    }
    with second_connection() as other:
        scalar(impatient[other.vendor], other)
        yield Observer(other)


class Observer:
    def __init__(self, other):
        self._connection = other

    def sees(self, session_id, data):
        saved = f"session_id = '{session_id}' AND revision = '{revision_of(data)}'"
        return self.scalar(f"SELECT COUNT(*) FROM continuity_sessionsnapshot WHERE {saved}") == 1

    def lock_fences(self):
        self.scalar("UPDATE continuity_fence SET fence = fence WHERE identity IN ('alice', 'bob')")

    def scalar(self, sql):
        return scalar(sql, self._connection)


def rows_read_by(call):
    """On SQLite it counts tens of virtual machine instructions instead."""

    def so_far():
        if connection.vendor == "postgresql":
            return scalar(
                "SELECT SUM(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class "
                "WHERE relname ~ '^continuity_(inbox|message|marker|cron|schedule|awaited)'"
            )
        with connection.cursor() as cursor:
            cursor.execute("SHOW SESSION STATUS LIKE 'Handler_read%%'")
            return sum(int(value) for _, value in cursor.fetchall())

    if connection.vendor != "sqlite":
        before = so_far()
        call()
        return so_far() - before
    steps = []
    connection.connection.set_progress_handler(lambda: steps.append(1), 10)
    call()
    connection.connection.set_progress_handler(None, 0)
    return len(steps)


def start_with_new_tables():
    """Earlier tests leave PostgreSQL's indexes so large that it would rather scan a small table."""
    if connection.vendor == "postgresql":
        models = "inboxmessage messagepart marker mailbox cronschedule awaitedreply"
        scalar(f"TRUNCATE {', '.join(f'continuity_{each}' for each in models.split())}")


def analyze(*tables):
    for table in tables:
        scalar(f"ANALYZE {'TABLE' if connection.vendor == 'mysql' else ''} {table}")
