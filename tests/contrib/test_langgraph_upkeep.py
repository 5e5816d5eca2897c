"""The saver's rows in the admin, in the commands, and in projects with other settings."""

import json
import re
import sqlite3
from contextlib import closing

import pytest
from django.urls import reverse

from continuity.contrib.langgraph.models import Checkpoint, Part, Write
from continuity.contrib.langgraph.tables.rows import CHECKPOINTS, insert
from continuity.db.dialects.mysql import MySQL
from continuity.db.transactions import Database
from continuity.models import Fence
from continuity.store.adapters import IdentityRows
from continuity.store.storage import adapter_tables
from tests.contrib.graphs import (
    IDENTITY,
    SAVER,
    echo,
    is_empty,
    log_of,
    long_chat,
    on,
    put,
    say,
    stored_rows,
)
from tests.support.admin import links_in, open_confirmation, page_url, text_of
from tests.support.ageing import HOUR, let_pass
from tests.support.servers import run_python
from tests.support.stored import KEY, OTHER_KEY, damage, run, wipe

pytestmark = [pytest.mark.usefixtures("transactional_db"), pytest.mark.by_database]

HOST = """
import django, sys
from django.conf import settings
from django.core.management import call_command
from tests.hosts.variants import APPS, ByAppRouter
def database(name):
    return {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{sys.argv[1]}/{name}"}
settings.configure(
    INSTALLED_APPS=APPS + sys.argv[2:],
    DATABASES={"default": database("default"), "other": database("other")},
    DATABASE_ROUTERS=[ByAppRouter()],
)
django.setup()
call_command("migrate", database="other", verbosity=0)
assert "langgraph" not in sys.modules
"""


def empty_the_store():
    wipe()
    for model in (Checkpoint, Write, Part):
        model.objects.all().delete()


@pytest.fixture
def export(tmp_path):
    long_chat(2)
    run("export", path := tmp_path / "export")
    return path


def test_a_thread_is_in_the_record_list_with_its_holder(admin_client):
    def keeps_rows_of(identity):
        return Database("default").read(lambda txn: adapter_tables.keeps_rows_of(txn, identity))

    SAVER.put_writes(on("never-held", checkpoint_id="1"), [("x", 1)], "task")
    with SAVER.hold("t", holder="worker-7"):
        put()
        page = admin_client.get(reverse("admin:continuity_continuityrecord_changelist")).text
    assert [
        each for each in (IDENTITY, "langgraph:never-held", "worker-7") if each not in page
    ] == []
    assert (keeps_rows_of(IDENTITY), keeps_rows_of("langgraph:T")) == (True, False)


def test_a_thread_that_hangs_is_listed_as_idle_and_one_that_writes_is_not(admin_client):
    def idle():
        listing = reverse("admin:continuity_continuityrecord_changelist")
        return text_of(admin_client.get(listing, {"lease": "live", "stale": 300}))

    with SAVER.hold("t", holder="worker-7"):
        put()
        let_pass(2 * HOUR)
        assert re.search(r"worker-7#\w{6}… 2 h 2 h 2 h ago 1 checkpoint", idle())
        put()
        assert IDENTITY not in idle()


def test_the_admin_deletes_a_thread_and_cannot_reset_it(admin_client, store):
    with SAVER.hold("t"):
        assert links_in(admin_client.get(page_url(identity=IDENTITY)), "Reset")
        _, confirm_reset = open_confirmation(admin_client, page_url("reset", IDENTITY))
        long_chat(1)
    assert not links_in(admin_client.get(page_url(identity=IDENTITY)), "Reset")
    confirm_reset()
    assert [record.generation for record in store.list_records()] == [0]
    with SAVER.hold("t"):
        _, confirm_too_late = open_confirmation(admin_client, page_url("delete", IDENTITY))
        put()
    assert "has stored has changed" in confirm_too_late()
    question, confirm_deletion = open_confirmation(admin_client, page_url("delete", IDENTITY))
    assert (
        f"removed: {Checkpoint.objects.count()} checkpoints, {Write.objects.count()} w" in question
    )
    assert not re.search(r"version 0|0 sessions", question)
    confirm_deletion()
    assert is_empty()


@pytest.mark.parametrize("model", [Checkpoint, Write, Part])
def test_verify_names_a_damaged_row_and_export_refuses_it(model, tmp_path):
    long_chat(1)
    assert "nothing wrong" in run("verify").out
    damage(model, pk=model.objects.earliest("pk").pk)
    finding = f"of {model._meta.label_lower} does not match its checksum"
    assert finding in run("verify", fails=True).err
    assert finding in run("export", tmp_path / "export", fails=True).err


def test_verify_finds_a_missing_part_a_foreign_document_and_a_missing_fence():
    long_chat(1)
    Part.objects.earliest("pk").delete()
    row = ("id", "namespace", ""), b"\0\0\0\2\1[]"
    Database("default").write(lambda txn: insert(IdentityRows(txn, IDENTITY), CHECKPOINTS, *row))
    findings = run("verify", fails=True).err
    assert "which is missing" in findings
    assert "holds no document" in findings
    Fence.objects.all().delete()
    assert "continuity_langgraph.part, but no fence" in run("verify", fails=True).err


def test_reencrypt_moves_every_row_to_the_first_key(configure):
    long_chat(1)
    configure(ENCRYPTION_KEYS=[OTHER_KEY])
    log = long_chat(1)
    configure(ENCRYPTION_KEYS=[KEY])
    assert "not in ENCRYPTION_KEYS" in run("verify", fails=True).err
    configure(ENCRYPTION_KEYS=[KEY, OTHER_KEY])
    assert f"Rewrote {sum(map(len, stored_rows().values()))} rows" in run("reencrypt").out
    configure(ENCRYPTION_KEYS=[KEY])
    assert "nothing wrong" in run("verify").out
    assert log_of(echo()) == log


def test_a_thread_moves_to_a_store_with_another_key(configure, tmp_path):
    configure(ENCRYPTION_KEYS=[KEY])
    long_chat(2)
    put(checkpoint_id="0 from a slow clock")
    history = list(SAVER.list(on()))
    run("export", tmp_path / "export")
    empty_the_store()
    configure(ENCRYPTION_KEYS=[OTHER_KEY, KEY])
    assert "Imported 1 identity" in run("import", tmp_path / "export").out
    assert list(SAVER.list(on())) == history
    assert {row[-1][:1] for rows in stored_rows().values() for row in rows} == {b"\x10"}


def test_an_import_skips_an_identical_thread_and_never_replaces_a_different_one(export):
    assert "the store had 1 already" in run("import", export).out
    say(echo(), "since")
    before = stored_rows()
    assert "other data" in run("import", export, fails=True).err
    assert stored_rows() == before


@pytest.mark.only_on("mysql")
def test_a_dry_run_of_an_import_finds_a_row_that_no_packet_can_carry(export, monkeypatch):
    empty_the_store()
    monkeypatch.setattr(MySQL, "largest_payload", 1000)
    assert "max_allowed_packet" in run("import", export, "--dry-run", fails=True).err


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize(
    ("change", "finding"),
    [
        ("UPDATE extension_rows SET payload = 7 WHERE number = 0", "no known format"),
        ("UPDATE extension_rows SET key = '[1]' WHERE number = 0", "must be a JSON array"),
        ("UPDATE extension_rows SET key = '[1, 2, 3]' WHERE number = 0", "must be text"),
        ("DELETE FROM extension_rows WHERE model LIKE '%part'", "which is missing"),
        (
            "INSERT INTO extension_rows "
            "SELECT identity, -1, model, key, payload FROM extension_rows WHERE number = 0",
            "is there twice",
        ),
    ],
)
def test_a_file_with_bad_rows_imports_nothing(export, change, finding):
    with closing(sqlite3.connect(export)) as file, file:
        file.execute(change)
    empty_the_store()
    assert finding in run("import", export, fails=True).err
    assert is_empty()


@pytest.mark.slow
@pytest.mark.only_on("sqlite")
def test_a_host_without_the_app_refuses_a_file_with_threads(export):
    code = HOST + f"call_command('continuity_import', {json.dumps(str(export))})"
    errors = run_python("-c", code, export.parent, check=False).stderr
    assert "'continuity_langgraph.checkpoint', whose app is not installed" in errors
    assert "nothing was imported" in errors


@pytest.mark.slow
@pytest.mark.only_on("sqlite")
def test_the_tables_follow_the_store_to_its_database(tmp_path):
    code = HOST + "from tests.contrib.graphs import echo, say; print(say(echo(), 'a'))"
    done = run_python("-c", code, tmp_path, "continuity.contrib.langgraph")
    assert done.stdout == "['a', 're a']\n"


def test_a_process_without_the_app_erases_a_thread_whole(store, monkeypatch):
    long_chat(1, "other")
    others = stored_rows()
    long_chat(1)
    monkeypatch.setattr(adapter_tables, "_installed", {})
    assert store.erase(IDENTITY)
    assert stored_rows() == others


@pytest.mark.parametrize("command", ["export", "reencrypt", "verify", "prune"])
def test_a_command_without_the_app_refuses_a_store_with_threads(command, monkeypatch, tmp_path):
    arguments = {"export": [tmp_path / "export"], "prune": ["--keep", 0]}.get(command, [])
    long_chat(1)
    monkeypatch.setattr(adapter_tables, "_installed", {})
    assert "Add that app to INSTALLED_APPS" in run(command, *arguments, fails=True).err
    empty_the_store()
    run("verify")
