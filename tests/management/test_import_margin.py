"""After an import, the tokens that the old store granted since the export are stale."""

import sqlite3
from contextlib import closing

import pytest
from django.db import connection

from continuity.errors import StaleFencingToken
from continuity.inbox import Inbox
from continuity.models import Fence
from continuity.protocol import validation
from continuity.store.maintenance.transfer.margin import MARGIN
from tests.contrib.graphs import echo, say
from tests.promises.fixtures import DIRECTORY as FIXTURES
from tests.promises.releases import DIRECTORY as RELEASES
from tests.support.calls import acquire, bind, fence, nothing_changes, refused, save
from tests.support.databases import delete_all_rows
from tests.support.inbox import append, send, state_of
from tests.support.stored import run

pytestmark = pytest.mark.by_database


@pytest.fixture
def path(store, tmp_path):
    return tmp_path / "export"


def restore(path):
    delete_all_rows()
    return run("import", path)


def use(store, identity="a"):
    with store.hold(identity) as agent:
        agent.save(b"exported")


def revoked_token(store, identity):
    token = acquire(store, identity).fencing_token
    assert store.revoke_lease(identity, fencing_token=token)
    return token


def assert_shut_out(store, identity, token):
    with store.hold(identity) as agent:
        agent.save(b"the new holder's")
        with refused(StaleFencingToken):
            save(store, 99, identity=identity, session=agent.record.session_id, token=token)


def interrupting_at(text):
    def interrupt(execute, sql, params, *args):
        if sql.startswith(("INSERT", "UPDATE")) and text in f"{sql} {params}":
            raise KeyboardInterrupt
        return execute(sql, params, *args)

    return connection.execute_wrapper(interrupt)


@pytest.mark.parametrize("flags", [[], ["--prefix", "a"]], ids=["whole", "prefix"])
@pytest.mark.parametrize("identity", ["a", "a:only-sent-to"])
@pytest.mark.parametrize("floor", [None, MARGIN])
def test_a_token_that_was_revoked_after_the_export_is_refused(store, path, flags, identity, floor):
    if floor:
        store.raise_fencing_floor(floor)
    use(store)
    send(Inbox(store), "m", identity="a:only-sent-to")
    run("export", path, *flags)
    token = revoked_token(store, identity)
    restore(path)
    assert_shut_out(store, identity, token)


def test_the_floor_invalidates_tokens_of_identities_newer_than_the_export(store, path):
    use(store)
    store.raise_fencing_floor(5 * MARGIN)
    run("export", path)
    token = revoked_token(store, "newer")
    delete_all_rows()
    with nothing_changes():
        assert f"floor to {6 * MARGIN + 1}" in run("import", path, "--dry-run").out
    assert restore(path).err == ""
    assert_shut_out(store, "newer", token)


def test_the_export_of_an_empty_store_raises_the_floor_too(store, path):
    run("export", path)
    token = revoked_token(store, "newer")
    restore(path)
    assert_shut_out(store, "newer", token)


@pytest.mark.parametrize(
    ("write", "token"),
    [
        (lambda store: save(store, identity="out", session="t", token=0), 1),
        (lambda store: bind(store, identity="out", session_id="t", token=1), 2),
        (lambda store: store.delete_continuity_record("out", fencing_token=7), 8),
    ],
)
def test_an_outside_providers_next_token_is_still_admitted(store, path, write, token):
    use(store)
    write(store)
    run("export", path)
    assert "'out' has tokens from an outside provider" in restore(path).err
    save(store, 2, identity="out", session="t", token=token)
    assert fence("a") == 1 + MARGIN


def test_a_store_in_use_keeps_its_floor_and_its_leases(store, path):
    use(store)
    run("export", path)
    delete_all_rows()
    grant = acquire(store, "resident")
    assert "this store is not empty" in run("import", path).err
    save(store, identity="resident", token=grant.fencing_token)


@pytest.mark.parametrize("moment", ["continuity_floor", "'a'", "'b'"])
def test_an_interrupted_import_ends_with_the_same_fences_and_floor(store, path, moment):
    use(store, "a")
    use(store, "b")
    run("export", path)
    delete_all_rows()
    with interrupting_at(moment), pytest.raises(KeyboardInterrupt):
        run("import", path)
    assert run("import", path).err == ""
    with nothing_changes():
        assert "Imported 0 identities" in run("import", path).out
    assert (fence("a"), fence("b")) == (1 + MARGIN, 1 + MARGIN)
    assert acquire(store, "newer").fencing_token == 1 + MARGIN


def test_the_margin_does_not_let_an_import_revive_what_was_erased(store, path):
    use(store)
    run("export", path)
    store.erase("a")
    assert "written or deleted in this store since" in run("import", path, fails=True).err
    restore(path)
    store.erase("a")
    assert "written or deleted in this store since" in run("import", path, fails=True).err


@pytest.mark.parametrize("floor", [0, validation.MAX_FLOOR])
def test_each_move_adds_one_margin_and_none_looks_like_an_outside_token(store, tmp_path, floor):
    store.raise_fencing_floor(floor)
    use(store)
    send(Inbox(store), "m", identity="only-sent-to")
    say(echo(), "never held")
    send(Inbox(store), "m", identity="erased")
    store.erase("erased")
    for moves in (1, 2, 3):
        run("export", tmp_path / str(moves))
        assert restore(tmp_path / str(moves)).err == ""
        assert store.max_fencing_token() == floor + 2 + moves * MARGIN
    say(echo(), "still needs no token")
    use(store)


@pytest.mark.parametrize("path", [FIXTURES / "export-1.sqlite3", RELEASES / "0.2.0/export.sqlite3"])
def test_files_of_both_released_formats_get_the_margin(store, path):
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as file:
        leased = file.execute("SELECT identity, fence FROM identities WHERE ever_leased").fetchall()
    run("import", path)
    assert leased
    for identity, exported in leased:
        assert Fence.objects.get(pk=identity).fence == exported + MARGIN


# While the last identity is written, and in the last step, which names both.
@pytest.mark.parametrize("moment", ["'b'", "'a', 'b'"])
def test_workers_begin_no_turn_until_all_is_imported(store, path, moment):
    inbox = Inbox(store)
    inbox.handler("a")(lambda turn: turn.send("b", b" from a") and b"sent")
    inbox.handler("b")(append)
    send(inbox, "first", identity="b")
    send(inbox, "m", identity="a")
    run("export", path)
    delete_all_rows()
    with interrupting_at(moment), pytest.raises(KeyboardInterrupt):
        run("import", path)
    assert inbox.drain() == 0
    run("import", path)
    assert (inbox.drain(), state_of(store, "b")) == (3, b"first from a")
