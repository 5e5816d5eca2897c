import threading

import pytest
from django.core.management import call_command
from django.db import transaction

from continuity.errors import InvalidRequest, StaleFencingToken
from continuity.models import Floor
from continuity.store.maintenance.transfer.margin import MARGIN
from tests.support.calls import (
    STORE_MODELS,
    acquire,
    bind,
    everything_stored,
    fence,
    nothing_changes,
    refused,
    renew,
    save,
)
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background
from tests.support.stored import contents, run, wipe

pytestmark = pytest.mark.by_database


def test_after_a_restore_the_floor_invalidates_tokens_that_the_backup_never_saw(store, tmp_path):
    bind(store, token=4)
    acquire(store)
    save(store, token=5, data=bytes(range(256)))
    at_backup = everything_stored()
    call_command("dumpdata", "continuity", output=tmp_path / "backup.json")
    latest = [acquire(store) for _ in range(4)][-1]
    bind(store, token=9, identity="newer", session_id="t")

    for model in STORE_MODELS:
        model.objects.all().delete()
    call_command("loaddata", tmp_path / "backup.json", verbosity=0)
    assert everything_stored() == at_backup
    store.raise_fencing_floor(9)

    assert renew(store, latest) is None
    for identity in ("a", "newer"):
        with refused(StaleFencingToken, presented=9, current=10):
            save(store, 2, token=latest.fencing_token, identity=identity)
        assert acquire(store, identity, "successor").fencing_token == 11


@pytest.mark.only_on("postgresql", "mysql")
def test_a_fence_that_is_created_while_the_floor_is_raised_does_not_stay_below_it(store, configure):
    def save_until_the_floor_is_raised():
        with transaction.atomic():
            save(store, token=5)
            saved.set()
            eventually(Floor.objects.exists)
            # A faulty call would return now. A correct one waits for this transaction.
            raised.wait(0.3)

    configure(LOCK_TIMEOUT=LONGEST_WAIT)
    saved, raised = threading.Event(), threading.Event()
    with in_background(save_until_the_floor_is_raised):
        assert saved.wait(LONGEST_WAIT)
        store.raise_fencing_floor(100)
        raised.set()
    with refused(StaleFencingToken, current=101):
        save(store, 2, token=5)


def test_the_floor_is_the_high_water_mark_of_an_empty_store_and_never_falls(store):
    store.raise_fencing_floor(100)
    with nothing_changes():
        store.raise_fencing_floor(50)
    assert store.max_fencing_token() == 101


def test_raising_the_floor_leaves_higher_fences_and_their_leases_alone(store):
    bind(store, token=20)
    grant = acquire(store)
    store.raise_fencing_floor(20)
    assert renew(store, grant) == grant


def test_an_identity_first_used_without_a_token_starts_at_the_floor(store):
    store.raise_fencing_floor(0)
    with store.fenced("a"):
        assert fence() == 1
    with refused(StaleFencingToken):
        save(store, token=0)


@pytest.mark.parametrize("n", [7 * 2**50 + 1, -1, True])
def test_a_floor_outside_the_allowed_range_is_refused(store, n):
    with refused(InvalidRequest):
        store.raise_fencing_floor(n)


def test_the_highest_token_that_a_user_can_present_blocks_no_restore(store):
    highest_to_present = 2**52
    for _ in range(3):
        with refused(InvalidRequest):
            bind(store, token=highest_to_present + 1)
        bind(store, token=highest_to_present)
        with refused(InvalidRequest):
            bind(store, token=highest_to_present + 1)
        token = acquire(store).fencing_token
        n = store.max_fencing_token() + 10**9

        wipe()  # The backup is older than that token.
        run("raise_floor", n, "--no-input")

        with refused(StaleFencingToken):
            save(store, token=token)
        highest_to_present = n + 1 + 2**40


@pytest.mark.parametrize("n", [2**52, 2**52 + 10**9, 7 * 2**50])
def test_every_identity_stays_usable_above_a_high_floor(store, tmp_path, n):
    save(store)
    store.raise_fencing_floor(n)
    save(store, 2, token=acquire(store).fencing_token)
    save(store, identity="outside", session="t", token=n + 1000)
    before = contents(store)

    run("export", tmp_path / "export")
    wipe()
    run("import", tmp_path / "export")

    assert contents(store) == before
    assert save(store, 3, token=acquire(store).fencing_token).fencing_token == n + MARGIN + 3
    save(store, 2, identity="outside", session="t", token=n + 2000)
