"""Exporting, and importing what was exported."""

import sqlite3
import stat
from contextlib import closing

import pytest
from django.db import connection

from continuity.db.dialects.mysql import MySQL
from continuity.errors import StaleFencingToken
from continuity.models import AuditEvent, Fence, PastSnapshot, SessionSnapshot
from continuity.store.maintenance.transfer.destination import new_file
from continuity.store.storage.codec import PART_SIZE
from tests.contrib.test_mobkit_undo import deleted_in_a_reset
from tests.support.calls import AWKWARD_KEYS, acquire, bind, fence, nothing_changes, refused, save
from tests.support.databases import database_unreachable
from tests.support.stored import (
    KEY,
    all_payloads,
    contents,
    converse,
    damage,
    loadable,
    noise,
    run,
    turns,
    wipe,
)

pytestmark = [pytest.mark.by_database, pytest.mark.by_version, pytest.mark.on_lowest]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a store?.sqlite3"


@pytest.fixture
def filled(store):
    grant = acquire(store)
    bind(store)
    converse(store, 5)
    bind(store, session_id="t", generation=1)
    save(store, session="t", generation=1, data=bytes(PART_SIZE + 1))
    store.release_leases([grant])
    save(store, identity="outside:1", session="u", token=7, data=b"")
    bind(store, identity="deleted", session_id="v", token=3)
    store.delete_continuity_record("deleted", fencing_token=15)


def move(path, *arguments):
    run("export", path, *arguments)
    wipe()
    return run("import", path)


def test_an_import_restores_everything_but_leases(store, filled, path):
    for key in AWKWARD_KEYS:
        acquire(store, key, "wörker <1>")
        save(store, identity=key, session=key)
    before = contents(store)
    assert "Imported 13 identities" in move(path).out
    assert contents(store) == before
    assert list(store.list_leases()) == []
    assert acquire(store, "deleted").fencing_token == 16
    with refused(StaleFencingToken), store.fenced("a"):
        pass
    save(store, 2, session="t", generation=1, token=acquire(store).fencing_token)
    run("verify")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert list(path.parent.iterdir()) == [path]


def test_importing_again_changes_nothing(store, filled, path):
    move(path)
    acquire(store)
    events = list(store.list_events())
    with nothing_changes():
        assert "Imported 0 identities; the store had 3" in run("import", path).out
    assert list(store.list_events()) == events


def test_a_later_export_of_the_same_data_still_raises_the_fence(store, filled, tmp_path):
    run("export", tmp_path / "first")
    store.release_leases([acquire(store)])
    before = contents(store)
    run("export", tmp_path / "second")
    wipe()
    run("import", tmp_path / "first")
    assert "Imported 1 identity" in run("import", tmp_path / "second").out
    assert contents(store) == before


def test_only_a_whole_export_carries_the_floor(store, filled, tmp_path):
    store.raise_fencing_floor(100)
    run("export", tmp_path / "whole")
    move(tmp_path / "part", "--prefix", "outside:")
    assert [each.identity for each in store.list_snapshots()] == ["outside:1"]
    grant = acquire(store, "new")
    assert grant.fencing_token == 1
    with nothing_changes():
        assert "'new': The file's floor" in run("import", tmp_path / "whole", fails=True).err
    store.release_leases([grant])
    assert "Would raise the floor to 101" in run("import", tmp_path / "whole", "--dry-run").out
    run("import", tmp_path / "whole")
    assert (fence("new"), acquire(store, "newer").fencing_token) == (101, 102)


def test_an_export_warns_of_live_leases(store, filled, tmp_path):
    assert run("export", tmp_path / "quiet").err == ""
    acquire(store)
    assert "1 live lease" in run("export", tmp_path / "busy").err


@pytest.mark.parametrize("keys", [None, [KEY]], ids=["plain", "encrypted"])
def test_damage_is_only_exported_when_asked_and_stays_damage(store, configure, path, keys):
    configure(ENCRYPTION_KEYS=keys)
    converse(store, 5)
    damage(PastSnapshot, entry=3)
    assert "Entry 3 of session 's'" in run("export", path, fails=True).err
    assert list(path.parent.iterdir()) == []
    assert "Entry 3 of session 's'" in move(path, "--allow-damage").err
    assert loadable(store) == turns([1, 4, 5])


def test_an_event_that_an_import_would_refuse_counts_as_damage(store, filled, path):
    AuditEvent.objects.filter(identity="a", kind="lease_acquired").update(details=[])
    assert "details must be" in run("export", path, fails=True).err
    assert "Imported 3 identities" in move(path, "--allow-damage").out


def test_snapshots_that_mobkits_delete_has_hidden_stay_deleted(store, path):
    gateway = deleted_in_a_reset(store)
    move(path)
    gateway.bind(gateway.acquire()["fencing_token"], checkpoint_version=2)
    assert (gateway.load(), all_payloads(), SessionSnapshot._base_manager.count()) == (None, [], 0)


def test_an_export_overwrites_no_file(store, path):
    path.write_text("precious")
    assert "exists already" in run("export", path, fails=True).err
    assert path.read_text() == "precious"
    assert "No such file or directory" in run("export", path.parent / "no/x", fails=True).err


@pytest.mark.parametrize("was_there_empty", [False, True])
def test_of_two_exports_to_one_path_the_first_to_finish_stays(store, path, was_there_empty):
    def outlast_an_export():
        with new_file(path):
            run("export", path)

    save(store)
    if was_there_empty:
        path.touch()
    with pytest.raises(FileExistsError):
        outlast_an_export()
    assert list(path.parent.iterdir()) == [path]
    assert "the store had 1 already" in run("import", path).out


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("PRAGMA user_version = 4", "newer release"),
        ("DROP TABLE events", "no table events"),
        ("UPDATE store SET floor = -1", "floor must be"),
        ("DELETE FROM identities WHERE identity = 'a'", "'a' is in records, but has no fence"),
        ("UPDATE identities SET fence = 0", "token above the fence"),
        ("UPDATE identities SET fence = 9007199254740991", "fence must be"),
        ("UPDATE records SET session_id = 'u'", "belongs to both 'a' and 'outside:1'"),
        ("UPDATE records SET checkpoint_version = 0", "ahead of the record"),
        ("UPDATE versions SET size = 1e12 WHERE entry = 2", "A snapshot may have"),
        ("UPDATE versions SET saved_at = 'today' WHERE entry = 2", "saved_at must be"),
        ("DELETE FROM versions WHERE entry = 3", "gap"),
        ("DELETE FROM parts WHERE number = 1", "Entry 1 of session 't' is missing"),
        ("UPDATE parts SET payload = 'text' WHERE entry = 4", "Entry 4 of session 's'"),
        ("UPDATE events SET details = '[]'", "details must be"),
        ("""UPDATE events SET details = '{"a": "\\u0000"}'""", "details must be"),
    ],
)
def test_a_file_that_was_changed_is_refused_whole(store, filled, path, change, named):
    run("export", path)
    wipe()
    with closing(sqlite3.connect(path)) as file, file:
        file.execute(change)
    with nothing_changes():
        assert named in run("import", path, fails=True).err


@pytest.mark.only_on("mysql")
@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_packet_that_is_too_small_is_named_before_any_import(store, path, monkeypatch, flags):
    save(store)
    save(store, identity="large", session="t", data=noise(11_000))
    save(store, 2, identity="large", session="t", data=b"Only its history is large.")
    run("export", path)
    wipe()
    monkeypatch.setattr(MySQL, "largest_payload", 10_000)
    with nothing_changes():
        refusal = run("import", path, *flags, fails=True).err
    assert "'large': The database's max_allowed_packet" in refusal


def test_an_interrupted_import_resumes(store, filled, path):
    def interrupt(execute, sql, params, *args):
        if sql.startswith("INSERT") and "sessionsnapshot" in sql and "outside:1" in params:
            raise KeyboardInterrupt
        return execute(sql, params, *args)

    before = contents(store)
    run("export", path)
    wipe()
    with connection.execute_wrapper(interrupt), pytest.raises(KeyboardInterrupt):
        run("import", path)
    run("verify")
    assert "Imported 1 identity; the store had 2" in run("import", path).out
    assert contents(store) == before


def test_raising_the_floor_does_not_let_an_import_revive_what_was_deleted(store, filled, path):
    run("export", path, "--prefix", "outside:")
    store.delete_continuity_record("outside:1", fencing_token=8)
    for n in (7, 100, 1000):
        store.raise_fencing_floor(n)
        assert "Its fence in the store is 8" in run("import", path, fails=True).err


def test_a_refused_write_below_the_floor_is_no_obstacle_to_an_import(store, filled, path):
    run("export", path)
    wipe()
    store.raise_fencing_floor(100)
    with refused(StaleFencingToken):
        save(store)
    assert "Imported 3 identities" in run("import", path).out


def test_a_damaged_fence_is_lifted_above_the_tokens_that_were_used(store, path):
    save(store, token=9)
    Fence.objects.update(fence=2)
    move(path, "--allow-damage")
    assert acquire(store).fencing_token == 10


def test_an_import_over_damaged_rows_does_not_report_success(store, filled, path):
    run("export", path)
    damage(PastSnapshot, entry=3)
    assert "cannot read them all" in run("import", path, fails=True).err


def test_an_unreachable_database_gives_an_error_message(store, path):
    with database_unreachable():
        assert "not available" in run("export", path, fails=True).err
