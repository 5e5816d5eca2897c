"""Samples of each stored and exported format open, whole, in this release."""

import sqlite3
from contextlib import closing

import pytest

from continuity.models import Fence
from continuity.store.maintenance.transfer.margin import MARGIN
from tests.promises.fixtures import DIRECTORY, FENCES, FLOOR, KEY, ON_BASES, SESSIONS
from tests.support.calls import acquire
from tests.support.servers import run_python
from tests.support.stored import loadable, run

pytestmark = [pytest.mark.by_database, pytest.mark.on_lowest]


def assert_imports_whole(store, path):
    run("import", path)
    for session, versions in SESSIONS.items():
        assert loadable(store, session) == dict(enumerate(versions, 1))
    with_margin = FENCES | {"plain": FENCES["plain"] + MARGIN}
    assert dict(Fence.objects.values_list("identity", "fence")) == with_margin
    assert [record.checkpoint_version for record in store.list_records()] == [7, 7]
    assert next(store.list_events(kind="lease_acquired")).details["holder"] == "worker"
    assert acquire(store, "unseen").fencing_token == FLOOR + 1


def test_an_export_of_format_1_imports_whole(store):
    assert_imports_whole(store, DIRECTORY / "export-1.sqlite3")


def migrate_and_export(directory, migration, rows):
    """Returns the export's path, and the markers that the history had."""

    def manage(*arguments):
        run_python(
            "manage.py",
            *arguments,
            DJANGO_SETTINGS_MODULE="tests.settings",
            DATABASE_URL=f"sqlite:///{directory / 'store'}",
            TEST_CONTINUITY=f'{{"ENCRYPTION_KEYS": ["{KEY}"]}}',
        )

    manage("migrate", "continuity", migration)
    with closing(sqlite3.connect(directory / "store")) as file:
        file.executescript((DIRECTORY / rows).read_text(encoding="utf-8"))
        found = file.execute(
            "SELECT DISTINCT hex(substr(payload, 1, 1)) FROM continuity_pastsnapshot"
        )
        markers = sorted(marker for (marker,) in found)
    manage("migrate")
    manage("continuity_verify")
    manage("continuity_export", directory / "export", "--decrypt")
    return directory / "export", markers


@pytest.mark.slow
@pytest.mark.only_on("sqlite")
def test_rows_of_the_first_migration_load_after_migrating(store, tmp_path):
    export, markers = migrate_and_export(tmp_path, "0001", "store-1.sql")
    assert markers == ["01", "02", "03", "10"]
    assert_imports_whole(store, export)


@pytest.mark.slow
@pytest.mark.only_on("sqlite")
def test_copy_deltas_and_bases_load_after_migrating(store, tmp_path):
    export, markers = migrate_and_export(tmp_path, "0008", "store-bases.sql")
    assert markers == ["02", "05", "10"]
    run("import", export)
    for session in SESSIONS:
        assert loadable(store, session) == dict(enumerate(ON_BASES, 1))
