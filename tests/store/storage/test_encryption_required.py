"""Somebody without a key puts a sound plain payload in place of an encrypted one."""

import pytest

from continuity.contrib.langgraph.tables.rows import TABLES
from continuity.errors import Corruption
from continuity.models import Encryption, PastSnapshot, SessionSnapshot, SnapshotPart
from continuity.store.storage import cipher, payloads
from continuity.store.storage.codec import PART_SIZE
from tests.contrib.graphs import SAVER, long_chat, on
from tests.factories import UserFactory
from tests.support.admin import page_url, text_of
from tests.support.calls import bind, save
from tests.support.stored import (
    KEY,
    converse,
    loadable,
    payload_of,
    run,
    turns,
    wipe,
)

pytestmark = pytest.mark.by_database

REFUSAL = "is not encrypted, although"
LARGE = bytes(PART_SIZE) + b"the second part"
# The row to make plain, and the version that needs it.
PLACES = {
    "current": (SessionSnapshot, "s", 3),
    "history": (PastSnapshot, "s", 2),
    "part": (SnapshotPart, "large", 1),
}


@pytest.fixture(autouse=True, params=["by the store", "by the setting"])
def required(request, store, configure):
    configure(ENCRYPTION_KEYS=[KEY])
    bind(store)
    converse(store, 3)
    save(store, identity="b", session="large", data=LARGE)
    if request.param == "by the setting":
        Encryption.objects.all().delete()
        configure(ENCRYPTION_REQUIRED=True)


def make_plain(row, place):
    rows = type(row).objects.filter(pk=row.pk)
    rows.update(payload=cipher.unseal(payload_of(rows), place))


def make_version_plain(model, session, entry):
    row = model.objects.get(session_id=session, entry=entry)
    make_plain(row, payloads.place(row, getattr(row, "number", 0)))


@pytest.fixture(params=PLACES)
def plain(request):
    model, session, entry = PLACES[request.param]
    make_version_plain(model, session, entry)
    return session, entry


def test_loading_refuses_a_plain_row(store, plain):
    session, entry = plain
    with pytest.raises(Corruption, match=REFUSAL):
        store.load_session_snapshot(session, entry=entry)


def test_verify_and_export_name_a_plain_row(plain, tmp_path):
    finding = "Entry {1} of session {0!r} ".format(*plain) + REFUSAL
    assert finding in run("verify", fails=True).err
    assert finding in run("export", tmp_path / "export", fails=True).err


def test_an_export_that_allows_damage_does_not_make_a_plain_row_readable(store, plain, tmp_path):
    run("export", tmp_path / "export", "--allow-damage")
    wipe()
    run("import", tmp_path / "export")
    session, entry = plain
    assert entry not in loadable(store, session)


def test_reencrypting_accepts_a_plain_row_only_when_told_to(store, plain):
    assert "--accept-plain" in run("reencrypt", fails=True).err
    assert "Rewrote 1 row" in run("reencrypt", "--accept-plain").out
    assert (loadable(store), loadable(store, "large")) == (turns([1, 2, 3]), {1: LARGE})


def test_a_save_over_a_plain_row_does_not_turn_it_into_readable_history(store):
    make_version_plain(*PLACES["current"])
    make_version_plain(*PLACES["part"])
    converse(store, 4, first=4)
    save(store, 2, identity="b", session="large", data=b"new")
    assert (loadable(store), loadable(store, "large")) == (turns([1, 4]), {2: b"new"})


@pytest.mark.parametrize("page", ["version", "download", "restore"])
def test_the_admin_neither_shows_nor_restores_a_plain_row(client, page):
    make_version_plain(*PLACES["history"])
    client.force_login(UserFactory(superuser=True))
    assert REFUSAL in text_of(client.get(page_url(page, session="s", entry=2), follow=True))


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table.label)
def test_a_plain_row_of_langgraph_is_refused_too(table, tmp_path):
    long_chat(1)
    history = list(SAVER.list(on()))
    for row in table.model.objects.all():
        make_plain(row, table.place_of(row))
    with pytest.raises(Corruption, match=REFUSAL):
        list(SAVER.list(on()))
    assert REFUSAL in run("verify", fails=True).err
    assert REFUSAL in run("export", tmp_path / "export", fails=True).err
    run("reencrypt", "--accept-plain")
    assert list(SAVER.list(on())) == history
