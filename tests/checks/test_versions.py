import re
from importlib import metadata

import pytest
from django.core.checks import run_checks
from django.db import connection

from continuity.versions import ANY, TESTED, untested_version
from tests.support.connecting import needs_pool, pooled
from tests.support.servers import ROOT

pytestmark = [pytest.mark.by_database, pytest.mark.by_driver, pytest.mark.by_version]


def warned_of():
    messages = run_checks(tags=["continuity"], databases=[])
    return {each.msg.split()[0].lower() for each in messages if each.id == "continuity.W107"}


@pytest.fixture
def install(monkeypatch):
    """Pretends that each library has the version that a function makes of its newest tested."""

    def install(version_for):
        monkeypatch.setattr(metadata, "version", lambda name: version_for(*TESTED[name][1]))

    return install


def test_the_installed_libraries_are_tested():
    assert warned_of() == set()


@pytest.mark.parametrize("version", ["{major}.{minor}.99", "{major}.{minor}rc1", "0.99"])
def test_a_patch_release_or_an_older_version_does_not_warn(install, version):
    install(lambda major, minor: version.format(major=major, minor=minor))
    assert warned_of() == set()


@pytest.mark.parametrize("version", ["{major}.{next_minor}a1", "{major}.100.0", "99"])
def test_a_newer_version_warns_only_for_django_asgiref_and_the_driver_in_use(install, version):
    install(lambda major, minor: version.format(major=major, next_minor=minor + 1))
    driver = {connection.Database.__name__} & {"psycopg", "pymysql"}
    assert warned_of() == {"django", "asgiref"} | driver


@needs_pool
def test_a_newer_pool_warns_if_the_database_has_a_pool(install, transactional_db):
    install(lambda major, minor: f"{major}.{minor + 1}.0")
    with pooled():
        assert warned_of() == {"django", "asgiref", "psycopg", "psycopg-pool"}


def test_the_hint_names_the_versions_to_install(monkeypatch):
    monkeypatch.setitem(TESTED, "Django", (ANY, (1, 0)))
    [message] = run_checks(tags=["continuity"], databases=[])
    assert message.hint.endswith("install 'Django<1.1'.")


def test_a_library_without_metadata_does_not_warn(monkeypatch):
    monkeypatch.setitem(TESTED, "not-installed", (ANY, (1, 0)))
    assert untested_version("not-installed") is None


def test_the_manual_lists_the_tested_versions():
    page = (ROOT / "docs/deployment.md").read_text()
    rows = re.findall(r"^\| ([\w-]+) \| (\d+)\.(\d+) \|", page, re.MULTILINE)
    checked = {name: newest for name, (oldest, newest) in TESTED.items() if oldest == ANY}
    assert {name: (int(major), int(minor)) for name, major, minor in rows} == checked
