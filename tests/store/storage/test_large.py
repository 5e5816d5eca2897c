"""The largest snapshots, and a database that cannot take them."""

import sys

import pytest
from django.core.checks import run_checks

from continuity.errors import TooLarge
from tests.support.calls import refused, save
from tests.support.databases import database_url, scalar
from tests.support.servers import run_python
from tests.support.stored import noise

pytestmark = pytest.mark.by_database


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It reads the peak from /proc")
def test_saving_and_loading_64_mib_takes_under_six_times_that_memory(store):
    done = run_python("-m", "benchmarks", "memory", "--quick", "--database", database_url())
    peaks = [float(cell) for cell in done.stdout.splitlines()[-1].split("|")[2:-1]]
    assert len(peaks) == 3
    assert all(1 <= peak < 6 for peak in peaks), done.stdout


@pytest.mark.only_on("mysql")
def test_beyond_the_packet_limit_a_save_is_too_large_and_the_check_warns(
    store, configure, monkeypatch
):
    def warnings():
        return [each.id for each in run_checks(tags=["continuity"], databases=["default"])]

    assert warnings() == []
    # The same as a smaller max_allowed_packet, which only the whole server could be given.
    packet = scalar("SELECT @@max_allowed_packet")
    monkeypatch.setattr("continuity.store.storage.codec.PART_SIZE", packet)
    configure(MAX_SNAPSHOT_BYTES=packet)
    assert warnings() == ["continuity.W001"]
    with refused(TooLarge) as caught:
        save(store, data=noise(packet))
    assert "max_allowed_packet" in str(caught.value)
    fits = noise(caught.value.limit)
    save(store, data=fits)
    assert store.load_session_snapshot("s").data == fits
    configure(MAX_SNAPSHOT_BYTES=caught.value.limit)
    assert warnings() == []
