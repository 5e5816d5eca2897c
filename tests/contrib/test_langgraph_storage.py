"""What the saver stores, and what it removes."""

import json
from base64 import b64decode

import pytest
from django.db import connection

from continuity.contrib.langgraph.models import Checkpoint, Part, Write
from continuity.contrib.langgraph.tables.blob_cache import MAX_BYTES, BlobCache
from continuity.contrib.langgraph.tables.rows import TABLES
from continuity.db.dialects.mysql import MySQL
from continuity.errors import Corruption, EncryptionKeyMissing, InvalidRequest, TooLarge
from continuity.store.storage import codec
from tests.contrib.graphs import (
    SAVER,
    DeltaLog,
    echo,
    is_empty,
    log_of,
    long_chat,
    long_line,
    on,
    put,
    say,
    stored_rows,
    values_at,
)
from tests.support.servers import ROOT
from tests.support.stored import KEY, OTHER_KEY, damage, noise, payload_of

pytestmark = [
    pytest.mark.usefixtures("transactional_db"),
    pytest.mark.by_database,
    pytest.mark.by_version,
    pytest.mark.on_lowest,
]


def payloads():
    return [row[-1] for rows in stored_rows().values() for row in rows]


def test_a_growing_value_is_stored_as_deltas_and_every_version_comes_back():
    versions, at = [noise(40_000) + noise(100 * turn, 1) for turn in range(35)], on()
    configs = [at := put(at, x=data) for data in versions]
    assert sum(map(len, payloads())) < 2 * len(versions[-1])
    assert [values_at(each)["x"] for each in configs] == versions


def test_values_of_several_parts_come_back_from_checkpoints_and_writes():
    large = noise(codec.PART_SIZE + 1000)
    at = put(put(x=large), x=large + b"more")
    SAVER.put_writes(at, [("x", large), *[("y", n) for n in range(250)]], "task")
    found = SAVER.get_tuple(on())
    assert found.checkpoint["channel_values"] == {"x": large + b"more"}
    assert [value for _, _, value in found.pending_writes] == [large, *range(250)]


def test_a_value_over_the_limit_refuses_its_whole_checkpoint(configure):
    configure(MAX_SNAPSHOT_BYTES=5000)
    with pytest.raises(TooLarge) as raised:
        put(fits=noise(4000), too_large=noise(5001))
    assert raised.value.limit == 5000
    assert is_empty()


@pytest.mark.only_on("mysql")
def test_a_part_that_the_packet_cannot_carry_is_too_large(monkeypatch):
    # The server's own limit is global, so this leaves less of it for payloads instead.
    with connection.cursor() as cursor:
        cursor.execute("SELECT @@max_allowed_packet")
        monkeypatch.setattr(MySQL, "STATEMENT_OVERHEAD", cursor.fetchone()[0] - 20_000)
    with pytest.raises(TooLarge, match="max_allowed_packet"):
        put(x=noise(11_000))
    assert is_empty()


def test_keys_encrypt_every_row(configure):
    configure(ENCRYPTION_KEYS=[KEY])
    log = long_chat()
    assert all(stored_rows().values())
    assert {payload[:1] for payload in payloads()} == {b"\x10"}
    assert log_of(echo()) == log
    configure(ENCRYPTION_KEYS=[OTHER_KEY])
    with pytest.raises(EncryptionKeyMissing):
        log_of(echo())


@pytest.mark.parametrize("keys", [[], [KEY]], ids=["plain", "encrypted"])
@pytest.mark.parametrize("model", [Checkpoint, Write, Part])
def test_a_changed_or_misplaced_payload_is_corruption(configure, keys, model):
    configure(ENCRYPTION_KEYS=keys)
    for thread_id in ("t", "other"):
        at = put(on(thread_id), checkpoint_id="1", x=noise(3000))
        SAVER.put_writes(at, [("x", 1)], "task")
    ours = model.objects.filter(identity="langgraph:t")
    theirs = payload_of(model.objects.filter(identity="langgraph:other"))
    for spoil in (lambda: damage(model, pk=ours.get().pk), lambda: ours.update(payload=theirs)):
        spoil()
        with pytest.raises(Corruption):
            SAVER.get_tuple(on())


def test_a_missing_part_is_corruption_though_this_process_has_just_written_it():
    put(x=noise(3000))
    Part.objects.all().delete()
    with pytest.raises(Corruption, match="missing"):
        SAVER.get_tuple(on())


@pytest.mark.parametrize("damaged", [False, True])
def test_an_uncached_base_is_read_back_and_used_only_if_it_is_undamaged(damaged):
    put(on("source"), checkpoint_id="1", x=noise(9000))
    SAVER.copy_thread("source", "t")
    if damaged:
        damage(Part, identity="langgraph:t")
    put(on(checkpoint_id="1"), x=noise(9001))
    assert values_at() == {"x": noise(9001)}
    assert (len(Part.objects.latest("pk").payload) > 9000) == damaged


def test_the_blob_cache_is_bounded():
    recent, half = BlobCache(), bytes(MAX_BYTES // 2)
    for name in "abac":
        recent.add("t", name, half)
    recent.add("t", "d", bytes(MAX_BYTES + 1))
    assert [name for name in "abcd" if recent.get("t", name)] == ["a", "c"]


@pytest.mark.parametrize("kind", ["plain", "encrypted"])
def test_rows_of_format_version_1_are_still_read(configure, kind):
    configure(ENCRYPTION_KEYS=[KEY])
    fixture = json.loads((ROOT / "tests/contrib/fixtures/langgraph_v1.json").read_text())[kind]
    for table in TABLES:
        for *columns, payload in fixture[table.label]:
            table.model.objects.create(**table.named([*columns, b64decode(payload)]))
    first, second = "a" * 3000, "b" * 3000
    assert log_of(echo()) == [first, f"re {first}", second, f"re {second}"]
    oldest = list(SAVER.list(on()))[-1]
    assert ("log", [first]) in [write[1:] for write in oldest.pending_writes]
    assert say(echo(), "c")[-3:] == [f"re {second}", "c", "re c"]


def test_a_row_of_a_later_format_is_refused():
    put()
    rows = Checkpoint.objects.all()
    rows.update(payload=b"\x02" + payload_of(rows)[1:])
    with pytest.raises(Corruption, match="newer release"):
        SAVER.get_tuple(on())


def test_pruning_frees_what_the_latest_checkpoint_does_not_need():
    log, parts = long_chat(4), Part.objects.count()
    SAVER.prune(["t"])
    assert Checkpoint.objects.count() == 1
    assert [each.checkpoint_id for each in Write.objects.all()] == ["continuity: revision"]
    assert 0 < Part.objects.count() < parts / 2
    assert say(echo(), long_line(9))[:-2] == log


def test_pruning_keeps_the_ancestors_that_a_delta_channel_needs():
    graph = echo(state=DeltaLog)
    for line in "abcd":
        log = say(graph, line)
    SAVER.prune(["t"])
    assert 1 < Checkpoint.objects.count() < 12
    assert log_of(graph) == log


def test_a_run_that_a_delta_channel_needs_is_not_deleted():
    graph = echo(state=DeltaLog)
    for run_id in "ab":
        log = say(graph, run_id, {**on(), "metadata": {"run_id": run_id}})
    with pytest.raises(InvalidRequest, match="DeltaChannel"):
        SAVER.delete_for_runs(["a"])
    assert log_of(graph) == log
    SAVER.delete_for_runs(["b"])
    assert log_of(graph) == ["a", "re a"]


def test_a_copied_thread_outlives_its_source_and_overwrites_nothing(configure, store):
    configure(ENCRYPTION_KEYS=[KEY])
    log = long_chat(2, "source")
    SAVER.copy_thread("source", "t")
    with pytest.raises(InvalidRequest, match="not empty"):
        SAVER.copy_thread("source", "t")
    SAVER.delete_thread("source")
    assert log_of(echo()) == log
    assert [each.identity for each in store.list_records()] == ["langgraph:t"]
