"""A forked child neither renews nor releases its parent's leases, nor shares its sockets."""

import json

import pytest

from tests.support.databases import database_url
from tests.support.servers import api_url, run_python

pytestmark = [
    pytest.mark.by_database,
    pytest.mark.by_driver,
    pytest.mark.by_version,
    pytest.mark.slow,
]


def test_a_forked_child_leaves_its_parents_leases_and_sockets_alone(
    request, backend, api_token, port_of
):
    over_http = [api_url(port_of("gunicorn")), api_token] if "client" in request.node.name else []
    done = run_python("-m", "tests.holding.forking_worker", *over_http, DATABASE_URL=database_url())
    assert json.loads(done.stdout) == {
        "child's save through the parent's hold": "InvalidRequest",
        "child's own hold": "renewed",
        "sockets shared": 0,
        "parent's lease after the child left the block": "live",
        "parent's connection": "the same",
        "orphaned lease": "expired",
    }
    assert "Could not" not in done.stderr


@pytest.mark.only_on("sqlite")
def test_a_fork_during_a_call_leaves_sqlite_usable_in_the_child(store):
    done = run_python("-m", "tests.holding.forking_worker", "--busy", DATABASE_URL=database_url())
    assert done.stdout == "20 children wrote\n"
