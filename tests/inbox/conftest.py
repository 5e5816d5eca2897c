import pytest

from continuity.inbox import Inbox
from tests.factories import AccessGrantFactory, TokenFactory


@pytest.fixture
def inbox(backend):
    """On the store, and on a client."""
    return Inbox(backend)


@pytest.fixture
def local(store):
    return Inbox(store)


@pytest.fixture
def client_with(connect, port_of):
    """A new user's client. `others` are further grants, each a level and a prefix."""

    def client_with(level, prefix="", *others):
        user = AccessGrantFactory(level=level, prefix=prefix).user
        for other_level, other_prefix in others:
            AccessGrantFactory(user=user, level=other_level, prefix=other_prefix)
        return connect(port_of("gunicorn"), TokenFactory(user=user).key)

    return client_with


@pytest.fixture
def user_with(client_with):
    """As client_with, but it gives the client's inbox."""
    return lambda *grant: Inbox(client_with(*grant))


@pytest.fixture
def remote(connect, proxy):
    """An inbox behind the proxy."""
    return Inbox(connect(proxy.port))
