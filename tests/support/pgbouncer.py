import getpass
import os
from contextlib import contextmanager

import pytest
from django.db import connection

from tests.support.servers import free_port, listening, program


@pytest.fixture
def pgbouncer(tmp_path):
    """Settings that reach the test database through a pooler in transaction mode."""
    with pooler(tmp_path) as settings:
        yield settings


@contextmanager
def pooler(directory):
    given, port = connection.settings_dict, free_port()
    server = {
        "host": given["HOST"],
        "port": given["PORT"],
        "user": given["USER"] or getpass.getuser(),
        "password": given["PASSWORD"],
    }
    settings = directory / "pgbouncer.ini"
    settings.write_text(
        "[databases]\n"
        f"{given['NAME']} = {' '.join(f'{k}={v}' for k, v in server.items() if v)}\n"
        "[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\n"
    )
    not_as_root = ["--user", "nobody"] if os.geteuid() == 0 else []
    with listening([program("pgbouncer"), "--quiet", *not_as_root, settings], port):
        yield {"HOST": "127.0.0.1", "PORT": port}
