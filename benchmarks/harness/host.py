"""Sets Django up on a scratch database, and starts the other servers when they are needed."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import django
from django.core.management import call_command
from django.db import connection

from devtools import postgresql
from devtools.processes import Server, free_port, program
from examples.takeover.transcript import Message

SQLITE = "sqlite://"


@dataclass(frozen=True)
class Options:
    messages: list[Message]
    quick: bool
    only: list[str] | None
    chart: Path | None
    model_seconds: float


class Host:
    def __init__(self, database_url: str | None, servers: ExitStack) -> None:
        """Without a URL, it starts a PostgreSQL server."""
        self._servers = servers
        self.scratch = Path(servers.enter_context(TemporaryDirectory(prefix="continuity-bench-")))
        os.environ.pop("DJANGO_DEBUG", None)
        os.environ["DJANGO_SETTINGS_MODULE"] = "benchmarks.harness.settings"
        # As project/wsgi.py sets it. The inbox's workers go back to Django's default.
        os.environ["DJANGO_CONN_MAX_AGE"] = "600"
        if database_url is None:
            self.postgresql = servers.enter_context(postgresql.temporary())
            os.environ["DATABASE_URL"] = self.postgresql.url
            django.setup()
            call_command("migrate", run_syncdb=True, verbosity=0)
        else:
            os.environ["DATABASE_URL"] = database_url
            django.setup()
            servers.enter_context(_test_database(self.scratch))

    @cached_property
    def api(self) -> str:
        """The URL of the API, under gunicorn as deploy/ configures it."""
        address = f"127.0.0.1:{free_port()}"
        options = "--config=deploy/gunicorn.py", f"--bind={address}"
        self._start("gunicorn", "Booting worker", sys.executable, "-m", "gunicorn", *options)
        return f"http://{address}/api/continuity/"

    @cached_property
    def api_token(self) -> str:
        from django.contrib.auth.models import User
        from rest_framework.authtoken.models import Token

        from continuity.models import AccessGrant

        # A superuser would be spared the query for its grants.
        user = User.objects.create_user("worker")
        AccessGrant.objects.create(user=user, prefix="", level="write")
        return str(Token.objects.create(user=user).key)

    @cached_property
    def etcd(self) -> str:
        """The address of a single node, which syncs its log before it replies."""
        address, peer = f"127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
        self._start(
            "etcd",
            "ready to serve client requests",
            program("etcd"),
            f"--data-dir={self.scratch / 'etcd'}",
            f"--listen-client-urls=http://{address}",
            f"--advertise-client-urls=http://{address}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            f"--quota-backend-bytes={8 * 1024**3}",
        )
        return address

    def _start(self, name: str, ready: str, *command: str) -> None:
        log = self.scratch / f"{name}.log"
        self._servers.enter_context(Server(command, log, lambda: ready in log.read_text()))


@contextmanager
def _test_database(scratch: Path) -> Iterator[None]:
    """Made and dropped as Django's tests do, so that the URL's own database stays as it is."""
    name = connection.settings_dict["NAME"]
    if connection.vendor == "sqlite":
        connection.settings_dict["TEST"]["NAME"] = str(scratch / "store.sqlite3")
    connection.creation.create_test_db(verbosity=0, autoclobber=True)
    try:
        yield
    finally:
        connection.creation.destroy_test_db(name, verbosity=0)
