import shutil
import sqlite3
from contextlib import closing

import pytest

from continuity.errors import StaleFencingToken
from continuity.store.maintenance import importing
from continuity.types import Record
from tests.support.calls import acquire, bind, fence, nothing_changes, refused, resolve, save
from tests.support.stored import noise, run

MEMORY = noise(20_000)


def fill(file):
    file.executescript("""
        CREATE TABLE continuity_records (identity TEXT PRIMARY KEY, agent_runtime_id TEXT,
            session_id TEXT, generation INTEGER, checkpoint_version INTEGER, fencing_token INTEGER);
        CREATE TABLE session_snapshots (session_id TEXT PRIMARY KEY, identity TEXT,
            generation INTEGER, checkpoint_version INTEGER, fencing_token INTEGER, data BLOB);
        INSERT INTO continuity_records VALUES
            ('a', 'r', 's', 1, 2, 15), ('支援', 'r', 'new', 0, 0, 2);
        INSERT INTO session_snapshots VALUES
            ('earlier', 'a', 0, 9, 1, x''), ('lone', 'b', 0, 1, 7, x'00');
    """)
    with file:
        file.execute("INSERT INTO session_snapshots VALUES ('s', 'a', 1, 4, 3, ?)", [MEMORY])


@pytest.fixture
def path(store, tmp_path):
    with closing(sqlite3.connect(tmp_path / "mob kit #1.db")) as file:
        fill(file)
    return tmp_path / "mob kit #1.db"


def assert_imported(store):
    assert resolve(store) == Record("a", "r", "s", 1, checkpoint_version=4)
    assert resolve(store, "b") is None
    loaded = [store.load_session_snapshot(session).data for session in ("s", "earlier", "lone")]
    assert loaded == [MEMORY, b"", b"\0"]
    assert [fence(identity) for identity in ("a", "b", "支援")] == [15, 7, 2]
    run("verify")


def assert_refused(path, named):
    with nothing_changes():
        assert named in run("import", path, fails=True).err


def test_a_mobkit_file_is_imported_once_and_the_next_token_is_above_its_tokens(store, path):
    with nothing_changes():
        assert "Would import 3 identities" in run("import", path, "--dry-run").out
    run("import", path)
    assert_imported(store)
    with nothing_changes():
        assert "Imported 0 identities" in run("import", path).out
    (event,) = store.list_events(identity="a")
    assert (event.kind, event.actor) == ("identity_imported", "continuity_import")
    assert (event.fencing_token, event.details) == (15, {"format": "mobkit", "snapshots": 2})
    with refused(StaleFencingToken):
        save(store, 5, token=14, generation=1)
    assert acquire(store).fencing_token == 16


@pytest.mark.parametrize("writer", ["still open", "crashed"])
def test_rows_in_the_write_ahead_log_count_and_no_file_changes(store, tmp_path, writer):
    def files():
        return {each: each.read_bytes() for each in tmp_path.glob("*/*")}

    (tmp_path / "still open").mkdir()
    with closing(sqlite3.connect(tmp_path / "still open/db")) as file:
        file.execute("PRAGMA journal_mode = WAL")
        fill(file)
        shutil.copytree(tmp_path / "still open", tmp_path / "crashed", ignore=lambda *_: ["db-shm"])
        (tmp_path / "link").symlink_to(tmp_path / writer / "db")
        before = files()
        assert MEMORY[:100] not in before[tmp_path / writer / "db"]
        run("import", tmp_path / "link")
        assert files() == before
    assert_imported(store)


def test_a_transaction_that_a_crash_left_unfinished_is_undone(store, path, tmp_path):
    with closing(sqlite3.connect(path)) as file:
        file.execute("PRAGMA cache_size = 1")
        file.execute("UPDATE session_snapshots SET data = randomblob(100000)")
        for suffix in ("", "-journal"):
            shutil.copy(f"{path}{suffix}", tmp_path / f"crashed{suffix}")
    assert (tmp_path / "crashed").read_bytes() != path.read_bytes()
    run("import", tmp_path / "crashed")
    assert_imported(store)


@pytest.mark.parametrize(
    "setting", ["journal_mode = WAL", "page_size = 65536", "auto_vacuum = 1", "encoding = 'UTF-16'"]
)
def test_any_kind_of_sqlite_file_is_read_and_nothing_appears_beside_it(store, tmp_path, setting):
    with closing(sqlite3.connect(tmp_path / "db")) as file:
        file.execute(f"PRAGMA {setting}")
        fill(file)
    run("import", tmp_path / "db")
    assert_imported(store)
    assert list(tmp_path.iterdir()) == [tmp_path / "db"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("UPDATE continuity_records SET generation = -1", "Row 'a' of continuity_records: gener"),
        ("UPDATE continuity_records SET fencing_token = 1.5", "fencing_token must be"),
        ("UPDATE continuity_records SET agent_runtime_id = x'72'", "agent_runtime_id must be"),
        ("UPDATE continuity_records SET identity = NULL WHERE identity = 'a'", "Row None"),
        ("UPDATE continuity_records SET session_id = 'lone' WHERE identity = 'a'", "'a' and 'b'"),
        ("UPDATE continuity_records SET session_id = 'x'", "belongs to both"),
        ("UPDATE session_snapshots SET identity = x'61' WHERE identity = 'b'", "Row 'lone'"),
        ("UPDATE session_snapshots SET identity = 'a' || char(27)", r"'a' and 'a\x1b'"),
        ("UPDATE session_snapshots SET identity = CAST(x'ff' AS TEXT)", "UTF-8"),
        ("UPDATE session_snapshots SET fencing_token = 4503599627370497", "fencing_token must"),
        ("UPDATE session_snapshots SET data = NULL", "data must be a blob"),
        ("UPDATE session_snapshots SET data = zeroblob(30001)", "may have 30000 bytes"),
        ("CREATE TABLE continuity_session_heads AS SELECT 's' AS session_id", "'s' is in contin"),
        ("ALTER TABLE session_snapshots DROP COLUMN data", "no such column: data"),
        ("DROP TABLE session_snapshots", "no table session_snapshots"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(configure, path, change, named):
    configure(MAX_SNAPSHOT_BYTES=30_000)
    with closing(sqlite3.connect(path)) as file, file:
        file.execute(change)
    assert_refused(path, named)


LEDGER = "CREATE TABLE meerkat_schema (domain, version); INSERT INTO meerkat_schema VALUES "


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (LEDGER + "('mobkit-continuity', 99)", "version 99 of 'mobkit-continuity'"),
        (LEDGER + "('meta-continuity', 1)", "version 1 of 'meta-continuity'"),
        (
            "CREATE TABLE continuity_identity_history AS SELECT 1 UNION SELECT 2",
            "'continuity_identity_history' cannot be imported. Rows in it: 2.",
        ),
        ("CREATE TABLE later (a, b AS (a)); INSERT INTO later VALUES (1)", "'later' cannot be"),
    ],
)
def test_unsupported_data_is_named_and_needs_skip_unsupported(store, path, change, named):
    with closing(sqlite3.connect(path)) as file:
        file.executescript(change)
    assert_refused(path, named)
    assert_refused(path, "--skip-unsupported")
    assert named in run("import", path, "--skip-unsupported").err
    assert_imported(store)


def test_skip_unsupported_leaves_out_a_whole_identity_that_has_a_session_head(store, path):
    with closing(sqlite3.connect(path)) as file:
        file.executescript("CREATE TABLE continuity_session_heads AS SELECT 's' AS session_id")
    done = run("import", path, "--skip-unsupported")
    assert ("Identity 'a' cannot be" in done.err, "Imported 2" in done.out) == (True, True)
    assert [each.session_id for each in store.list_snapshots()] == ["lone"]
    assert [each.identity for each in store.list_records()] == ["支援"]


def test_an_empty_table_and_a_known_version_do_no_harm(store, path):
    with closing(sqlite3.connect(path)) as file:
        file.execute("CREATE TABLE continuity_session_heads (session_id TEXT PRIMARY KEY)")
        file.executescript(LEDGER + "('mobkit-continuity', 3), ('mobkit-console', 99); ANALYZE")
    run("import", path)
    assert_imported(store)


@pytest.mark.parametrize("end", [-1, -3000, -4096, 5000, 20])
def test_a_truncated_file_is_refused(path, end):
    path.write_bytes(path.read_bytes()[:end])
    assert_refused(path, "truncated")


def test_bytes_in_the_schema_that_are_not_utf8_only_matter_if_they_break_it(store, path):
    sound = path.read_bytes()
    path.write_bytes(sound.replace(b"CREATE TABLE", b"CREATE T\xe4BLE"))
    assert_refused(path, "It is damaged: 'malformed database schema")
    path.write_bytes(sound.replace(b"data BLOB", b"data BL\xd6B"))
    run("import", path)
    assert_imported(store)


def test_a_file_that_is_not_sqlite_is_refused(path):
    assert_refused(path.parent, "Is a directory")
    assert_refused(f"{path}x", "No such file")
    for content in (b"", b'{"identity": "a"}'):
        path.write_bytes(content)
        assert_refused(path, "not an SQLite file")


CONFLICTS = {
    "'b': The store has other data": lambda store: bind(store, identity="b", session_id="x"),
    "'b': 'worker' has a lease": lambda store: acquire(store, "b"),
    "'b': Its fence in the store is 7": lambda store: store.delete_continuity_record(
        "b", fencing_token=7
    ),
    "Session 'lone' belongs to 'c'": lambda store: save(store, identity="c", session="lone"),
}


@pytest.mark.parametrize("conflict", CONFLICTS)
def test_a_conflict_is_named_and_nothing_is_imported(store, path, conflict):
    CONFLICTS[conflict](store)
    assert_refused(path, conflict)


@pytest.mark.parametrize("conflict", CONFLICTS)
def test_a_conflict_that_arises_after_the_validation_is_found_under_the_lock(
    store, path, monkeypatch, conflict
):
    # The floor is the last thing to be validated.
    monkeypatch.setattr(importing, "check_floor", lambda *args, floor: CONFLICTS[conflict](store))
    outcome = run("import", path, fails=True)
    assert conflict in outcome.err
    assert "Stopped after 1 identity" in outcome.err
    assert list(store.list_snapshots(identity="b")) == []


def test_a_lower_fence_or_the_floor_is_no_conflict(store, path):
    store.release_leases([acquire(store)])
    store.delete_continuity_record("b", fencing_token=6)
    store.raise_fencing_floor(9)
    run("import", path)
    assert [fence(identity) for identity in ("a", "b", "支援")] == [15, 10, 10]
    assert store.load_session_snapshot("lone").data == b"\0"
