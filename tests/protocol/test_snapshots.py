import hashlib
import random
from datetime import UTC, datetime, timedelta

import pytest

from continuity.errors import (
    BindingMismatch,
    Corruption,
    StaleCheckpointVersion,
    StaleFencingToken,
    StaleGeneration,
)
from continuity.models import SessionSnapshot
from continuity.types import Snapshot
from tests.support.calls import (
    acquire,
    bind,
    delete_snapshot,
    fence,
    nothing_changes,
    refused,
    resolve,
    save,
)

pytestmark = [pytest.mark.by_database, pytest.mark.by_version, pytest.mark.on_lowest]


def test_snapshot_record_version_and_fence_move_together(store):
    bind(store, generation=2)
    info = save(store, 5, token=3, generation=2, data=b"abc")
    assert vars(info) == {
        "session_id": "s",
        "identity": "a",
        "generation": 2,
        "checkpoint_version": 5,
        "fencing_token": 3,
        "revision": "sha256:" + hashlib.sha256(b"abc").hexdigest(),
        "size": 3,
        "saved_at": info.saved_at,
    }
    assert abs(info.saved_at - datetime.now(UTC)) < timedelta(minutes=1)
    assert store.load_session_snapshot("s") == Snapshot(**vars(info), data=b"abc")
    assert (resolve(store).checkpoint_version, fence()) == (5, 3)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        bytes(range(256)),
        b"\x00'\\%s",
        bytearray(b"mutable"),
        memoryview(b"strided")[::2],
        random.Random(1).randbytes(5_000_000),
    ],
    ids=["empty", "all bytes", "sql", "bytearray", "memoryview", "5 MB"],
)
def test_bytes_come_back_exactly(store, data):
    save(store, data=data)
    loaded = store.load_session_snapshot("s").data
    assert type(loaded) is bytes
    assert loaded == bytes(data)


def test_a_session_without_a_snapshot_loads_as_none(store):
    bind(store)
    assert store.load_session_snapshot("s") is None
    assert store.load_session_snapshot("unknown") is None


@pytest.mark.parametrize(("session", "generation"), [("other", 1), ("s", 0), ("s", 2)])
def test_a_save_must_match_the_binding(store, session, generation):
    bind(store, generation=1)
    with refused(BindingMismatch, identity="a", session_id=session):
        save(store, token=9, session=session, generation=generation)


@pytest.mark.parametrize("with_record", [True, False])
@pytest.mark.parametrize("version", [4, 5])
def test_a_version_must_rise(store, with_record, version):
    if with_record:
        bind(store)
    info = save(store, 5)
    with refused(StaleCheckpointVersion, identity="a", presented=version, current=5, snapshot=info):
        save(store, version, token=9)


def test_a_stale_version_error_has_no_snapshot_before_the_first_save(store):
    bind(store, checkpoint_version=3)
    with refused(StaleCheckpointVersion, presented=3, current=3, snapshot=None):
        save(store, 3)


def test_a_save_without_a_record_creates_none(store):
    save(store, 0)
    assert resolve(store) is None
    assert store.load_session_snapshot("s").checkpoint_version == 0


def test_a_save_without_a_record_is_checked_against_the_snapshots_generation(store):
    save(store, 9, generation=1)
    with refused(StaleGeneration, identity="a", presented=0, current=1):
        save(store, 10, generation=0)
    assert save(store, 1, generation=2).checkpoint_version == 1


def test_the_last_of_many_quick_saves_wins(store):
    bind(store)
    for version in range(1, 31):
        save(store, version, data=b"%d" % version)
    assert store.load_session_snapshot("s").data == b"30"


DAMAGE = {
    "flipped byte": lambda payload: payload[:-1] + bytes([payload[-1] ^ 1]),
    "unknown format": lambda payload: b"\xee" + payload[1:],
    "truncated": lambda payload: payload[:-1],
    "emptied": lambda payload: b"",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_corruption_and_does_not_block_the_next_save(store, damage):
    save(store)
    payload = bytes(SessionSnapshot.objects.values_list("payload", flat=True).get())
    SessionSnapshot.objects.update(payload=DAMAGE[damage](payload))
    with refused(Corruption):
        store.load_session_snapshot("s")
    save(store, 2, data=b"healed")
    assert store.load_session_snapshot("s").data == b"healed"


def test_deleting_by_revision_keeps_the_record_and_its_version(store):
    bind(store)
    assert delete_snapshot(store, save(store, 4).revision) is True
    assert store.load_session_snapshot("s") is None
    assert resolve(store).checkpoint_version == 4


@pytest.mark.parametrize(
    "alter",
    [
        str.upper,
        "{} ".format,
        "row-{}".format,
        "{}\x00".format,
        lambda _: "",
        lambda text: text * 99,
    ],
)
def test_deleting_with_the_wrong_revision_changes_neither_snapshot_nor_fence(store, alter):
    revision = save(store).revision
    with nothing_changes():
        assert delete_snapshot(store, alter(revision), token=9) is False


def test_deleting_a_missing_snapshot_is_false_whatever_the_token(store):
    bind(store, token=5)
    with nothing_changes():
        assert delete_snapshot(store, "sha256:0", token=1) is False
        assert delete_snapshot(store, "sha256:0", token=1, session="unknown") is False


def test_a_stale_token_is_refused_before_the_revision_is_compared(store):
    save(store, token=5)
    with refused(StaleFencingToken):
        delete_snapshot(store, "sha256:0", token=1)


def test_without_a_token_only_a_never_leased_identity_can_be_deleted_from(store):
    assert delete_snapshot(store, save(store, token=5).revision) is True
    store.release_leases([acquire(store)])
    revision = save(store, token=7).revision
    with refused(StaleFencingToken, presented=0, current=7):
        delete_snapshot(store, revision)
