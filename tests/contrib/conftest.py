import pytest

from continuity.contrib.langgraph import ContinuitySaver
from tests.contrib.graph_turns import Chat
from tests.support.databases import database_url
from tests.support.servers import api_url, free_port, run_python


@pytest.fixture
def remote_saver(connect, port_of):
    return ContinuitySaver(backend=connect(port_of("gunicorn")))


@pytest.fixture
def kills_survived(port_of, api_token):
    """Kills a worker at each point of a turn. See tests/contrib/killing/__init__.py."""

    def run(module, kind, function="echo", *arguments):
        done = run_python(
            *("-m", "tests.contrib.killing", module, kind, function, *arguments),
            DJANGO_SETTINGS_MODULE="tests.settings",
            DATABASE_URL=database_url(),
            CONTINUITY_URL=api_url(port_of("gunicorn") if kind == "client" else free_port()),
            CONTINUITY_TOKEN=api_token,
            MODEL="test",
        )
        return int(done.stdout)

    return run


@pytest.fixture(params=["store-sync", "store-async", "client-sync", "client-async"])
def chat(request, store, client_of):
    kind, mode = request.param.split("-")
    return Chat(store if kind == "store" else client_of("gunicorn"), mode == "async")
