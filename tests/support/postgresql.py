"""PostgreSQL servers of a test's own, on loopback."""

from contextlib import ExitStack, closing, contextmanager

from django.db import connection

from devtools.postgresql import PostgreSQL, data_directory
from tests.support.concurrency import eventually
from tests.support.connecting import connecting_with
from tests.support.servers import program, run_python


class Server(PostgreSQL):
    @contextmanager
    def cursor(self):
        """In a session of its own, which does not wait for a standby."""
        driver = connection.Database
        with closing(driver.connect(self.url, options="-c synchronous_commit=local")) as session:
            session.autocommit = True
            yield session.cursor()

    def sql(self, statement):
        with self.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def configure(self, **settings):
        for name, value in settings.items():
            self.sql(f"ALTER SYSTEM SET {name} = '{value}'")
        self.sql("SELECT pg_reload_conf()")
        eventually(lambda: all(self.sql(f"SHOW {n}") == [(v,)] for n, v in settings.items()))

    def await_replication_to(self, name):
        replying = f"application_name = '{name}' AND state = 'streaming' AND write_lsn IS NOT NULL"
        eventually(lambda: self.sql(f"SELECT 1 FROM pg_stat_replication WHERE {replying}"))


class Servers:
    def __init__(self, directory, stack):
        self.directory, self._stack = directory, stack

    def migrated_primary(self):
        server = self._add("primary")
        server.create("wal_level = logical", "fsync = off")
        server.start()
        run_python("manage.py", "migrate", DATABASE_URL=server.url)
        return server

    def standby_of(self, primary, name):
        """The caller has to start the standby."""
        server = self._add(name)
        server.copy(primary)
        return server

    def _add(self, name):
        self._stack.callback((server := Server(self.directory / name)).stop)
        return server


@contextmanager
def own_servers():
    program("postgres")
    with data_directory() as directory, ExitStack() as stack:
        yield Servers(directory, stack)


def connecting_to(*servers, user="postgres", **options):
    hosts, ports = ["127.0.0.1"] * len(servers), [str(each.port) for each in servers]
    return connecting_with(
        options, HOST=",".join(hosts), PORT=",".join(ports), NAME="postgres", USER=user
    )
