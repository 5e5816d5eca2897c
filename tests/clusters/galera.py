"""A MariaDB Galera cluster on loopback, whose nodes can be killed, cut off and made to lag."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pymysql

from devtools.processes import Process
from tests.support.concurrency import LONGEST_WAIT, eventually
from tests.support.hosts import HERE
from tests.support.servers import ROOT, free_port, program

PROVIDER = "/usr/lib/galera/libgalera_smm.so"
DATABASE = "continuity"
ROOT_FROM_ANY_HOST = "UPDATE mysql.global_priv SET host = '127.%' WHERE host = '127.0.0.1';\n"
# As root, the rsync that copies a node's state could not write its files.
USER = "mysql" if os.geteuid() == 0 else None


class Node(Process):
    def __init__(self, directory, host, logs):
        self.directory, self.host = directory, host
        self.log = Path(logs, f"{directory.name}.log")
        self.port, self.group_port, self._ist_port, self._sst_port = (free_port() for _ in range(4))
        self._process = None

    @property
    def url(self):
        return f"mysql://root@{self.host.address}:{self.port}/{DATABASE}"

    @property
    def pid(self):
        return self._process.pid

    def connect(self):
        return closing(
            pymysql.connect(
                host=self.host.address,
                port=self.port,
                user="root",
                ssl_disabled=True,
                autocommit=True,
            )
        )

    def sql(self, statement):
        with self.connect() as connection:
            return _run(connection, statement)

    def status(self, name):
        return self.sql(f"SHOW STATUS LIKE '{name}'")[0][1]

    def configure(self, peers):
        group = ",".join(f"{each.host.address}:{each.group_port}" for each in peers)
        address = self.host.address
        provider_options = {
            "gmcast.listen_addr": f"tcp://{address}:{self.group_port}",
            "ist.recv_addr": f"{address}:{self._ist_port}",
            # A node that has missed more than this aborts. The campaign writes about 10 MiB/s.
            "gcache.size": "512M",
            # Otherwise a node that lags would soon stop the others.
            "gcs.fc_limit": 100_000,
        }
        (self.directory / "my.cnf").write_text(f"""
            !include {self.directory.parent / "mariadb.cnf"}
            [mysqld]
            datadir = {self.directory / "data"}
            socket = {self.directory / "socket"}
            bind_address = {address}
            port = {self.port}
            skip_name_resolve
            innodb_buffer_pool_size = 32M
            innodb_log_file_size = 16M
            innodb_autoinc_lock_mode = 2
            wsrep_on = ON
            wsrep_provider = {PROVIDER}
            wsrep_cluster_address = gcomm://{group}
            wsrep_node_name = {self.directory.name}
            wsrep_node_address = {address}:{self.group_port}
            wsrep_sst_receive_address = {address}:{self._sst_port}
            wsrep_provider_options = "{";".join(f"{k}={v}" for k, v in provider_options.items())}"
        """)

    def start(self, *options):
        """Returns once the node has caught up with the cluster."""
        with self.log.open("a") as log:
            self._process = subprocess.Popen(
                self._command(*options),
                stdout=log,
                stderr=log,
                user=USER,
                cwd=self.directory,
                start_new_session=True,
            )
        eventually(self.is_synced)

    def kill(self):
        """Also kills the programs that the node has started for a state transfer."""
        if self._process and self._process.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
            self._process.wait()

    def restart(self):
        """Recovers the node's position, so that it fetches only the writes that it missed."""
        self.kill()
        command = self._command("--wsrep-recover")
        log = subprocess.run(
            command, capture_output=True, text=True, user=USER, timeout=LONGEST_WAIT
        )
        [position] = re.findall(r"Recovered position: (\S+)", log.stderr)
        self.start(f"--wsrep-start-position={position}")

    @contextmanager
    def lagging(self):
        """During the block, the node serves its clients but applies no other node's writes."""
        with self.connect() as blocker:
            # A replicated write aborts whatever is in its way, except a session like this one.
            _run(blocker, "SET wsrep_on = OFF")
            _run(blocker, "BEGIN")
            _run(blocker, "SELECT * FROM lag.brake FOR UPDATE")
            self.peer.sql("UPDATE lag.brake SET pulls = pulls + 1")
            yield

    @contextmanager
    def cut_off(self):
        """The node is outside the primary component during the block."""
        self.sql("SET GLOBAL wsrep_provider_options = 'gmcast.isolate=1'")
        try:
            eventually(lambda: self.status("wsrep_ready") == "OFF")
            yield
        finally:
            self.sql("SET GLOBAL wsrep_provider_options = 'gmcast.isolate=0'")
            eventually(self.is_synced)

    def _command(self, *options):
        settings = f"--defaults-file={self.directory / 'my.cnf'}"
        return [*self.host.enter, program("mariadbd"), settings, *options]

    def is_synced(self):
        assert self._process.poll() is None, self.log.read_text()[-4000:]
        with suppress(pymysql.OperationalError):
            return self.status("wsrep_local_state_comment") == "Synced"
        return False


@contextmanager
def cluster(logs=None, hosts=(HERE,) * 3):
    """Yields the nodes, which have an empty database."""
    with TemporaryDirectory(prefix="continuity-galera-") as scratch, ExitStack() as running:
        nodes = [Node(Path(scratch, f"node{n}"), at, logs or scratch) for n, at in enumerate(hosts)]
        _install(Path(scratch), nodes)
        for node, peer in zip(nodes, [*nodes[1:], nodes[0]], strict=True):
            node.peer = peer
            running.callback(node.kill)
            node.start(*(["--wsrep-new-cluster"] if node is nodes[0] else []))
        nodes[0].sql(f"CREATE DATABASE {DATABASE} CHARACTER SET utf8mb4")
        nodes[0].sql("CREATE DATABASE lag")
        nodes[0].sql("CREATE TABLE lag.brake (id INT PRIMARY KEY, pulls INT)")
        nodes[0].sql("INSERT INTO lag.brake VALUES (1, 0)")
        for node in nodes:
            node.sql("SET STATEMENT wsrep_sync_wait = 1 FOR SELECT * FROM lag.brake")
        yield nodes


def _install(scratch, nodes):
    shutil.copy(ROOT / "deploy" / "mariadb.cnf", scratch)
    (logins := scratch / "logins.sql").write_text(ROOT_FROM_ANY_HOST)
    for node in nodes:
        (node.directory / "data").mkdir(parents=True)
        node.configure(nodes)
    if USER:
        for path in (scratch, *scratch.rglob("*")):
            shutil.chown(path, USER)
    command = [
        program("mariadb-install-db"),
        f"--defaults-file={nodes[0].directory / 'my.cnf'}",
        "--auth-root-authentication-method=normal",
        "--skip-test-db",
        f"--extra-file={logins}",
    ]
    subprocess.run(command, check=True, capture_output=True, user=USER, cwd=scratch)


def _run(connection, statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchall()
