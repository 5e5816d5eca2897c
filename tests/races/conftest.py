import getpass
import os
import shutil
from functools import partial

import pytest
from django.db import connection

from tests.support.concurrency import in_processes
from tests.support.servers import free_port, listening

on_postgresql = pytest.mark.only_on("postgresql")


@pytest.fixture
def pgbouncer(tmp_path):
    """Settings that reach the test database through a pooler in transaction mode."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        assert not os.environ.get("CI"), "CI must install pgbouncer"
        pytest.skip("pgbouncer is not installed")
    given, port = connection.settings_dict, free_port()
    server = {
        "host": given["HOST"],
        "port": given["PORT"],
        "user": given["USER"] or getpass.getuser(),
        "password": given["PASSWORD"],
    }
    settings = tmp_path / "pgbouncer.ini"
    settings.write_text(
        "[databases]\n"
        f"{given['NAME']} = {' '.join(f'{k}={v}' for k, v in server.items() if v)}\n"
        "[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\n"
    )
    not_as_root = ["--user", "nobody"] if os.geteuid() == 0 else []
    with listening([program, "--quiet", *not_as_root, settings], port):
        yield {"HOST": "127.0.0.1", "PORT": port}


@pytest.fixture(
    params=[
        "defaults",
        pytest.param("repeatable read", marks=pytest.mark.only_on("mysql")),
        pytest.param("serializable", marks=on_postgresql),
        pytest.param("server-side binding", marks=on_postgresql),
        pytest.param("pgbouncer", marks=on_postgresql),
    ]
)
def race(request, transactional_db):
    """race(count, function) runs the function in that many processes at once."""
    if request.param == "pgbouncer":
        return partial(in_processes, **request.getfixturevalue("pgbouncer"))
    options = {
        "defaults": {},
        "repeatable read": {"isolation_level": "repeatable read"},
        "serializable": {"options": "-c default_transaction_isolation=serializable"},
        "server-side binding": {"server_side_binding": True},
    }[request.param]
    return partial(in_processes, OPTIONS={**connection.settings_dict["OPTIONS"], **options})
