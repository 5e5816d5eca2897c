from functools import partial

import pytest
from django.db import connection

from tests.support.concurrency import in_processes

on_postgresql = pytest.mark.only_on("postgresql")


@pytest.fixture(
    params=[
        "defaults",
        pytest.param("repeatable read", marks=pytest.mark.only_on("mysql")),
        pytest.param("serializable", marks=on_postgresql),
        pytest.param("server-side binding", marks=on_postgresql),
        pytest.param("pgbouncer", marks=on_postgresql),
    ]
)
def race(request, transactional_db):
    """race(count, function) runs the function in that many processes at once."""
    if request.param == "pgbouncer":
        return partial(in_processes, **request.getfixturevalue("pgbouncer"))
    options = {
        "defaults": {},
        "repeatable read": {"isolation_level": "repeatable read"},
        "serializable": {"options": "-c default_transaction_isolation=serializable"},
        "server-side binding": {"server_side_binding": True},
    }[request.param]
    return partial(in_processes, OPTIONS={**connection.settings_dict["OPTIONS"], **options})
