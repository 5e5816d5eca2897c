"""Linux namespaces give a run its own network, process ids and small disk, without root.

So it can reach no server but its own, deploy/ keeps its ports, and nothing outlives the run.
"""

import os
import shutil
from contextlib import contextmanager, suppress

from devtools.processes import run, search_path, succeeds
from tests.faults.servers import network
from tests.support.concurrency import eventually

# Servers refuse to be root, so the caller appears as nobody.
ENTER = [
    *("setpriv", "--pdeathsig=KILL"),
    *("unshare", "--map-user=65534", "--map-group=65534", "--keep-caps"),
    *("--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"),
]
DISK_SIZE = "4g"


def furnish():
    assert os.getpid() == 1, "A run belongs in the namespaces that `make faults` gives it."
    os.environ["PATH"] = search_path()
    # What the caller has set for their own servers must not apply to these.
    for name in [name for name in os.environ if name.startswith(("PG", "MYSQL_", "MARIADB_"))]:
        del os.environ[name]
    network.make_bridge()
    _go_on_in_a_child()


def _go_on_in_a_child():
    """The first process has to reap orphans, or Patroni would wait for ever on a stopped server."""
    if child := os.fork():
        while (ended := os.wait())[0] != child:
            pass
        # The kernel ends every other process in the sandbox, even a frozen one.
        os._exit(bool(ended[1]))


class Disk:
    """A file system in memory. It fills up for real, but cannot show what a power cut does."""

    def __init__(self, path):
        self.path, self.is_full = path, False
        path.mkdir()
        run("mount", "-t", "tmpfs", "-o", f"size={DISK_SIZE}", "tmpfs", path)

    @contextmanager
    def full(self):
        # That fails if the files have grown past it meanwhile.
        eventually(lambda: self._resize(shutil.disk_usage(self.path).used + 2**20))
        self.is_full = True
        filler = self.path / "filler"
        with filler.open("wb", buffering=0) as file, suppress(OSError):
            while True:
                file.write(bytes(2**16))
        yield
        assert self._resize(DISK_SIZE)
        filler.unlink()
        self.is_full = False

    def _resize(self, size):
        # The options that mount would copy name a user who does not exist in here.
        remount = ("mount", "--options-mode=ignore", "-o", f"remount,size={size}")
        return succeeds(*remount, self.path)
