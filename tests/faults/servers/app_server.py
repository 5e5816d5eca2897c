"""gunicorn as deploy/ configures it, with a trap. It is forked, so that it restarts in a moment."""

import os
import sys

from django.db import connections
from gunicorn.app import wsgiapp

from devtools.processes import Process, listens
from tests.faults.servers.databases import DEPLOY
from tests.faults.traffic import traps
from tests.faults.traffic.workers import forking
from tests.support.concurrency import eventually


class AppServer(Process):
    def __init__(self, port, logs, database):
        """`database` overrides the settings of its database."""
        self.trap, self.database = logs / f"app-{port}.trap", database
        self._port, self._plan = port, (port, logs, self.trap, database)

    def start(self):
        self._process = forking.Process(target=_serve, args=self._plan, daemon=True)
        self._process.start()
        self.pid = self._process.pid
        eventually(lambda: listens(self._port))

    def kill(self):
        assert self._process.is_alive(), f"the app server on port {self._port} ended by itself"
        super().kill()
        self._process.join()


def _serve(port, logs, trap, database):
    with (logs / f"app-{port}.log").open("a") as log:
        os.dup2(log.fileno(), sys.stderr.fileno())
    connections.settings["default"].update(database)
    traps.install(trap)
    traps.GroupTrap(logs).install()
    # gunicorn keeps its control socket there.
    os.environ["XDG_RUNTIME_DIR"] = str(logs)
    sys.argv = ["gunicorn", f"--config={DEPLOY / 'gunicorn.py'}", f"--bind=127.0.0.1:{port}"]
    wsgiapp.run()
