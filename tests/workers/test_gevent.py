import pytest

from tests.support.databases import database_url
from tests.support.servers import run_python

pytestmark = [pytest.mark.by_database, pytest.mark.slow]


def test_asyncio_and_holds_work_together_under_gevents_patches(transactional_db):
    done = run_python(
        *("-m", "tests.workers.under_gevent"),
        DATABASE_URL=database_url(),
        DJANGO_SETTINGS_MODULE="tests.settings",
    )
    assert done.stdout == "b'one' renewed\nb'two' renewed\nb'two' after waiting\n"
    assert "Could not" not in done.stderr
