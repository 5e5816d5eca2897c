from contextlib import closing

import pytest
from django.db.backends.postgresql.psycopg_any import is_psycopg3

from continuity.db.dialects import dialect_of
from continuity.db.listener import Listener
from tests.support.databases import scalar, second_connection

pytestmark = [
    pytest.mark.by_database,
    pytest.mark.by_driver,
    pytest.mark.by_version,
    pytest.mark.slow,
]


@pytest.mark.only_on("postgresql")
@pytest.mark.filterwarnings("error")
def test_a_notification_that_arrives_during_a_query_is_heard_and_not_kept(transactional_db):
    with closing(Listener()) as listener, second_connection() as listening:
        listening.ensure_connection()
        listener.listen_on(dialect_of(listening))
        scalar("NOTIFY continuity, '支援'", listening)
        assert listener.wait(0) == {"支援"}
        driver = listening.connection
        assert list(driver.notifies(timeout=0) if is_psycopg3 else driver.notifies) == []
