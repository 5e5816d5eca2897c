"""Changed payloads give `corruption`: never other bytes, and never a large allocation."""

import tracemalloc

import pytest
from django.db import connection
from hypothesis import given, settings
from hypothesis import strategies as st

from continuity.errors import Corruption
from continuity.models import PastSnapshot, SessionSnapshot, SnapshotPart
from continuity.store.storage import codec, payloads, versions
from continuity.store.storage.codec import PART_SIZE, zstd
from continuity.types import HistoryEntry, revision_of
from tests.support.calls import refused, save
from tests.support.databases import scalar
from tests.support.stored import (
    KEY,
    conversation,
    converse,
    damage,
    flipped,
    loadable,
    noise,
    payload_of,
    turns,
)

pytestmark = pytest.mark.by_database


def load(payload, data, successor=b""):
    info = HistoryEntry("s", "a", 0, 1, 1, revision_of(data), len(data), None, entry=1)
    later = HistoryEntry("s", "a", 0, 2, 1, "", len(successor), None, entry=2)
    whole = versions.Version(later, False, lambda: codec.encode(successor))
    delta = versions.Version(info, True, lambda: [payloads.cipher.unseal(payload, ["here"])])
    return versions.load(whole, [delta]).data


@pytest.mark.parametrize("keys", [None, [KEY]], ids=["plain", "encrypted"])
@pytest.mark.parametrize(
    ("marker", "data", "successor"),
    [
        (codec.PLAIN, noise(40), b""),
        (codec.COMPRESSED, conversation(3), b""),
        (codec.DELTA, conversation(3), conversation(4)),
    ],
    ids=["as it is", "compressed", "delta"],
)
def test_every_flipped_bit_and_every_cut_is_corruption(configure, keys, marker, data, successor):
    configure(ENCRYPTION_KEYS=keys)
    (part,) = codec.encode(data, successor)
    payload = payloads.cipher.seal(part, ["here"])
    assert (part[:1], load(payload, data, successor)) == (marker, data)
    flips = [flipped(payload, at, 1 << bit) for at in range(len(payload)) for bit in range(8)]
    markers = [flipped(payload, 0, bits) for bits in range(1, 256)]
    for changed in (*flips, *markers, *(payload[:end] for end in range(len(payload))), payload * 2):
        with pytest.raises(Corruption):
            load(changed, data, successor)


@settings(max_examples=300)
@given(
    at=st.integers(0, 60), cut=st.integers(0, 8), patch=st.binary(max_size=8), delta=st.booleans()
)
def test_a_frame_that_was_changed_along_with_its_checksum_gives_no_other_bytes(
    at, cut, patch, delta
):
    data, successor = conversation(5), conversation(6) if delta else b""
    (part,) = codec.encode(data, successor)
    frame = part[5 : 5 + at] + patch + part[5 + at + cut :]
    try:
        loaded = load(part[:1] + codec.checksum(part[:1], frame) + frame, data, successor)
    except Corruption:
        return
    assert loaded == data


def bomb(declares_its_size):
    options = {zstd.CompressionParameter.content_size_flag: declares_its_size}
    frame = zstd.compress(bytes(50 * PART_SIZE), options=options)
    return codec.COMPRESSED + codec.checksum(codec.COMPRESSED, frame) + frame


@pytest.mark.parametrize(
    "change",
    [
        lambda: {"payload": bomb(True)},
        lambda: {"payload": bomb(False)},
        lambda: {"payload": bomb(True), "size": 50 * PART_SIZE},
        lambda: {"size": 2**53},
    ],
)
def test_decompression_is_bounded(store, change):
    save(store, data=conversation(9))
    SessionSnapshot.objects.update(**change())
    tracemalloc.start()
    try:
        with pytest.raises(Corruption):
            store.load_session_snapshot("s")
        assert tracemalloc.get_traced_memory()[1] < 2 * PART_SIZE
    finally:
        tracemalloc.stop()


def test_a_damaged_delta_costs_only_its_own_chain(store, configure):
    configure(HISTORY_KEEP=5)
    converse(store, 10)
    damage(PastSnapshot, entry=4)
    assert loadable(store) == turns([1, *range(5, 11)])


@pytest.mark.parametrize(
    "harm", [lambda: damage(SnapshotPart), lambda: SnapshotPart.objects.all().delete()]
)
def test_damage_to_a_later_part_does_not_block_the_next_save(store, harm):
    save(store, data=bytes(PART_SIZE + 99))
    harm()
    with refused(Corruption):
        store.load_session_snapshot("s")
    save(store, 2, data=b"healed")
    assert loadable(store) == {2: b"healed"}


def test_a_payload_in_an_unknown_format_is_kept_as_it_is(store):
    save(store)
    SessionSnapshot.objects.update(payload=b"\xee from a newer release")
    save(store, 2)
    assert payload_of(PastSnapshot.objects) == b"\xee from a newer release"


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize("value", ["payload || x'ff'", "42"])
def test_a_payload_that_is_not_a_blob_counts_as_damage(store, value):
    save(store)
    scalar(f"UPDATE continuity_sessionsnapshot SET payload = {value}", connection)
    with refused(Corruption):
        store.load_session_snapshot("s")
    save(store, 2, data=b"healed")
    assert loadable(store) == {2: b"healed"}


@pytest.mark.parametrize("turn", [1, 2], ids=["due to be whole", "due to be a delta"])
def test_sound_bytes_of_another_revision_stay_damage_in_the_history(store, turn):
    converse(store, turn)
    (other,) = codec.encode(conversation(turn).replace(b"user", b"USER"))
    SessionSnapshot.objects.update(payload=other)
    converse(store, turn + 1, first=turn + 1)
    assert loadable(store) == turns([*range(1, turn), turn + 1])
    assert SessionSnapshot.objects.get().whole_entry == turn - 1
