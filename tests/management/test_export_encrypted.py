"""The export of an encrypted store is encrypted."""

import sqlite3
from base64 import urlsafe_b64decode
from contextlib import closing

import pytest

from continuity.inbox import Inbox
from continuity.models import Encryption, MessagePart, PastSnapshot
from continuity.store.maintenance.transfer.export_writer import ExportWriter
from continuity.store.storage import cipher
from continuity.store.storage.codec import PART_SIZE
from tests.contrib.graphs import echo, log_of, say
from tests.support.calls import nothing_changes, save
from tests.support.databases import delete_all_rows
from tests.support.stored import KEY, OTHER_KEY, all_payloads, contents, damage, noise, run

pytestmark = pytest.mark.by_database

# These bytes cannot be compressed, so they would be visible in an unencrypted copy.
SECRET = noise(64)
TABLES = ["parts", "extension_rows", "message_parts"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "export"


@pytest.fixture
def mixed(store, configure):
    """A store of which half was written before encryption."""
    for version, keys in enumerate([None, [KEY]], 1):
        configure(ENCRYPTION_KEYS=keys)
        save(store, version, data=SECRET + noise(100, version))
        save(store, identity=f"b{version}", session=f"t{version}", data=SECRET)
        Inbox(store).send("a", SECRET, message_id=str(version))
        say(echo(), str(version))


def everything(store):
    messages = [each.data for each in Inbox(store).list_messages()]
    return contents(store)[1], messages, log_of(echo())


def markers(path):
    with closing(sqlite3.connect(path)) as file:
        found = [file.execute(f"SELECT payload FROM {table}").fetchall() for table in TABLES]
    assert all(found)
    return {payload[:1] for rows in found for (payload,) in rows}


def test_plain_and_encrypted_rows_all_come_back_under_a_new_key(store, configure, mixed, path):
    save(store, identity="large", session="u", data=noise(PART_SIZE + 1))
    before = everything(store)
    assert f"the key {cipher.id_of(urlsafe_b64decode(KEY))}" in run("export", path).out
    assert markers(path) == {cipher.SEALED}
    delete_all_rows()
    configure(ENCRYPTION_KEYS=[OTHER_KEY, KEY])
    run("import", path)
    configure(ENCRYPTION_KEYS=[OTHER_KEY])
    assert everything(store) == before


def test_no_temporary_file_of_an_export_ever_has_plaintext(mixed, path, monkeypatch):
    def add(writer, bundle):
        real_add(writer, bundle)
        files.extend(each.read_bytes() for each in path.parent.rglob("*") if each.is_file())

    real_add, files = ExportWriter.add, []
    monkeypatch.setattr(ExportWriter, "add", add)
    run("export", path)
    assert files
    assert not [each for each in (*files, path.read_bytes()) if SECRET in each]


def test_allowing_damage_leaks_nothing(mixed, path):
    damage(PastSnapshot, entry=1)
    damage(MessagePart, pk=MessagePart.objects.earliest("pk").pk)
    assert "Entry 1 of session 's'" in run("export", path, "--allow-damage").err
    assert markers(path) == {cipher.SEALED}
    assert SECRET[:32] not in path.read_bytes()


@pytest.mark.parametrize("keys", [None, [OTHER_KEY]], ids=["no key", "another key"])
def test_without_the_key_nothing_is_imported_or_exported(configure, mixed, path, keys):
    run("export", path)
    configure(ENCRYPTION_KEYS=keys)
    for flags in ([], ["--decrypt", "--allow-damage"]):
        assert "ENCRYPTION_KEYS" in run("export", f"{path}2", *flags, fails=True).err
    assert list(path.parent.iterdir()) == [path]
    delete_all_rows()
    with nothing_changes():
        refusal = run("import", path, fails=True).err
    assert cipher.id_of(urlsafe_b64decode(KEY)) in refusal
    assert "not in ENCRYPTION_KEYS" in refusal


def test_a_process_without_keys_does_not_export_rows_that_are_still_plain(configure, mixed, path):
    configure(ENCRYPTION_KEYS=None)
    assert "ENCRYPTION_KEYS" in run("export", path, "--prefix", "b1", fails=True).err


def test_an_import_is_a_write_to_an_encrypted_store(store, configure, path):
    with store.hold("a") as agent:
        agent.save(SECRET)
    run("export", path)
    delete_all_rows()
    configure(ENCRYPTION_KEYS=[KEY])
    Inbox(store).send("b", b"")
    configure(ENCRYPTION_KEYS=None)
    with nothing_changes():
        assert "may not write" in run("import", path, fails=True).err
    delete_all_rows()
    configure(ENCRYPTION_KEYS=[KEY])
    run("import", path)
    assert {payload[:1] for payload in all_payloads()} == {cipher.SEALED}
    assert Encryption.objects.get().key_ids == cipher.id_of(urlsafe_b64decode(KEY))


def test_decrypting_is_the_way_to_stop_encrypting(store, configure, mixed, path):
    before = everything(store)
    assert "decrypted" in run("export", path, "--decrypt").out
    assert SECRET in path.read_bytes()
    delete_all_rows()
    configure(ENCRYPTION_KEYS=None)
    run("import", path)
    assert everything(store) == before
    save(store, 3)
    assert not Encryption.objects.exists()
    assert cipher.SEALED not in {payload[:1] for payload in all_payloads()}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("source", ["the plain payload", "another row's"])
def test_a_payload_that_was_replaced_is_refused(mixed, path, table, source):
    run("export", path)
    run("export", f"{path}.plain", "--decrypt")
    delete_all_rows()
    other = f"plain.{table} WHERE rowid = 1"
    if source == "another row's":
        other = f"main.{table} WHERE rowid = 2"
    with closing(sqlite3.connect(path)) as file, file:
        file.execute("ATTACH ? AS plain", [f"{path}.plain"])
        file.execute(f"UPDATE {table} SET payload = (SELECT payload FROM {other}) WHERE rowid = 1")
    with nothing_changes():
        assert "nothing was imported" in run("import", path, fails=True).err
