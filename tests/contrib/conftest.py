import pytest

from continuity.contrib.langgraph import ContinuitySaver
from tests.support.databases import database_url
from tests.support.servers import api_url, run_python


@pytest.fixture
def remote_saver(connect, port_of):
    return ContinuitySaver(backend=connect(port_of("gunicorn")))


@pytest.fixture
def kills_survived(port_of, api_token):
    def run(framework, kind):
        done = run_python(
            *("-m", "tests.contrib.killing", framework, kind),
            DJANGO_SETTINGS_MODULE="tests.settings",
            DATABASE_URL=database_url(),
            CONTINUITY_URL=api_url(port_of("gunicorn")),
            CONTINUITY_TOKEN=api_token,
            MODEL="test",
        )
        return int(done.stdout)

    return run
