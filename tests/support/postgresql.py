"""PostgreSQL servers of a test's own, on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from django.db import connection

from tests.support.concurrency import eventually
from tests.support.connecting import connecting_with
from tests.support.servers import free_port, program, run_python

# PostgreSQL refuses to be root.
USER = "nobody" if os.geteuid() == 0 else None


def run(name, *arguments):
    command = [program(name), *map(str, arguments)]
    subprocess.run(command, user=USER, cwd="/", check=True, stdout=subprocess.DEVNULL)


class Server:
    def __init__(self, directory):
        self.directory, self.port = directory, free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    def start(self):
        """Its directory's name is its name as a standby."""
        options = f"-h 127.0.0.1 -p {self.port} -k '' -F -c cluster_name={self.directory.name}"
        run("pg_ctl", "start", "-D", self.directory, "-l", self.directory / "log", "-o", options)

    def stop(self):
        if (self.directory / "postmaster.pid").exists():
            run("pg_ctl", "stop", "-D", self.directory, "-m", "immediate")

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
        run("initdb", "-D", server.directory, "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N")
        with (server.directory / "postgresql.conf").open("a") as conf:
            conf.write("wal_level = logical\n")
        server.start()
        run_python("manage.py", "migrate", DATABASE_URL=server.url)
        return server

    def standby_of(self, primary, name):
        """It is not started."""
        server = self._add(name)
        run("pg_basebackup", "-d", primary.url, "-D", server.directory, "-RNc", "fast")
        return server

    def _add(self, name):
        self._stack.callback((server := Server(self.directory / name)).stop)
        return server


@contextmanager
def own_servers():
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if USER:
            shutil.chown(directory, USER)
        yield Servers(directory, stack)


def connecting_to(*servers, user="postgres", **options):
    hosts, ports = ["127.0.0.1"] * len(servers), [str(each.port) for each in servers]
    return connecting_with(
        options, HOST=",".join(hosts), PORT=",".join(ports), NAME="postgres", USER=user
    )
