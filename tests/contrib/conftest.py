import pytest

from continuity.contrib.langgraph import ContinuitySaver


@pytest.fixture
def remote_saver(connect, port_of):
    return ContinuitySaver(backend=connect(port_of("gunicorn")))
