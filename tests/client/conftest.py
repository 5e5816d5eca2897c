import pytest


@pytest.fixture
def remote(connect, proxy):
    """A client that reaches a real server through the proxy."""
    return connect(proxy.port, retries=2)
