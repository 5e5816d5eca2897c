"""Small files that expand to gigabytes, imported by a process that may use 700 MB."""

import sqlite3
import struct
from contextlib import closing

import pytest

from continuity.contrib.langgraph.models import Write
from continuity.contrib.langgraph.tables import documents
from continuity.contrib.langgraph.tables.rows import WRITES, insert
from continuity.db.transactions import Database
from continuity.store.adapters import IdentityRows
from continuity.store.leases import fences
from continuity.store.storage import codec
from tests.management.test_import_mobkit import assert_imported, fill
from tests.support.calls import bind, nothing_changes, save
from tests.support.databases import database_url
from tests.support.servers import run_python
from tests.support.stored import run, wipe

pytestmark = pytest.mark.slow

CAPPED = """
import resource, sys
from django.core.management import execute_from_command_line
resource.setrlimit(resource.RLIMIT_AS, (700_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000_000,) * 2)
execute_from_command_line(sys.argv)
"""
HUGE = "hex(zeroblob(450000000))"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"


def rewriting(name, old, new):
    """Changes a statement of the schema without SQLite evaluating it."""
    return (
        "PRAGMA writable_schema = ON; "
        f"UPDATE sqlite_master SET sql = replace(sql, '{old}', '{new}') WHERE name = '{name}';"
    )


def change(path, script):
    with closing(sqlite3.connect(path)) as file:
        file.executescript(script)


def capped(*arguments, check=True, settings="{}"):
    host = {"DJANGO_SETTINGS_MODULE": "tests.settings", "DATABASE_URL": database_url()}
    return run_python("-c", CAPPED, *arguments, check=check, TEST_CONTINUITY=settings, **host)


def assert_refused(path, cause, **options):
    assert path.stat().st_size < 220_000
    with nothing_changes():
        done = capped("continuity_import", path, check=False, **options)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    assert cause in done.stderr


@pytest.fixture
def export(store, tmp_path):
    bind(store)
    save(store)
    run("export", tmp_path / "export")
    wipe()
    return tmp_path / "export"


@pytest.fixture
def mobkit(store, tmp_path):
    with closing(sqlite3.connect(tmp_path / "mobkit")) as file:
        fill(file)
    return tmp_path / "mobkit"


REFUSED = {
    "a generated payload": (
        "export",
        rewriting("parts", "payload BLOB", f"payload AS ({HUGE})"),
        "parts has the generated column 'payload'",
    ),
    "a generated column that only the integrity check reads": (
        "export",
        rewriting("store", "floor INTEGER", f"extra AS ({HUGE}) NOT NULL, floor INTEGER"),
        "store has the generated column 'extra'",
    ),
    "a generated snapshot": (
        "mobkit",
        rewriting("session_snapshots", "data BLOB", f"data AS ({HUGE})"),
        "session_snapshots has the generated column 'data'",
    ),
    "a view": (
        "export",
        f"DROP TABLE events; CREATE VIEW events AS {ENDLESS}",
        "no table events",
    ),
    "a virtual table over a view": (
        "mobkit",
        f"CREATE VIEW v AS SELECT 1 AS rowid, {HUGE} AS session_id; "
        "CREATE VIRTUAL TABLE continuity_session_heads USING fts5(session_id, content=v)",
        "continuity_session_heads is virtual",
    ),
    "a default that every row repeats": (
        "export",
        "ALTER TABLE events DROP COLUMN details; "
        "INSERT INTO events SELECT 'a', i, 'k', 0, '', 0, 0 "
        f"FROM ({ENDLESS} LIMIT 5000 OFFSET 9); "
        f"""ALTER TABLE events ADD COLUMN details DEFAULT '{{"a": "{"x" * 60_000}😀"}}'""",
        "events has a default of 60012 characters",
    ),
    "a version that is there many times": (
        "export",
        f"CREATE TABLE many AS SELECT versions.* FROM versions, ({ENDLESS} LIMIT 1000); "
        "DROP TABLE versions; ALTER TABLE many RENAME TO versions",
        "entry must be there only once",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_needed_table_that_multiplies_its_bytes_is_refused(store, request, case):
    kind, script, cause = REFUSED[case]
    change(path := request.getfixturevalue(kind), script)
    assert_refused(path, cause)


IGNORED = {
    "what people add": """
        CREATE VIEW sizes AS SELECT length(data) FROM session_snapshots;
        CREATE TRIGGER keep BEFORE DELETE ON session_snapshots BEGIN SELECT raise(FAIL, 'no'); END;
        CREATE VIRTUAL TABLE notes USING fts5(text);
        CREATE TABLE "it's ""mine" (id INTEGER PRIMARY KEY AUTOINCREMENT, twice AS (2 * id));
        CREATE INDEX by_name ON continuity_records (lower(identity)) WHERE generation > 0;
        ALTER TABLE continuity_records ADD COLUMN note DEFAULT 'none';
        ANALYZE
    """,
    "a check": rewriting("session_snapshots", "data BLOB", f"data BLOB CHECK ({HUGE} > data)"),
    "a default": "ALTER TABLE continuity_records ADD COLUMN extra DEFAULT 0; "
    + rewriting("continuity_records", "DEFAULT 0", f"DEFAULT ({HUGE})"),
    "an index of an expression": "CREATE INDEX i ON session_snapshots (generation + 77); "
    + rewriting("i", "77", HUGE),
    "a partial index": "CREATE INDEX i ON session_snapshots (identity) WHERE generation < 77; "
    + rewriting("i", "77", HUGE),
    "another table": "CREATE TABLE t (a, b AS (77) NOT NULL); INSERT INTO t VALUES (1); "
    + rewriting("t", "77", HUGE),
    "a table whose type is disguised": "CREATE TABLE t (a, b AS (77) NOT NULL); "
    "INSERT INTO t VALUES (1); "
    + rewriting("t", "77", HUGE)
    + "UPDATE sqlite_master SET type = 'TABLE' || char(0) || 'x' WHERE name = 't'",
    "the statistics": "ANALYZE; " + rewriting("sqlite_stat1", ",stat)", f",stat AS ({HUGE}))"),
}


@pytest.mark.parametrize("case", IGNORED)
def test_the_rest_of_the_schema_is_never_evaluated(store, mobkit, case):
    change(mobkit, IGNORED[case])
    capped("continuity_import", mobkit, "--skip-unsupported")
    assert_imported(store)


def test_a_part_that_unpacks_to_more_than_its_versions_size_is_refused(export):
    packer = codec.zstd.ZstdCompressor()
    frame = b"".join([*(packer.compress(bytes(10**7)) for _ in range(100)), packer.flush()])
    part = codec.COMPRESSED + codec.checksum(codec.COMPRESSED, frame) + frame
    change(export, f"UPDATE parts SET payload = x'{part.hex()}'")
    assert_refused(export, "does not have its recorded size")


def test_a_version_within_the_limit_but_too_large_for_memory_is_refused(export):
    (part,) = codec.encode(bytes(codec.PART_SIZE))
    change(
        export,
        f"UPDATE versions SET size = {500 * codec.PART_SIZE}; DELETE FROM parts; "
        f"INSERT INTO parts SELECT 'a', 's', 1, i - 1, x'{part.hex()}' FROM ({ENDLESS} LIMIT 500)",
    )
    assert_refused(export, "A snapshot may have")
    assert_refused(export, "needs more memory", settings='{"MAX_SNAPSHOT_BYTES": 2000000000}')


@pytest.mark.parametrize(("size", "cause"), [(2**60, "is missing"), (10**40, "holds no document")])
def test_a_langgraph_row_that_claims_a_vast_value_is_refused(store, tmp_path, size, cause):
    def write(transaction):
        fences.lock(transaction, "t")
        document = documents.encode({"value": {"chain": [{"id": "blob", "size": size}]}})
        insert(IdentityRows(transaction, "t"), WRITES, ("id", "namespace", "task", 0), document)

    Database("default").write(write)
    capped("continuity_export", path := tmp_path / "export", "--allow-damage")
    change(path, "UPDATE identities SET damaged = 0")
    wipe()
    Write.objects.all().delete()
    assert_refused(path, cause)


def test_a_journal_that_claims_gigabytes_of_pages_is_refused(mobkit):
    # Without a valid count of pages in its header, a file is as long as its journal says.
    content = bytearray(mobkit.read_bytes())
    content[28:32] = bytes(4)
    mobkit.write_bytes(content)
    header = bytes.fromhex("d9d505f920a163d7") + struct.pack(">5I", 0, 0, 20_000, 512, 4096)
    mobkit.with_name("mobkit-journal").write_bytes(header.ljust(512, b"\0"))
    assert_refused(mobkit, "its log claims 20000 pages")
