"""A store goes from SQLite to PostgreSQL to MariaDB, and back to be compared."""

import os
from contextlib import contextmanager
from uuid import uuid4

import pytest

from continuity.store.storage.codec import PART_SIZE
from tests.support.calls import acquire, bind, save
from tests.support.servers import run_python
from tests.support.stored import KEY, contents, converse, noise, run, wipe

pytestmark = [pytest.mark.only_on("sqlite"), pytest.mark.slow]
SERVERS = {"POSTGRESQL_URL": "postgres", "MARIADB_URL": "mysql"}


def manage(url, *arguments):
    encrypted = f'{{"ENCRYPTION_KEYS": ["{KEY}"]}}'
    host = {"DJANGO_SETTINGS_MODULE": "tests.settings", "TEST_CONTINUITY": encrypted}
    return run_python("manage.py", *arguments, DATABASE_URL=url, **host)


@contextmanager
def new_database(variable):
    if not os.environ.get(variable):
        assert not os.environ.get("CI"), f"CI must set {variable}"
        pytest.skip(f"{variable} is not set")
    server, name = os.environ[variable].rpartition("/")[0], f"test_moving_{uuid4().hex}"

    def execute(sql):
        code = f"from django.db import connection; connection.cursor().execute({sql!r})"
        manage(f"{server}/{SERVERS[variable]}", "shell", "--command", code)

    execute(f"CREATE DATABASE {name}")
    try:
        yield f"{server}/{name}"
    finally:
        execute(f"DROP DATABASE {name}")


def test_every_version_and_fence_survives_moves_between_databases(store, configure, tmp_path):
    configure(HISTORY_KEEP=None)
    store.raise_fencing_floor(4)
    for identity in ("Bob", "bob", "böb😀"):
        token = acquire(store, identity).fencing_token
        bind(store, token=token, identity=identity, session_id=identity)
        converse(store, 70, identity=identity, session=identity, token=token)
    for version in (1, 2, 3):
        save(store, version, token=2**52, data=noise(PART_SIZE + version))
    store.delete_continuity_record("deleted", fencing_token=15)
    before = contents(store)

    run("export", path := tmp_path / "from SQLite")
    for variable in SERVERS:
        with new_database(variable) as url:
            manage(url, "migrate")
            manage(url, "continuity_import", path)
            manage(url, "continuity_export", path := tmp_path / variable)
    wipe()
    configure(ENCRYPTION_KEYS=[KEY])
    run("import", path)

    assert contents(store) == before
    assert acquire(store, "unseen").fencing_token == 6
