"""An event stream through nginx and gunicorn."""

import re

import pytest

from continuity.api.event_reader import HEARTBEAT
from tests.deploy.conftest import DEPLOY
from tests.support.event_streams import opened, running_turn, values_in, writes_of

pytestmark = pytest.mark.slow


def test_nginx_passes_each_event_on_while_the_turn_still_runs(store, nginx, app_port, api_token):
    with running_turn(store) as tell, opened(nginx(app_port, app_port), api_token) as reply:
        values = values_in(writes_of(reply))
        for order, value in [("one", b"one"), ("two", b"two"), (None, "done")]:
            tell(order)
            assert next(values) == value
        assert list(values) == []


def test_nginx_waits_for_several_heartbeats_of_an_idle_stream():
    [seconds] = re.findall(r"proxy_read_timeout (\d+)s;", (DEPLOY / "nginx.conf").read_text())
    assert int(seconds) > 3 * HEARTBEAT
