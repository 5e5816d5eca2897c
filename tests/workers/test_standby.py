"""A commit that waits for a synchronous standby is never cancelled, on servers of the test's own.

A cancelled one would be visible without being on the standby, and a failover would lose it.
"""

import os
import shutil
import signal
import subprocess
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from continuity.errors import StaleCheckpointVersion, Unavailable
from tests.support.calls import save
from tests.support.concurrency import PATIENCE, eventually, in_background
from tests.support.connecting import connecting_with
from tests.support.databases import scalar
from tests.support.servers import free_port, program, run_python

pytestmark = pytest.mark.only_on("postgresql")

WAITING = "SELECT COUNT(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


class Server:
    def __init__(self, directory):
        self.directory, self.port = directory, free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off"
        run("pg_ctl", "start", "-D", self.directory, "-l", self.directory / "log", "-o", options)

    def stop(self):
        if (self.directory / "postmaster.pid").exists():
            run("pg_ctl", "stop", "-D", self.directory, "-m", "immediate")


def run(name, *arguments):
    # PostgreSQL refuses to be root.
    user = "nobody" if os.geteuid() == 0 else None
    command = [program(name), *map(str, arguments)]
    subprocess.run(command, user=user, cwd="/", check=True, stdout=subprocess.DEVNULL)


@pytest.fixture(scope="module")
def servers():
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if os.geteuid() == 0:
            shutil.chown(directory, "nobody")
        primary, standby = Server(directory / "primary"), Server(directory / "standby")
        stack.callback(primary.stop)
        stack.callback(standby.stop)
        run(
            "initdb",
            "-D",
            primary.directory,
            *["-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"],
        )
        primary.start()
        run_python("manage.py", "migrate", DATABASE_URL=primary.url)
        run("pg_basebackup", "-d", primary.url, "-D", standby.directory, "-RNc", "fast")
        with (primary.directory / "postgresql.conf").open("a") as conf:
            conf.write("synchronous_standby_names = '*'\n")
        run("pg_ctl", "reload", "-D", primary.directory)
        yield primary, standby


@contextmanager
def timeout(configure):
    configure(CALL_TIMEOUT=1)
    with pytest.raises(Unavailable, check=lambda error: error.outcome_unknown):
        yield


@contextmanager
def control_c(configure):
    def press():
        eventually(lambda: scalar(WAITING))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    # psycopg 2 lets Python handle the signal only when CALL_TIMEOUT has ended its wait.
    configure(CALL_TIMEOUT=5)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with in_background(press), pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("cut_short", [timeout, control_c])
def test_nothing_is_seen_or_acknowledged_before_the_standby_has_it(
    store, configure, servers, cut_short
):
    primary, standby = servers
    place = {"identity": cut_short.__name__, "session": cut_short.__name__}
    login = {"HOST": "127.0.0.1", "NAME": "postgres", "USER": "postgres"}
    configure(LOCK_TIMEOUT=0.3)
    with connecting_with(PORT=primary.port, **login):
        standby.start()
        eventually(
            lambda: scalar("SELECT COUNT(*) FROM pg_stat_replication WHERE sync_state = 'sync'")
        )
        save(store, 1, data=b"replicated", **place)
        standby.stop()
        with cut_short(configure):
            save(store, 2, data=b"waiting", **place)

        with pytest.raises(Unavailable, match="lock"):
            save(store, 2, data=b"waiting", **place)
        assert store.load_session_snapshot(place["session"]).data == b"replicated"
        assert scalar(WAITING) == 1
        assert "canceling wait" not in (primary.directory / "log").read_text()

        standby.start()
        configure(LOCK_TIMEOUT=PATIENCE, CALL_TIMEOUT=PATIENCE)
        with pytest.raises(StaleCheckpointVersion):
            save(store, 2, data=b"waiting", **place)
    with connecting_with(PORT=standby.port, **login):
        eventually(lambda: store.load_session_snapshot(place["session"]).data == b"waiting")
    standby.stop()
