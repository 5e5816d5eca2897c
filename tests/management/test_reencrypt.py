import itertools

import pytest
from django.db import connection

from continuity.db.transactions import Database
from continuity.models import PastSnapshot
from continuity.store.maintenance import rotation
from continuity.store.storage.codec import PART_SIZE
from tests.support.calls import nothing_changes, save
from tests.support.concurrency import in_background
from tests.support.stored import KEY, OTHER_KEY, contents, converse, damage, loadable, run, turns

pytestmark = [pytest.mark.by_database, pytest.mark.on_lowest]


@pytest.fixture
def mixed(store, configure):
    """Two plain rows and five under OTHER_KEY, with KEY now first."""
    converse(store, 3)
    configure(ENCRYPTION_KEYS=[OTHER_KEY])
    converse(store, 5, first=4)
    save(store, identity="b", session="large", data=bytes(PART_SIZE + 1))
    configure(ENCRYPTION_KEYS=[KEY, OTHER_KEY])


def rows_left(outcome):
    return [line.partition(": ")[2] for line in outcome.out.splitlines() if ": " in line]


def test_after_reencrypting_the_old_key_is_not_needed(store, configure, mixed):
    before = contents(store)
    with nothing_changes():
        assert rows_left(run("reencrypt", "--dry-run")) == ["0 rows", "5 rows", "2 rows"]
    assert rows_left(run("reencrypt")) == ["7 rows", "0 rows", "0 rows"]
    configure(ENCRYPTION_KEYS=[KEY])
    assert contents(store) == before
    with nothing_changes():
        assert "Rewrote 0 rows" in run("reencrypt").out


def test_an_interrupted_run_is_finished_by_the_next(store, mixed):
    def interrupt(execute, sql, *args):
        result = execute(sql, *args)
        if sql.startswith("UPDATE") and "payload" in sql and next(updates) == 4:
            raise KeyboardInterrupt
        return result

    before, updates = contents(store), itertools.count(1)
    with connection.execute_wrapper(interrupt), pytest.raises(KeyboardInterrupt):
        run("reencrypt")
    assert contents(store) == before
    assert "Rewrote 4 rows" in run("reencrypt").out


def test_a_payload_that_was_replaced_since_it_was_found_is_left_alone(store, mixed):
    database = Database("default")
    found = next(row for row in rotation.rows(database) if row.pk == "s")
    converse(store, 6, first=6)
    with nothing_changes():
        assert not database.write(lambda transaction: rotation.encrypt_again(transaction, found))


def test_reencrypting_beside_a_worker_loses_no_save(store, configure, mixed):
    with in_background(lambda: converse(store, 30, first=6)):
        run("reencrypt")
    configure(ENCRYPTION_KEYS=[KEY])
    assert loadable(store) == turns(range(1, 31))


def test_unreadable_rows_are_reported_and_the_others_are_reencrypted(configure, mixed):
    damage(PastSnapshot, entry=4)
    outcome = run("reencrypt", fails=True)
    assert rows_left(outcome) == ["6 rows", "1 row", "0 rows"]
    assert "'s #4' cannot be decrypted" in outcome.err
    configure(ENCRYPTION_KEYS=[KEY])
    assert "(missing): 1 row" in run("reencrypt", fails=True).out


def test_reencrypting_needs_a_key(store):
    assert "ENCRYPTION_KEYS" in run("reencrypt", fails=True).err
