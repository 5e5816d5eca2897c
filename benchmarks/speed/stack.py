"""Starts the servers, sets Django up on them, and gives the client a user with a grant."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import django
from django.core.management import call_command
from django.db import connection, connections

from benchmarks.harness import servers
from benchmarks.harness.host import api_token
from benchmarks.speed.contender import Addresses


@contextmanager
def running() -> Iterator[Addresses]:
    with TemporaryDirectory(prefix="continuity-bench-") as directory:
        scratch = Path(directory)
        with servers.etcd(scratch) as etcd, servers.postgresql(scratch) as url:
            os.environ.update(
                DATABASE_URL=url, DJANGO_SETTINGS_MODULE="benchmarks.harness.settings"
            )
            os.environ.pop("DJANGO_DEBUG", None)
            # As the rivals keep theirs. Otherwise the inbox's worker would connect for each turn.
            os.environ["DJANGO_CONN_MAX_AGE"] = "600"
            django.setup()
            _create_tables()
            with servers.gunicorn(scratch) as api:
                yield Addresses(api, api_token(), etcd)


def _create_tables() -> None:
    call_command("migrate", run_syncdb=True, verbosity=0)
    with connection.cursor() as cursor:
        for alias in connections:
            if alias != connection.alias:
                cursor.execute(f"CREATE DATABASE {alias} TEMPLATE postgres")
