"""Readers never mistake a write beside them for damage, whichever statement it comes after."""

import itertools
from contextlib import contextmanager

import pytest
from django.db import connection

from continuity.store.storage.codec import PART_SIZE
from tests.support.calls import bind, save
from tests.support.concurrency import LONGEST_WAIT, in_background
from tests.support.databases import fence_locked, scalar
from tests.support.stored import (
    contents,
    conversation,
    converse,
    entries,
    loadable,
    run,
    turns,
    wipe,
)

pytestmark = [pytest.mark.by_database, pytest.mark.slow]


@pytest.fixture(autouse=True)
def readers_and_writers_overlap(store, configure):
    configure(HISTORY_KEEP=3, LOCK_TIMEOUT=0.2)
    if connection.vendor != "sqlite":
        yield
        return
    scalar("PRAGMA journal_mode = WAL")
    yield
    scalar("PRAGMA journal_mode = DELETE")


@contextmanager
def before_select(number, write):
    """Another thread writes just before that SELECT. Yields a list that says if it did."""
    selects, happened = itertools.count(), []

    def interleave(execute, sql, *args):
        if sql.startswith("SELECT") and next(selects) == number:
            with in_background(write) as written:
                written.result(LONGEST_WAIT)
            happened.append(True)
        return execute(sql, *args)

    with connection.execute_wrapper(interleave):
        yield happened


def at_every_select(prepare, write, read):
    for number in itertools.count():
        wipe()
        prepare()
        with before_select(number, write) as happened:
            result = read()
        if not happened:
            assert number > 1
            return
        yield result


def large(turn):
    return bytes(PART_SIZE) + conversation(turn)


def unlike(turn):
    return bytes([turn]) * (PART_SIZE + 1000)


WRITES = {
    "save": lambda store: converse(store, 7, first=7),
    "saves that trim": lambda store: converse(store, 9, first=7),
    "prune": lambda store: run("prune", "--keep", 1),
    "delete": lambda store: store.delete_continuity_record("a", fencing_token=1),
}


@pytest.fixture(params=WRITES)
def race(request, store):
    def prepare():
        bind(store)
        converse(store, 6)

    return lambda read: at_every_select(prepare, lambda: WRITES[request.param](store), read)


@pytest.mark.parametrize("entry", [2, 5, 6])
def test_a_concurrent_write_does_not_make_an_entry_look_damaged(store, race, entry):
    loaded = {
        each and each.data for each in race(lambda: store.load_session_snapshot("s", entry=entry))
    }
    assert loaded - {None} <= {conversation(entry)}


def test_a_concurrent_write_does_not_make_several_parts_look_damaged(store):
    loads = at_every_select(
        lambda: [save(store, turn, data=unlike(turn)) for turn in (1, 2)],
        lambda: save(store, 3, data=unlike(3)),
        lambda: store.load_session_snapshot("s"),
    )
    assert [each.data == unlike(3) for each in loads] == [True, True]


@pytest.mark.parametrize("later", [large(4), unlike(4)], ids=["same base", "base gone"])
def test_a_concurrent_write_does_not_make_a_base_look_damaged(store, later):
    loads = at_every_select(
        lambda: [save(store, turn, data=large(turn)) for turn in (1, 2, 3)],
        lambda: save(store, 4, data=later),
        lambda: store.load_session_snapshot("s"),
    )
    found = [(each.checkpoint_version, each.data) for each in loads]
    assert set(found) <= {(3, large(3)), (4, later)}


def test_verify_reports_no_damage_for_a_concurrent_write(race):
    assert {outcome.err for outcome in race(lambda: run("verify"))} == {""}


def test_an_export_reports_no_damage_for_a_concurrent_write(store, race, tmp_path):
    paths = (tmp_path / f"{n}.sqlite3" for n in itertools.count())

    def export():
        run("export", path := next(paths))
        return path

    for path in race(export):
        wipe()
        run("import", path)
        records, *_ = contents(store)
        assert [record.checkpoint_version for record in records] == entries(store)[:1]
        assert loadable(store) == turns(entries(store))


@pytest.mark.only_on("postgresql", "mysql")
def test_a_locked_identity_holds_up_neither_readers_nor_the_pruning_of_others(store, tmp_path):
    converse(store, 5)
    converse(store, 5, identity="b", session="t")
    with fence_locked():
        assert loadable(store) == turns(range(1, 6))
        run("verify")
        run("export", tmp_path / "backup")
        assert "'a'" in run("prune", "--keep", 0, fails=True).err
    assert (len(entries(store)), entries(store, "t")) == (5, [5])


@pytest.mark.only_on("postgresql", "mysql")
def test_a_neighbour_in_the_middle_of_a_write_holds_up_no_trimming_or_delete(store):
    def trim_and_delete():
        converse(store, 9, first=7)
        store.delete_continuity_record("a", fencing_token=1)

    bind(store)
    converse(store, 6)
    converse(store, 2, identity="b", session="t")
    with store.fenced("b", fencing_token=1):
        converse(store, 3, first=3, identity="b", session="t")
        with in_background(trim_and_delete) as done:
            done.result(LONGEST_WAIT)
    assert (entries(store), entries(store, "t")) == ([], [3, 2, 1])
