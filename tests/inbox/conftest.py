import pytest

from continuity.inbox import Inbox


@pytest.fixture
def inbox(backend):
    """On the store, and on a client."""
    return Inbox(backend)


@pytest.fixture
def local(store):
    return Inbox(store)
