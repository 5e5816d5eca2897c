"""A database that has applied a migration never sees an edit to it."""

import pytest

from tests.promises.releases import RELEASES, frozen, migration_digests
from tests.support.servers import ROOT

pytestmark = pytest.mark.by_database


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_migration_is_never_edited(release):
    released, today = frozen(release, "migrations"), migration_digests(ROOT)
    assert {path: today.get(path) for path in released} == released


def test_the_first_release_is_among_those_checked():
    assert len(frozen("0.1.0", "migrations")) == 3
    assert "0.1.0" in RELEASES
