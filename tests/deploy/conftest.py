"""Real nginx and gunicorn on the files in deploy/, of which only the ports are changed."""

import sys
from contextlib import ExitStack

import pytest

from tests.support.databases import database_url
from tests.support.servers import ROOT, free_port, listening, program

DEPLOY = ROOT / "deploy"


def gunicorn(port, runtime_directory):
    """gunicorn would put a control socket in that directory."""
    config = f"--config={DEPLOY / 'gunicorn.py'}"
    return listening(
        # A second worker could still be starting when a test stops it, and would miss the signal.
        [sys.executable, "-m", "gunicorn", config, f"--bind=127.0.0.1:{port}", "--workers=1"],
        port,
        DJANGO_SETTINGS_MODULE="tests.settings",
        DATABASE_URL=database_url(),
        XDG_RUNTIME_DIR=str(runtime_directory),
    )


@pytest.fixture(scope="package")
def app_port(django_db_setup, tmp_path_factory):
    with gunicorn(port := free_port(), tmp_path_factory.mktemp("run")):
        yield port


@pytest.fixture
def nginx(tmp_path):
    """nginx(first, second) is the port of a proxy before the servers on those ports."""

    def start(first, second):
        site, port = (DEPLOY / "nginx.conf").read_text(), free_port()
        for old, new in {8001: first, 8002: second, 8080: port}.items():
            site = site.replace(f"127.0.0.1:{old}", f"127.0.0.1:{new}")
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        (settings := tmp_path / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {}\n"
            f"http {{ access_log off; {temporary}\n{site} }}\n"
        )
        command = [program("nginx"), "-p", tmp_path, "-c", settings, "-e", "stderr"]
        servers.enter_context(listening(command, port))
        return port

    with ExitStack() as servers:
        yield start
