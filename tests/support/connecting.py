"""Changes how every thread of this process connects to the test database."""

from contextlib import contextmanager

import pytest
from django.db import connection
from django.db.backends.postgresql.psycopg_any import is_psycopg3

from tests.support.concurrency import background_threads, eventually


def _start_afresh():
    connection.close()
    if connection.vendor == "postgresql":
        connection.close_pool()
    eventually(lambda: not background_threads())


@contextmanager
def connecting_with(options=(), **settings):
    given = connection.settings_dict
    before = dict(given)
    _start_afresh()
    given.update(settings, OPTIONS={**given["OPTIONS"], **dict(options)})
    try:
        yield
    finally:
        # Idle threads would keep their connections until this timeout.
        given["CONN_MAX_AGE"] = 0
        _start_afresh()
        given.update(before)


def pooled(pool=True, **settings):
    return connecting_with({"pool": pool}, **settings)


def pool_is_whole():
    """Every connection is back in Django's pool."""
    stats = connection.pool.get_stats()
    return stats["pool_available"] == stats["pool_size"]


def needs_pool(test):
    has_psycopg_3 = pytest.mark.skipif(not is_psycopg3, reason="Django's pool needs psycopg 3")
    return pytest.mark.only_on("postgresql")(has_psycopg_3(test))
