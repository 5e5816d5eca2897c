import pytest

from continuity.errors import Corruption, EncryptionKeyMissing, InvalidRequest
from continuity.store.storage.codec import PART_SIZE
from continuity.types import HistoryEntry, Snapshot
from tests.support.calls import AWKWARD_KEYS, bind, delete_snapshot, refused, save
from tests.support.stored import (
    KEY,
    all_payloads,
    conversation,
    converse,
    damage,
    entries,
    loadable,
    noise,
    turns,
)

pytestmark = [pytest.mark.by_database, pytest.mark.on_lowest]


def test_every_version_is_listed_newest_first_and_comes_back_as_it_was_saved(store):
    states = [b"", bytes(range(256)), conversation(9), conversation(8), b"", noise(999), b"x"]
    infos = [save(store, 10 * n, token=n, data=data) for n, data in enumerate(states, 1)]
    expected = [HistoryEntry(**vars(info), entry=n) for n, info in enumerate(infos, 1)]
    assert list(store.list_history("s")) == expected[::-1]
    for n, (info, data) in enumerate(zip(infos, states, strict=True), 1):
        assert store.load_session_snapshot("s", entry=n) == Snapshot(**vars(info), data=data)


def test_an_entry_that_was_never_saved_loads_as_none(store):
    assert entries(store) == []
    assert store.load_session_snapshot("s", entry=1) is None
    converse(store, 2)
    assert [store.load_session_snapshot("s", entry=entry) for entry in (0, 3)] == [None, None]
    with refused(InvalidRequest):
        store.load_session_snapshot("s", entry=-1)


def test_awkward_session_ids_have_histories_of_their_own(store):
    for key in [*AWKWARD_KEYS, "history"]:
        for version in (1, 2):
            save(store, version, session=key, data=f"{key}{version}".encode())
        assert loadable(store, key) == {n: f"{key}{n}".encode() for n in (1, 2)}


def test_earlier_versions_with_several_parts_can_be_loaded(store):
    large = noise(PART_SIZE + 5000)
    states = [large, large[:PART_SIZE], b"new start" + large + large, large + large, b"small"]
    for version, data in enumerate(states, 1):
        save(store, version, data=data)
    assert loadable(store) == dict(enumerate(states, 1))


@pytest.mark.parametrize("what", ["snapshot", "record"])
def test_a_delete_removes_the_history_too(store, what):
    bind(store)
    save(store, 1, data=bytes(PART_SIZE + 1))
    last = save(store, 2, data=bytes(PART_SIZE + 2))
    if what == "snapshot":
        delete_snapshot(store, last.revision)
    else:
        store.delete_continuity_record("a", fencing_token=1)
    assert all_payloads() == []
    save(store, 3)
    assert entries(store) == [1]


def test_a_delete_leaves_sessions_whose_ids_differ_only_in_case_or_accent(store):
    infos = {key: save(store, session=key) for key in ("bob", "Bob", "böb", "😀", "😁")}
    for key in ("bob", "😀"):
        assert delete_snapshot(store, infos[key].revision, session=key)
    assert [info.session_id for info in store.list_snapshots()] == ["Bob", "böb", "😁"]


def test_after_damage_to_the_current_snapshot_an_earlier_one_can_be_restored(store):
    converse(store, 45)
    damage()
    good = loadable(store)
    assert good == turns(range(22, 42))
    save(store, 46, data=good[41])
    assert store.load_session_snapshot("s").data == conversation(41)
    assert loadable(store) == good | {46: good[41]}
    with refused(Corruption):
        store.load_session_snapshot("s", entry=45)


def test_a_missing_key_is_neither_none_nor_damage_and_stops_a_save(store, store_with):
    converse(store_with(ENCRYPTION_KEYS=[KEY]), 2)
    without = store_with(ENCRYPTION_KEYS=None)
    for entry in (None, 1):
        with refused(EncryptionKeyMissing):
            without.load_session_snapshot("s", entry=entry)
    with pytest.raises(EncryptionKeyMissing, match="not in ENCRYPTION_KEYS"):
        save(without, 3)
    assert entries(without) == [2, 1]
