"""Stores on each node of a Galera cluster, and ways to put their calls in a certain order."""

import sys
import threading
import time
from contextlib import ExitStack, contextmanager

import pymysql
from django.core.management import call_command
from django.db import connections

from continuity.inbox import Inbox
from continuity.store import ContinuityStore
from tests.clusters.galera import DATABASE
from tests.support.concurrency import background_threads, eventually, in_background, in_threads
from tests.support.databases import scalar

# Where the tests' frozen clocks start, in seconds since 1970.
START = int(time.time())
WAITING_CLIENTS = (
    "SELECT id FROM information_schema.processlist "
    f"WHERE db = '{DATABASE}' AND command = 'Query' AND time_ms > 150"
)


@contextmanager
def alias_for(port, name, **options):
    if "MySQLdb" not in sys.modules:
        pymysql.install_as_MySQLdb()
    if sys.modules["MySQLdb"] is pymysql:
        # PyMySQL would load the system's certificates for every connection.
        options["ssl_disabled"] = True
    given = {"ENGINE": "django.db.backends.mysql", "NAME": DATABASE, "USER": "root"}
    given |= {"HOST": "127.0.0.1", "PORT": port, "OPTIONS": options}
    connections.settings[name] = connections.configure_settings({"default": given})["default"]
    try:
        yield name
    finally:
        connections[name].close()
        del connections[name], connections.settings[name]


class Site:
    """A node, as a worker that uses it sees it."""

    def __init__(self, node, alias):
        self.node, self.alias = node, alias
        self.store = ContinuityStore(alias)
        self.inbox = Inbox(self.store)

    @property
    def connection(self):
        return connections[self.alias]

    def sql(self, statement):
        return scalar(statement, self.connection)

    def notes(self):
        """The host's own rows, as the cluster has them."""
        select = f"SET STATEMENT wsrep_sync_wait = 1 FOR SELECT text FROM {DATABASE}.note"
        return {text for (text,) in self.node.sql(select)}

    def write_note(self, text):
        self.sql(f"INSERT INTO note VALUES ('{text}')")

    @contextmanager
    def lagging(self):
        """The node lags until one of its clients has to wait because of the lag."""
        is_over = threading.Event()

        def end_when_waited_for():
            with lag:
                eventually(lambda: is_over.is_set() or self.node.sql(WAITING_CLIENTS))

        lag = ExitStack()
        lag.enter_context(self.node.lagging())
        with in_background(end_when_waited_for):
            try:
                yield
            finally:
                is_over.set()

    @contextmanager
    def overtaken(self, rival, at="FOR UPDATE"):
        """Just before the first statement with `at`, the node begins to lag and `rival` runs."""

        def interpose(execute, sql, *arguments):
            if at in sql and not results:
                lag.enter_context(self.lagging())
                results.extend(in_threads(1, lambda _: rival()))
            return execute(sql, *arguments)

        results = []
        with ExitStack() as lag, self.connection.execute_wrapper(interpose):
            yield results
        assert results, f"no statement had {at}"


@contextmanager
def sites_on(nodes):
    with ExitStack() as aliases:
        sites = [
            Site(node, aliases.enter_context(alias_for(node.port, node.directory.name)))
            for node in nodes
        ]
        for app in ("continuity", "continuity_langgraph"):
            call_command("migrate", app, database=sites[0].alias, verbosity=0)
        sites[0].sql("CREATE TABLE note (text VARCHAR(100) PRIMARY KEY)")
        yield sites
        eventually(lambda: not background_threads())


def empty(sites):
    connection = sites[0].connection
    for site in sites:
        site.connection.close()
        site.notes()
    for table in connection.introspection.table_names():
        if table == "note" or table.startswith("continuity_"):
            sites[0].sql(f"DELETE FROM {table}")
    for site in sites:
        site.notes()
