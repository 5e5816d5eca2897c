"""Each database as deploy/ configures it. Its tables are on the disk that can be filled."""

import os
import secrets
import shutil
import signal
import sqlite3
from contextlib import closing

from django.db import connection

from devtools import postgresql
from devtools.processes import Server, listens, run, succeeds
from tests.clusters.galera import ROOT_FROM_ANY_HOST
from tests.faults.servers import network
from tests.faults.servers.sandbox import Disk
from tests.support.concurrency import eventually
from tests.support.servers import ROOT

DEPLOY = ROOT / "deploy"


class Database:
    server = None
    no_space = None

    def __init__(self, scratch, logs):
        self._scratch, self._logs = scratch, logs
        self._backup = scratch / "backup"

    def worker_settings(self, number):
        """What sets the nth worker's connection apart."""
        return {}

    def app_server_settings(self, number):
        return {}

    def has_exited(self):
        """On a full disk, PostgreSQL gives up in a checkpoint and MariaDB in a rollback."""
        return self.server is not None and not self.server.is_running()

    def revive(self):
        if self.has_exited() and not self.disk.is_full:
            self.server.start()


class SQLite(Database):
    no_space = "database or disk is full"

    def start(self):
        self.disk = Disk(self._scratch / "tables")
        self._file = self.disk.path / "continuity.sqlite3"
        return f"sqlite:///{self._file}"

    def version(self):
        return f"SQLite {sqlite3.sqlite_version}"

    def back_up(self):
        self._copy(self._file, self._backup)

    def restore(self):
        self._copy(self._backup, self._file)

    @staticmethod
    def _copy(source, target):
        with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
            old.backup(new, sleep=0.005)


class MariaDB(Database):
    no_space = "is full"

    def start(self):
        self.host = network.new_host()
        self._login = "--no-defaults", f"--host={self.host.address}", "--user=root"
        (logins := self._scratch / "logins.sql").write_text(ROOT_FROM_ANY_HOST)
        self.disk = Disk(self._scratch / "tables")
        # The logs have a disk of their own. Without room for them the server waits, or stops.
        (logs := self._scratch / "logs").mkdir()
        options = [
            f"--defaults-file={DEPLOY / 'mariadb.cnf'}",
            f"--datadir={self.disk.path / 'mariadb'}",
            f"--innodb-log-group-home-dir={logs}",
            "--innodb-log-file-size=16M",
            "--skip-stack-trace",
            "--skip-name-resolve",
            f"--log-bin={logs / 'binlog'}",
        ]
        accounts = "--auth-root-authentication-method=normal", f"--extra-file={logins}"
        run("mariadb-install-db", *options, *accounts)
        self.server = Server(
            [*self.host.enter, "mariadbd", *options, f"--socket={logs / 'socket'}"],
            self._logs / "mariadb.log",
            lambda: succeeds("mariadb", *self._login, "-e", "SELECT 1"),
        )
        self.server.start()
        self.sql("CREATE DATABASE continuity CHARACTER SET utf8mb4")
        return f"mysql://root@{self.host.address}/continuity"

    def sql(self, statement):
        return run("mariadb", *self._login, "-Ne", statement).stdout.strip()

    def version(self):
        return f"MariaDB {self.sql('SELECT VERSION()').partition('-')[0]}"

    def back_up(self):
        options = ["--single-transaction", "--hex-blob"]
        run("mariadb-dump", *self._login, *options, f"--result-file={self._backup}", "continuity")

    def restore(self):
        with self._backup.open("rb") as dump:
            run("mariadb", *self._login, "continuity", stdin=dump)


class PostgreSQL(Database):
    """A primary, its synchronous standby, and PgBouncer."""

    no_space = "No space left on device"

    @property
    def disk(self):
        return self._disks[self._port]

    @property
    def host(self):
        return self._hosts[self._port]

    @property
    def standby_host(self):
        return self._hosts[self._standby_port]

    def worker_settings(self, number):
        return with_pool() if number % 2 else {}

    def start(self):
        self._port, self._standby_port = ports = 5432, 5433
        self._disks = {port: Disk(self._scratch / f"tables-{port}") for port in ports}
        self._hosts = {port: network.new_host() for port in ports}
        self.server = self._new_server(self._port)
        self.server.create(
            f"include '{DEPLOY / 'postgresql.conf'}'",
            "wal_keep_size = 64MB",
            "wal_retrieve_retry_interval = 100ms",
            options=["--waldir", self._wal(self._port), "--wal-segsize=1"],
        )
        trusted = "host all,replication all 127.0.0.0/8 trust\n"
        (self.server.directory / "pg_hba.conf").write_text(trusted)
        self.server.start()
        self._add_standby()
        self.sql("CREATE DATABASE continuity ENCODING UTF8 TEMPLATE template0")
        password = secrets.token_hex()
        (self._scratch / "userlist.txt").write_text(f'"postgres" "{password}"\n')
        command = ["pgbouncer", self._configure_pooler()]
        log = self._logs / "pgbouncer.log"
        self.pooler = Server(command, log, lambda: listens(6432), cwd=self._scratch)
        self.pooler.start()
        return f"postgresql://postgres:{password}@127.0.0.1:6432/continuity"

    def sql(self, statement):
        return run("psql", *self._login(), "-XAtc", statement).stdout.strip()

    def version(self):
        return f"PostgreSQL {self.sql('SHOW server_version').split()[0]}"

    def back_up(self):
        run("pg_dump", *self._login(), "--format=custom", "--file", self._backup, "continuity")

    def restore(self):
        options = ["--clean", "--if-exists", "--single-transaction", "--dbname=continuity"]
        run("pg_restore", *self._login(), *options, self._backup)

    def promote_standby(self):
        assert not self.server.is_running()
        self.server, self._port, self._standby_port = self.standby, self._standby_port, self._port
        self.server.promote()
        self._configure_pooler()
        os.kill(self.pooler.pid, signal.SIGHUP)
        self._add_standby()

    def await_standby(self):
        eventually(lambda: self.sql("SELECT sync_state FROM pg_stat_replication") == "sync")

    def _add_standby(self):
        self.standby, wal = self._new_server(self._standby_port), self._wal(self._standby_port)
        for directory in (self.standby.directory, wal):
            shutil.rmtree(directory, ignore_errors=True)
        self.standby.copy(self.server, options=["--waldir", wal])
        self.standby.start()
        self.await_standby()

    def _new_server(self, port):
        host, log = self._hosts[port], self._logs / f"postgresql-{port}.log"
        directory = self._disks[port].path / f"db{port - 5431}"
        return postgresql.PostgreSQL(directory, port, host.address, log, host.enter)

    def _configure_pooler(self):
        settings = (DEPLOY / "pgbouncer.ini").read_text()
        primary = f"host={self.host.address} port={self._port}"
        settings = settings.replace("host=127.0.0.1 port=5432", primary)
        (path := self._scratch / "pgbouncer.ini").write_text(settings)
        return path

    def _wal(self, port):
        # The log has a disk of its own. Without room for it the server stops.
        return self._scratch / f"wal-{port}"

    def _login(self):
        return "-h", self.host.address, "-p", self._port, "-U", "postgres"


def with_pool():
    pool = {"min_size": 1, "max_size": 5, "timeout": 2, "reconnect_timeout": 2}
    return {"CONN_MAX_AGE": 0, "OPTIONS": {**connection.settings_dict["OPTIONS"], "pool": pool}}
