"""Every test here runs against the store, and against the client under WSGI and under ASGI."""

from contextlib import ExitStack

import pytest

from continuity.store import ContinuityStore
from tests.support.databases import database_url
from tests.support.servers import app_server


@pytest.fixture(params=["in-process", "gunicorn", "uvicorn"])
def way(request):
    return request.param


@pytest.fixture
def store(way, transactional_db, client_of):
    return ContinuityStore() if way == "in-process" else client_of(way)


@pytest.fixture
def store_with(way, connect, configure):
    """store_with(MAX_BATCH=3) is a store with those settings. A client gets its own server."""
    with ExitStack() as servers:

        def store_with(**keys):
            configure(**keys)
            if way == "in-process":
                return ContinuityStore()
            return connect(servers.enter_context(app_server(way, database_url(), **keys)))

        yield store_with
