"""A release's export imports whole, and its inbox goes on from mid-work."""

from operator import itemgetter

import pytest

from tests.promises.releases import DIRECTORY, ENCRYPTED, frozen, mid_work, reading
from tests.promises.test_released_databases import without_additions
from tests.support.stored import run

pytestmark = pytest.mark.by_database

RELEASES = sorted(path.parent.name for path in DIRECTORY.glob("*/export.sqlite3"))


@pytest.mark.parametrize("release", RELEASES)
def test_all_that_a_release_exported_is_there_and_usable(release, store, configure):
    configure(**ENCRYPTED)
    run("import", DIRECTORY / release / "export.sqlite3")
    found, recorded = reading.everything(), frozen(release, "sqlite")
    for message in recorded["messages"]:
        message["state"] = message["state"].replace("running", "waiting")
    # An import stores the threads in another order.
    for each in (found, recorded):
        each["checkpoints"].sort(key=itemgetter("checkpoint_id"))
    for name in ("snapshots", "versions", "checkpoints", "messages"):
        assert len(found[name]) == len(recorded[name]) > 0, name
        assert list(map(without_additions, found[name], recorded[name])) == recorded[name], name
    for kind in ("plain", "encrypted"):
        mid_work.finish(kind)
    run("verify")


def test_the_export_of_format_2_is_among_those_checked():
    assert "0.2.0" in RELEASES
