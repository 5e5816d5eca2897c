"""Real signals and gevent's timeouts, at random moments. STORM=5000 sends that many."""

import os

import pytest

from tests.support.databases import database_url
from tests.support.servers import run_python

pytestmark = [pytest.mark.by_database, pytest.mark.by_driver, pytest.mark.slow]

COUNT = int(os.environ.get("STORM", "100"))


@pytest.mark.parametrize("source", ["signals", "gevent"])
def test_random_interrupts_lose_no_write_and_block_no_later_call(transactional_db, source):
    done = run_python(
        *("-m", "tests.interrupts.storm", source, COUNT),
        timeout=240 + COUNT,
        DATABASE_URL=database_url(),
        DJANGO_SETTINGS_MODULE="tests.settings",
    )
    assert done.stdout == f"{COUNT} interrupts did no harm\n"
