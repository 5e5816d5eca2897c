"""Three Patroni nodes and one etcd, as deploy/patroni.yml configures them."""

import json
import os
import secrets
import shutil
import signal
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psycopg

from devtools.processes import Process, Server, listens
from tests.support.concurrency import eventually
from tests.support.hosts import HERE
from tests.support.servers import ROOT, free_port, program

# In seconds. A failover takes about 25 on an idle machine.
LONGEST_CHANGE = 180
# PostgreSQL refuses to be root.
AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
UNPRIVILEGED = AS_NOBODY if os.geteuid() == 0 else []
ON_A_SHARED_MACHINE = {
    "watchdog": {"mode": "off"},
    "postgresql": {
        "basebackup": [{"checkpoint": "fast"}],
        "parameters": {
            "unix_socket_directories": "",
            "shared_buffers": "16MB",
            # A server that is killed would leave its segments in /dev/shm.
            "dynamic_shared_memory_type": "mmap",
        },
    },
}


class Postmaster(Process):
    """PostgreSQL's main process. Patroni detaches it, so it is not among Patroni's children."""

    def __init__(self, pid):
        self.pid = pid


class Node:
    """A fault affects Patroni and PostgreSQL together, as a fault of their machine would."""

    def __init__(self, name, host, directory, logs, shared_variables):
        self.host = host
        self.name, self.port, self._api_port = name, free_port(), free_port()
        self._pid_file = directory / name / "postmaster.pid"
        address, api = f"{host.address}:{self.port}", f"{host.address}:{self._api_port}"
        self.patroni = Server(
            [*host.enter, *UNPRIVILEGED, program("patroni"), directory / "conf"],
            logs / f"patroni-{name}.log",
            lambda: listens(self._api_port, host.address),
            cwd=directory,
            PATRONI_NAME=name,
            PATRONI_RESTAPI_LISTEN=api,
            PATRONI_RESTAPI_CONNECT_ADDRESS=api,
            PATRONI_POSTGRESQL_LISTEN=address,
            PATRONI_POSTGRESQL_CONNECT_ADDRESS=address,
            PATRONI_POSTGRESQL_DATA_DIR=str(directory / name),
            PATRONI_POSTGRESQL_PGPASS=str(directory / f"{name}.pgpass"),
            **shared_variables,
        )

    def start(self):
        self.patroni.start()

    def freeze(self):
        self.patroni.freeze()
        for each in self._postmaster():
            each.freeze()

    def thaw(self):
        self.thaw_postgresql()
        self.patroni.thaw()

    def thaw_postgresql(self):
        """Without its Patroni, a leader that was replaced goes on as if it were the primary."""
        for each in self._postmaster():
            each.thaw()

    def kill(self):
        self.patroni.kill()
        for each in self._postmaster():
            each.kill()
        # The dead postmaster may not have been reaped, and would then seem to be running.
        self._pid_file.unlink(missing_ok=True)

    def restart(self):
        self.kill()
        self.start()

    def stop(self):
        if self.patroni.pid:
            self.patroni.kill()
        for each in self._postmaster():
            each.thaw()
            with suppress(ProcessLookupError):
                os.kill(each.pid, signal.SIGQUIT)
                eventually(lambda: not self._pid_file.exists())

    def is_a(self, role):
        """The role is a health check of Patroni's: primary, replica or synchronous."""
        url = f"http://{self.host.address}:{self._api_port}/{role}"
        with suppress(OSError), build_opener(ProxyHandler({})).open(url, timeout=1):
            return True
        return False

    def _postmaster(self):
        with suppress(FileNotFoundError, IndexError):
            # The process id is negative while a server in single-user mode recovers from a crash.
            if (pid := int(self._pid_file.read_text().split()[0])) > 0:
                return [Postmaster(pid)]
        return []


class Cluster:
    def __init__(self, directory, logs, hosts):
        etcd_host, *node_hosts = hosts
        self._directory, self._password = directory, secrets.token_hex()
        port, peer = free_port(), f"http://127.0.0.1:{free_port()}"
        etcd = f"{etcd_host.address}:{port}"
        self.etcd = Server(
            [
                *etcd_host.enter,
                program("etcd"),
                f"--data-dir={directory / 'etcd'}",
                f"--listen-client-urls=http://{etcd}",
                f"--advertise-client-urls=http://{etcd}",
                f"--listen-peer-urls={peer}",
                f"--initial-advertise-peer-urls={peer}",
                f"--initial-cluster=default={peer}",
            ],
            logs / "etcd.log",
            lambda: listens(port, etcd_host.address),
        )
        variables = {
            "PATRONI_ETCD3_HOSTS": etcd,
            "PATRONI_POSTGRESQL_BIN_DIR": str(Path(program("pg_rewind")).resolve().parent),
            "PATRONI_SUPERUSER_PASSWORD": self._password,
            "PATRONI_REPLICATION_PASSWORD": self._password,
            "HOME": str(directory),
        }
        self.nodes = [
            Node(f"node{n}", host, directory, logs, variables)
            for n, host in enumerate(node_hosts, 1)
        ]

    @property
    def django_environment(self):
        """For a user who owns the database and has no other privilege."""
        return {
            "DJANGO_SETTINGS_MODULE": "deploy.patroni_settings",
            "DATABASE_URL": f"postgresql://continuity:{self._password}@/continuity",
            "DATABASE_HOSTS": ",".join(node.host.address for node in self.nodes),
            "DATABASE_PORTS": ",".join(str(node.port) for node in self.nodes),
        }

    def start(self):
        (conf := self._directory / "conf").mkdir()
        shutil.copy(ROOT / "deploy/patroni.yml", conf)
        (conf / "tests.yml").write_text(json.dumps(ON_A_SHARED_MACHINE))
        self.etcd.start()
        first, *others = self.nodes
        first.start()
        self.await_leader()
        for node in others:
            node.start()
        self.await_health()
        self.sql(f"CREATE USER continuity PASSWORD '{self._password}'", database="postgres")
        self.sql("CREATE DATABASE continuity OWNER continuity", database="postgres")

    def stop(self):
        with ExitStack() as stack:
            if self.etcd.pid:
                stack.callback(self.etcd.kill)
            for node in self.nodes:
                stack.callback(node.stop)

    def leader(self):
        return self.await_leader()

    def await_leader(self, other_than=None):
        nodes = [node for node in self.nodes if node is not other_than]
        return _until(lambda: next((node for node in nodes if node.is_a("primary")), None))

    def await_health(self):
        """Waits until both standbys stream from the leader, and Patroni may promote one of them."""

        def is_healthy():
            streaming = "SELECT sync_state FROM pg_stat_replication WHERE state = 'streaming'"
            with suppress(psycopg.OperationalError):
                states = sorted(self.sql(streaming, database="postgres"))
                may_promote = any(node.is_a("synchronous") for node in self.nodes)
                replicas = sum(node.is_a("replica") for node in self.nodes)
                return states == [("async",), ("sync",)] and may_promote and replicas == 2
            return False

        _until(is_healthy)

    def sql(self, statement, node=None, database="continuity"):
        """Runs as the superuser, and by default on the leader."""
        login = {"user": "postgres", "password": self._password, "dbname": database}
        node = node or self.leader()
        address = {"host": node.host.address, "port": node.port}
        with psycopg.connect(**login, **address, autocommit=True, connect_timeout=10) as session:
            cursor = session.execute(statement)
            return cursor.fetchall() if cursor.description else None


@contextmanager
def patroni_cluster(logs=None, hosts=(HERE,) * 4):
    with tempfile.TemporaryDirectory(prefix="patroni-") as name:
        if os.geteuid() == 0:
            shutil.chown(name, "nobody")
        cluster = Cluster(Path(name), logs or Path(name), hosts)
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()


def _until(condition):
    return eventually(condition, LONGEST_CHANGE, every=0.25)
