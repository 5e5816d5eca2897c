"""A large snapshot is stored as a delta on a base, and keeps every promise of a whole one."""

import math
from functools import partial
from unittest import mock

import pytest

from continuity.errors import Corruption
from continuity.models import PastSnapshot, SessionSnapshot, SnapshotPart
from continuity.store.storage import codec
from continuity.store.storage.payloads import FIRST_OF_BASE
from tests.support.calls import bind, delete_snapshot, save
from tests.support.databases import queries_of
from tests.support.stored import (
    KEY,
    OTHER_KEY,
    all_payloads,
    base_parts,
    contents,
    converse_at_length,
    damage,
    entries,
    loadable,
    long_conversation,
    long_turns,
    noise,
    payload_of,
    run,
    wipe,
)

pytestmark = pytest.mark.by_database

SECRET = b"the passphrase is " + noise(12, 7).hex().encode()


def current(store):
    return store.load_session_snapshot("s").data


def base_entry():
    return base_parts().values_list("entry", flat=True).distinct().get()


def is_anywhere(secret):
    """Looks in every stored payload that can be decoded without another."""
    return any(
        secret in (each if each.startswith(codec.PLAIN) else codec.zstd.decompress(each[5:]))
        for each in all_payloads()
        if not each.startswith(codec.DELTA)
    )


class TestWhatASaveWrites:
    def test_a_save_writes_little_more_than_what_changed(self, store):
        converse_at_length(store, 4)
        before = set(all_payloads())
        converse_at_length(store, 5, first=5)
        assert sum(map(len, set(all_payloads()) - before)) < 1000
        assert loadable(store) == long_turns(range(1, 6))

    def test_a_new_base_starts_once_the_deltas_add_up_to_its_size(self, store, configure):
        configure(HISTORY_KEEP=None)
        used = set()
        for turn in range(1, 31):
            save(store, turn, data=long_conversation(1, middle=noise(2000 * turn)))
            used |= set(base_parts().values_list("entry", flat=True))
        assert 2 <= len(used) <= 4
        assert base_entry() == max(used)
        run("verify")

    @pytest.mark.parametrize(
        "later", [b"small", noise(200_000, 1)], ids=["a small version", "another text"]
    )
    def test_a_small_or_unrelated_version_gets_no_base(self, store, later):
        converse_at_length(store, 3)
        save(store, 4, data=later)
        assert not base_parts().exists()
        assert loadable(store) == long_turns([1, 2, 3]) | {4: later}

    def test_a_large_snapshot_that_an_earlier_release_stored_whole_moves_onto_a_base(self, store):
        with mock.patch("continuity.store.storage.bases.SMALLEST", math.inf):
            converse_at_length(store, 4)
        assert {each[:1] for each in all_payloads()} == {codec.COMPRESSED, codec.DELTA}
        converse_at_length(store, 6, first=5)
        assert base_parts().exists()
        assert loadable(store) == long_turns(range(1, 7))


def test_a_load_takes_as_many_queries_as_that_of_a_small_snapshot(store):
    converse_at_length(store, 3)
    save(store, session="t")
    large, small = (queries_of(partial(store.load_session_snapshot, each)) for each in "st")
    assert len(large) == len(small)


class TestDamage:
    def test_damage_to_all_of_the_history_spares_the_current_snapshot(self, store):
        converse_at_length(store, 5)
        PastSnapshot.objects.update(payload=b"damaged")
        assert current(store) == long_conversation(5)
        PastSnapshot.objects.all().delete()
        assert current(store) == long_conversation(5)

    @pytest.mark.parametrize("keep", [1, 2, 20])
    @pytest.mark.parametrize("turns", [2, 3, 6])
    def test_damage_to_any_one_row_leaves_a_readable_version(self, store, configure, keep, turns):
        configure(HISTORY_KEEP=keep)
        converse_at_length(store, turns)
        for model in (SessionSnapshot, PastSnapshot, SnapshotPart):
            for key, payload in model.objects.values_list("pk", "payload"):
                damage(model, pk=key)
                assert (left := loadable(store))
                assert left == long_turns(left)
                run("verify", fails=True)
                model.objects.filter(pk=key).update(payload=payload)

    @pytest.mark.parametrize(
        "harm", [lambda: damage(SnapshotPart, number=FIRST_OF_BASE), lambda: base_parts().delete()]
    )
    def test_a_damaged_base_is_reported_and_never_built_on(self, store, harm):
        converse_at_length(store, 3)
        harm()
        with pytest.raises(Corruption, match="Entry 3 of session 's'"):
            current(store)
        converse_at_length(store, 6, first=4)
        assert loadable(store).items() >= long_turns([1, 4, 5, 6]).items()

    def test_a_base_of_another_session_is_corruption(self, store):
        converse_at_length(store, 3)
        for turn in (1, 2, 3):
            save(store, turn, session="t", data=long_conversation(turn).upper())
        theirs = payload_of(base_parts().filter(session_id="t"))
        base_parts().filter(session_id="s").update(payload=theirs)
        with pytest.raises(Corruption, match="revision"):
            current(store)


class TestBytesThatWereCut:
    @pytest.fixture(autouse=True)
    def secret_is_cut_in_the_fourth_turn(self, store):
        bind(store)
        for turn in (1, 2, 3):
            save(store, turn, data=long_conversation(turn, middle=SECRET))
        converse_at_length(store, 5, first=4)
        assert SECRET in codec.zstd.decompress(payload_of(base_parts())[5:])
        assert is_anywhere(SECRET)

    @pytest.mark.parametrize("keep", [0, 1])
    def test_cut_bytes_are_removed_by_a_prune(self, store, keep):
        run("prune", "--keep", keep)
        assert not is_anywhere(SECRET)
        assert loadable(store) == long_turns(range(5 - keep, 6))

    @pytest.mark.parametrize("keep", [0, 1, 2])
    def test_cut_bytes_are_removed_as_saves_trim_the_history(self, store, configure, keep):
        configure(HISTORY_KEEP=keep)
        turn = 5
        while min(entries(store)) < 4:
            converse_at_length(store, turn := turn + 1, first=turn)
        assert not is_anywhere(SECRET)
        assert loadable(store) == long_turns(entries(store))

    @pytest.mark.parametrize(
        "remove",
        [
            lambda store: store.delete_continuity_record("a", fencing_token=1),
            lambda store: delete_snapshot(store, store.load_session_snapshot("s").revision, 1),
            lambda store: store.erase("a"),
        ],
    )
    def test_cut_bytes_are_removed_with_the_snapshot(self, store, remove):
        remove(store)
        assert all_payloads() == []


class TestEncryption:
    @pytest.fixture(autouse=True)
    def encrypted(self, store, configure):
        configure(ENCRYPTION_KEYS=[KEY])
        converse_at_length(store, 3)

    def test_the_base_and_the_deltas_are_encrypted(self, store):
        assert base_parts().exists()
        assert {each[0] for each in all_payloads()} == {0x10}
        assert loadable(store) == long_turns([1, 2, 3])

    def test_a_version_saved_under_a_new_key_loads_with_that_key_alone(self, store, configure):
        configure(ENCRYPTION_KEYS=[OTHER_KEY, KEY])
        converse_at_length(store, 4, first=4)
        configure(ENCRYPTION_KEYS=[OTHER_KEY])
        assert current(store) == long_conversation(4)

    def test_reencrypt_covers_the_base(self, store, configure):
        configure(ENCRYPTION_KEYS=[OTHER_KEY, KEY])
        run("reencrypt")
        configure(ENCRYPTION_KEYS=[OTHER_KEY])
        assert loadable(store) == long_turns([1, 2, 3])


@pytest.mark.parametrize("keys", [None, [KEY]], ids=["plain", "encrypted"])
def test_an_export_carries_every_version_and_saving_goes_on(store, configure, tmp_path, keys):
    configure(ENCRYPTION_KEYS=keys)
    bind(store)
    converse_at_length(store, 5)
    before = contents(store)
    run("export", tmp_path / "export")
    wipe()
    run("import", tmp_path / "export")
    assert contents(store) == before
    converse_at_length(store, 7, first=6)
    assert loadable(store) == long_turns(range(1, 8))
