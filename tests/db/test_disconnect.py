import sqlite3
from contextlib import closing

import pytest

from continuity.db.libraries import drivers

pytestmark = [pytest.mark.by_database, pytest.mark.by_driver, pytest.mark.by_version]


def test_a_dropped_sqlite_connection_gives_up_its_lock_although_a_cursor_is_left(tmp_path):
    driver = sqlite3.connect(tmp_path / "db", isolation_level=None)
    driver.execute("BEGIN IMMEDIATE")
    unread = driver.execute("SELECT 1 UNION ALL SELECT 2")
    drivers.disconnect(driver)
    with closing(sqlite3.connect(tmp_path / "db", timeout=0)) as other:
        other.execute("CREATE TABLE written (x)")
    assert unread.connection is driver
