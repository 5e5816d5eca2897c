"""A database that a release wrote is migrated, read whole, and worked on."""

import json

import pytest
from django.db import connection

from tests.promises.releases import DIRECTORY, RELEASES, frozen
from tests.support.databases import database_url, product, scalar
from tests.support.servers import run_python

pytestmark = [pytest.mark.by_database, pytest.mark.slow]


@pytest.fixture
def empty_database(transactional_db, tmp_path):
    """The URL of an empty database beside the test database."""
    if connection.vendor == "sqlite":
        yield f"sqlite:///{tmp_path / 'released.sqlite3'}"
        return
    name = connection.ops.quote_name(f"{connection.settings_dict['NAME']}_released")
    scalar(f"DROP DATABASE IF EXISTS {name}")
    scalar(f"CREATE DATABASE {name}")
    yield f"{database_url()}_released"
    scalar(f"DROP DATABASE {name}")


def dump_of(release):
    if product() == "mysql":
        pytest.skip("There is no dump from MySQL, and MariaDB's has other collations")
    return DIRECTORY / release / f"{product()}.sql"


def without_additions(found, recorded):
    """A later release may add fields to a value, and keys to an event's details."""
    if isinstance(found, dict) and isinstance(recorded, dict):
        return {key: without_additions(found[key], recorded[key]) for key in recorded}
    return found


@pytest.mark.parametrize("release", RELEASES)
def test_all_that_a_release_stored_is_there_and_usable(release, empty_database, tmp_path):
    dump, report = dump_of(release), tmp_path / "read.json"
    run_python(
        *("-m", "tests.promises.releases.upgrade", dump, report),
        DJANGO_SETTINGS_MODULE="tests.settings",
        DATABASE_URL=empty_database,
    )
    found = json.loads(report.read_text())
    for name, recorded in frozen(release, product()).items():
        assert len(found[name]) == len(recorded) > 0, name
        assert list(map(without_additions, found[name], recorded)) == recorded, name


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_nothing_that_0_1_0_used_is_idle_too_early(release, empty_database, tmp_path):
    default = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(tmp_path / "x"), "OPTIONS": {}}
    run_python(
        *("-m", "tests.promises.releases.idle_times", dump_of(release)),
        DJANGO_SETTINGS_MODULE="tests.management.other_aliases",
        DATABASE_URL=empty_database,
        TEST_ALIASES=json.dumps({"default": default}),
    )
