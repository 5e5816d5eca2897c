"""How much history is kept, and what it costs."""

from contextlib import suppress

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from continuity.errors import Unavailable
from continuity.models import PastSnapshot, SessionSnapshot, SnapshotPart
from continuity.store.storage.codec import PART_SIZE
from tests.support.calls import save
from tests.support.concurrency import in_background
from tests.support.databases import queries_of, scalar
from tests.support.stored import (
    KEY,
    PAYLOAD_MODELS,
    all_payloads,
    conversation,
    converse,
    damage,
    entries,
    loadable,
    noise,
    run,
    turns,
)

pytestmark = pytest.mark.by_database


@pytest.mark.parametrize("keep", [0, 1, 2, 5])
@pytest.mark.parametrize("state", [conversation, lambda n: noise(100, n)], ids=["alike", "unlike"])
def test_at_least_n_versions_are_kept_and_never_over_2n(store, configure, keep, state):
    configure(HISTORY_KEEP=keep)
    for turn in range(1, 25):
        save(store, turn, data=state(turn))
        earlier = len(entries(store)) - 1
        assert min(keep, turn - 1) <= earlier <= 2 * keep
        assert PastSnapshot.objects.filter(is_delta=False).exists() == bool(earlier)
    assert loadable(store) == {n: state(n) for n in range(24 - earlier, 25)}
    run("verify")


@pytest.mark.parametrize(("keep", "left"), [(2, [31, 30, 29]), (0, [31])])
def test_a_lower_setting_applies_at_the_next_save(store, configure, keep, left):
    converse(store, 30)
    configure(HISTORY_KEEP=keep)
    converse(store, 31, first=31)
    assert loadable(store) == turns(left)
    run("verify")


@pytest.mark.parametrize("keep", [0, 1])
def test_trimming_removes_every_part(store, configure, keep):
    configure(HISTORY_KEEP=keep)
    for version in range(1, 6):
        save(store, version, data=bytes([version]) * (PART_SIZE + 1))
    assert sorted(SnapshotPart.objects.values_list("entry", flat=True))[::-1] == entries(store)


def test_damage_at_the_moment_of_trimming_spares_the_last_good_version(store, configure):
    configure(HISTORY_KEEP=2)
    converse(store, 5)
    damage()
    converse(store, 6, first=6)
    assert loadable(store) == turns([3, 6])


def test_all_versions_cost_about_as_much_as_a_few_and_chains_are_bounded(store, configure):
    configure(HISTORY_KEEP=None)
    converse(store, 200)
    whole = PastSnapshot.objects.filter(is_delta=False).order_by("entry")
    assert list(whole.values_list("entry", flat=True)) == [1, 65, 129, 193]
    assert sum(map(len, all_payloads())) < 2 * len(conversation(200))
    counts = []
    for entry in (2, 66, 130):
        with CaptureQueriesContext(connection) as captured:
            assert store.load_session_snapshot("s", entry=entry).data == conversation(entry)
        counts.append(len(captured))
    assert counts[0] == counts[1] == counts[2] < 10


def test_loading_the_current_snapshot_reads_no_history(store):
    converse(store, 3)
    with CaptureQueriesContext(connection) as captured:
        store.load_session_snapshot("s")
    (select,) = [each["sql"] for each in captured if each["sql"].startswith("SELECT")]
    assert PastSnapshot._meta.db_table not in select


@pytest.mark.parametrize("keys", [None, [KEY]], ids=["plain", "encrypted"])
@pytest.mark.parametrize("size", [64 * 1024, PART_SIZE + 1])
def test_incompressible_versions_take_hardly_more_than_their_size(store, configure, keys, size):
    configure(ENCRYPTION_KEYS=keys)
    for version in (1, 2, 3):
        save(store, version, data=noise(size, version))
    assert 3 * size < sum(map(len, all_payloads())) <= 3 * size * 1.001


def test_a_large_version_that_only_shifted_is_a_small_delta(store):
    large = noise(2 * PART_SIZE)
    for version, data in enumerate([b"", large, noise(100_000, 1) + large], 1):
        save(store, version, data=data)
    assert sum(map(len, all_payloads())) < SessionSnapshot.objects.get().size + 10_000


def test_a_long_history_is_listed_whole(store, configure, monkeypatch):
    monkeypatch.setattr("continuity.store.listing.PAGE_SIZE", 3)
    converse(store, 9)
    assert entries(store) == list(range(9, 0, -1))


def test_a_whole_version_is_copied_into_the_history_within_the_database(store):
    first, second = noise(100_000, 1), noise(100_000, 2)
    save(store, 1, data=first)
    (kept,) = (
        sql for sql in queries_of(lambda: save(store, 2, data=second)) if "pastsnapshot" in sql
    )
    assert len(kept) < 2000
    assert loadable(store) == {1: first, 2: second}


@pytest.mark.only_on("mysql")
def test_the_copy_into_the_history_ignores_a_callers_stale_read_snapshot(store):
    versions = {number: noise(100_000, number) for number in (1, 2, 3)}
    save(store, 1, data=versions[1])
    # Newer MariaDB refuses to lock a row that is newer than the snapshot.
    with suppress(Unavailable), transaction.atomic():
        scalar("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        assert SessionSnapshot.objects.get().entry == 1
        with in_background(lambda: save(store, 2, data=versions[2])):
            pass
        save(store, 3, data=versions[3])
    assert loadable(store) in (versions, {1: versions[1], 2: versions[2]})


def test_a_plain_version_is_encrypted_on_its_way_into_history(store, configure):
    save(store, 1, data=noise(100_000, 1))
    configure(ENCRYPTION_KEYS=[KEY])
    save(store, 2, data=noise(100_000, 2))
    assert [payload[:1] for payload in all_payloads()] == [b"\x10"] * 2


@pytest.mark.only_on("postgresql")
@pytest.mark.parametrize("model", PAYLOAD_MODELS)
def test_postgresql_does_not_compress_payloads_again(db, model):
    column = f"attrelid = '{model._meta.db_table}'::regclass AND attname = 'payload'"
    assert scalar(f"SELECT attstorage FROM pg_attribute WHERE {column}") == "e"
