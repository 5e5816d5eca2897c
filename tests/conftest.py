import gc
from contextlib import ExitStack
from functools import cache

import pytest
from django.test import TransactionTestCase
from hypothesis import Phase
from hypothesis import settings as hypothesis_settings

from continuity.client import ContinuityClient
from continuity.store import ContinuityStore
from continuity.store.waiting import poller
from tests.factories import AccessGrantFactory, TokenFactory
from tests.support.concurrency import background_threads, eventually
from tests.support.databases import database_url, delete_all_rows
from tests.support.pgbouncer import pgbouncer  # noqa: F401
from tests.support.proxy import Proxy
from tests.support.servers import api_url, app_server

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, phases=[Phase.generate, Phase.shrink]
)
hypothesis_settings.load_profile("seeded")

HTTP_VARIANTS = "client", "client-sync", "client-async", "gunicorn", "uvicorn"
SERVER_FIXTURES = {"port_of", "pgbouncer"}


def pytest_itemcollected(item):
    """Marks the tests whose parameters or fixtures show that they need a server."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if is_http := any(isinstance(each, str) and each in HTTP_VARIANTS for each in parameters):
        item.add_marker("http")
    if is_http or SERVER_FIXTURES.intersection(item.fixturenames):
        item.add_marker("slow")


def pytest_collection_modifyitems(config, items):
    """Deselects the tests of other databases, so that a skip always means something is missing."""
    from django.db import connection

    def applies(item):
        return all(connection.vendor in mark.args for mark in item.iter_markers("only_on"))

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


def pytest_collection_finish():
    """Otherwise every full collection would walk through all that the frameworks have imported."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def quick_flush():
    """Django's flush truncates and makes the permissions again, which outlasts most tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", lambda self: delete_all_rows())
        yield


@pytest.fixture
def store(transactional_db):
    return ContinuityStore()


@pytest.fixture(scope="session")
def port_of(django_db_setup):
    """port_of("gunicorn") is the port of that server on the test database, started on demand."""
    with ExitStack() as servers:
        yield cache(lambda kind: servers.enter_context(app_server(kind, database_url())))


@pytest.fixture
def api_token(transactional_db):
    return TokenFactory(user=AccessGrantFactory(level="operate").user).key


@pytest.fixture
def connect(api_token):
    """connect(port, **options) is a client that is closed when the test ends."""
    with ExitStack() as clients:

        def connect(port, api_token=api_token, **options):
            return clients.enter_context(ContinuityClient(api_url(port), api_token, **options))

        yield connect


@pytest.fixture
def proxy(port_of, transactional_db):
    with Proxy(port_of("gunicorn")) as proxy:
        yield proxy


@pytest.fixture
def client_of(request):
    """client_of("gunicorn") is a client of that server, which only this call starts."""
    fixture = request.getfixturevalue
    return lambda kind: fixture("connect")(fixture("port_of")(kind))


@pytest.fixture(params=["store", "client"])
def backend(request, store, client_of):
    """The store, or a client of one server. tests/protocol covers both servers."""
    return store if request.param == "store" else client_of("gunicorn")


@pytest.fixture
def configure(settings):
    def set_keys(**keys):
        settings.CONTINUITY = {**getattr(settings, "CONTINUITY", {}), **keys}

    return set_keys


@pytest.fixture
def without_polls(monkeypatch):
    """Turns polling off, so that only a notification can wake a waiter."""
    # An earlier test's poller would count on watcher rows that have been flushed since.
    eventually(lambda: not background_threads())
    monkeypatch.setattr(poller.DatabasePoller, "_time_to_next_poll", lambda *_, **__: 3600)
    yield
    monkeypatch.undo()
    if running := poller.waker_for("default").poller:
        running._poll_at = 0
        running.poll_soon()
