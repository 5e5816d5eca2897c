"""Each database as deploy/ configures it. Its tables are on the disk that can be filled."""

import os
import secrets
import shutil
import signal
import sqlite3
from contextlib import closing

from tests.faults.servers.sandbox import Disk
from tests.support.concurrency import eventually
from tests.support.processes import Server, listens, run, succeeds
from tests.support.servers import ROOT

DEPLOY = ROOT / "deploy"


class Database:
    server = None

    def __init__(self, scratch, logs):
        self._scratch, self._logs = scratch, logs
        self._backup = scratch / "backup"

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
    LOGIN = ("--no-defaults", "--host=127.0.0.1", "--user=root")

    def start(self):
        self.disk = Disk(self._scratch / "tables")
        # The logs have a disk of their own. Without room for them the server waits, or stops.
        (logs := self._scratch / "logs").mkdir()
        options = [
            f"--defaults-file={DEPLOY / 'mariadb.cnf'}",
            f"--datadir={self.disk.path / 'mariadb'}",
            f"--innodb-log-group-home-dir={logs}",
            "--innodb-log-file-size=16M",
            "--skip-stack-trace",
            f"--log-bin={logs / 'binlog'}",
        ]
        run("mariadb-install-db", *options, "--auth-root-authentication-method=normal")
        self.server = Server(
            ["mariadbd", *options, "--bind-address=127.0.0.1", f"--socket={logs / 'socket'}"],
            self._logs / "mariadb.log",
            lambda: succeeds("mariadb", *self.LOGIN, "-e", "SELECT 1"),
        )
        self.server.start()
        self.sql("CREATE DATABASE continuity CHARACTER SET utf8mb4")
        return "mysql://root@127.0.0.1/continuity"

    def sql(self, statement):
        return run("mariadb", *self.LOGIN, "-Ne", statement).stdout.strip()

    def version(self):
        return f"MariaDB {self.sql('SELECT VERSION()').partition('-')[0]}"

    def back_up(self):
        options = ["--single-transaction", "--hex-blob"]
        run("mariadb-dump", *self.LOGIN, *options, f"--result-file={self._backup}", "continuity")

    def restore(self):
        with self._backup.open("rb") as dump:
            run("mariadb", *self.LOGIN, "continuity", stdin=dump)


class PostgreSQL(Database):
    """A primary, its synchronous standby, and PgBouncer."""

    no_space = "No space left on device"

    @property
    def disk(self):
        return self._disks[self._port]

    def start(self):
        self._port, self._standby_port = ports = 5432, 5433
        self._disks = {port: Disk(self._scratch / f"tables-{port}") for port in ports}
        data, wal = self._directories(self._port)
        run(
            "initdb",
            "-D",
            data,
            "--waldir",
            wal,
            "--wal-segsize=1",
            "-U",
            "postgres",
            "-A",
            "trust",
        )
        with (data / "postgresql.conf").open("a") as conf:
            conf.write(f"include '{DEPLOY / 'postgresql.conf'}'\n")
            conf.write("unix_socket_directories = ''\nwal_keep_size = 64MB\n")
            conf.write("wal_retrieve_retry_interval = 100ms\n")
        self.server = self._start_server(self._port)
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
        options = ["--clean", "--single-transaction", "--dbname=continuity"]
        run("pg_restore", *self._login(), *options, self._backup)

    def promote_standby(self):
        assert not self.server.is_running()
        self.server, self._port, self._standby_port = self.standby, self._standby_port, self._port
        run("pg_ctl", "promote", "-D", self._directories(self._port)[0])
        self._configure_pooler()
        os.kill(self.pooler.pid, signal.SIGHUP)
        self._add_standby()

    def await_standby(self):
        eventually(lambda: self.sql("SELECT sync_state FROM pg_stat_replication") == "sync")

    def _add_standby(self):
        data, wal = self._directories(self._standby_port)
        for directory in (data, wal):
            shutil.rmtree(directory, ignore_errors=True)
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-manifest"]
        run("pg_basebackup", *self._login(), *options, "-D", data, "--waldir", wal)
        self.standby = self._start_server(self._standby_port)
        self.await_standby()

    def _start_server(self, port):
        server = Server(
            ["postgres", "-D", self._directories(port)[0], "-h", "127.0.0.1", "-p", port],
            self._logs / f"postgresql-{port}.log",
            lambda: succeeds("pg_isready", "-h", "127.0.0.1", "-p", port, "-U", "postgres"),
        )
        server.start()
        return server

    def _configure_pooler(self):
        settings = (DEPLOY / "pgbouncer.ini").read_text().replace("=5432", f"={self._port}")
        (path := self._scratch / "pgbouncer.ini").write_text(settings)
        return path

    def _directories(self, port):
        # The log has a disk of its own. Without room for it the server stops.
        return self._disks[port].path / "data", self._scratch / f"wal-{port}"

    def _login(self):
        return "-h", "127.0.0.1", "-p", self._port, "-U", "postgres"


DATABASES = {"sqlite": SQLite, "postgresql": PostgreSQL, "mariadb": MariaDB}
