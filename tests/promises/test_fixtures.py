"""What the first release stored and exported opens, whole, in this one."""

import sqlite3
from contextlib import closing

import pytest

from continuity.models import Fence
from tests.promises.fixtures import DIRECTORY, FENCES, FLOOR, KEY, SESSIONS
from tests.support.calls import acquire
from tests.support.servers import run_python
from tests.support.stored import loadable, run


def assert_imports_whole(store, path):
    run("import", path)
    for session, versions in SESSIONS.items():
        assert loadable(store, session) == dict(enumerate(versions, 1))
    assert dict(Fence.objects.values_list("identity", "fence")) == FENCES
    assert [record.checkpoint_version for record in store.list_records()] == [7, 7]
    assert next(store.list_events(kind="lease_acquired")).details["holder"] == "worker"
    assert acquire(store, "unseen").fencing_token == FLOOR + 1


def test_the_export_file(store):
    assert_imports_whole(store, DIRECTORY / "export-1.sqlite3")


@pytest.mark.only_on("sqlite")
def test_the_stored_rows_after_migrating(store, tmp_path):
    def manage(*arguments):
        run_python(
            "manage.py",
            *arguments,
            DJANGO_SETTINGS_MODULE="tests.settings",
            DATABASE_URL=f"sqlite:///{tmp_path / 'store'}",
            TEST_CONTINUITY=f'{{"ENCRYPTION_KEYS": ["{KEY}"]}}',
        )

    manage("migrate", "continuity", "0001")
    with closing(sqlite3.connect(tmp_path / "store")) as file:
        file.executescript((DIRECTORY / "store-1.sql").read_text(encoding="utf-8"))
        markers = file.execute(
            "SELECT DISTINCT hex(substr(payload, 1, 1)) FROM continuity_pastsnapshot"
        )
        assert sorted(marker for (marker,) in markers) == ["01", "02", "03", "10"]
    manage("migrate")
    manage("continuity_verify")
    manage("continuity_export", tmp_path / "export")
    assert_imports_whole(store, tmp_path / "export")
