"""Stops that meet an export or an erasure, and the removal of their rows."""

import asyncio
from datetime import timedelta

import pytest
from asgiref.sync import sync_to_async
from django.db import transaction
from django.db.models import F

from continuity.db.instants import MILLISECOND
from continuity.models import Fence, PendingStop
from continuity.protocol.calls import backend_of
from continuity.protocol.turns import BeginStep
from continuity.store.messages import removal
from tests.support.concurrency import LONGEST_WAIT
from tests.support.databases import delete_all_rows
from tests.support.inbox import append, claim, send, state_of, states
from tests.support.stops import LONG, abandoned_steps, begin, end_grace
from tests.support.stored import run

pytestmark = pytest.mark.by_database


def test_an_interrupted_message_never_runs_again_after_an_import(local, store, tmp_path):
    local.handler("a")(append)
    backend_of(store).run(BeginStep("a", "m", begin(local, store, "taken"), "pay", 1))
    local.interrupt("a", grace=LONG)
    run("export", tmp_path / "file")
    delete_all_rows()
    run("import", tmp_path / "file")

    assert local.drain() == 1
    assert (states(local), state_of(store)) == ({"m": "cancelled", "taken": "done"}, b"taken")
    assert abandoned_steps(store) == ["pay"]
    run("verify")


def test_a_stop_from_before_an_erasure_does_not_reach_the_imported_message(local, store, tmp_path):
    send(local, "m")
    run("export", tmp_path / "older")
    # Only a file from a store whose fence has moved further can follow an erasure.
    Fence.objects.update_or_create(pk="a", defaults={"fence": 10**10, "ever_leased": True})
    run("export", tmp_path / "newer")
    delete_all_rows()
    run("import", tmp_path / "older")
    claim(store)
    local.interrupt("a")
    store.erase("a")
    run("import", tmp_path / "newer")
    claim(store, "second worker")
    end_grace()

    claim(store, "third worker")
    assert states(local) == {"m": "running"}
    assert local.interrupt("a", grace=LONG) is True
    end_grace()
    claim(store, "third worker")
    assert states(local) == {"m": "cancelled"}


@pytest.mark.parametrize("grace", [0, 0.3])
def test_an_erasure_during_a_stop_still_cancels_the_handler_and_leaves_no_row(local, store, grace):
    def stop_and_erase():
        local.interrupt("a", grace=grace)
        store.erase("a")

    @local.handler("a", ttl=LONG)
    async def handle(turn):
        turn.save(b"late")
        # In one transaction, so that the worker hears of the stop only after the erasure.
        await sync_to_async(transaction.atomic(stop_and_erase))()
        await asyncio.sleep(LONGEST_WAIT)
        went_on.append(turn)

    went_on = []
    send(local, "m")
    local.drain()

    assert (went_on, states(local), state_of(store)) == ([], {}, None)
    assert not PendingStop.objects.exists()


def test_the_stop_of_a_dead_worker_is_removed_after_an_hour_but_not_one_in_its_grace(local, store):
    def rows_after(time):
        PendingStop.objects.update(requested_at=F("requested_at") - time // MILLISECOND)
        removal._sweep_at.clear()
        local.drain()
        return PendingStop.objects.count()

    local.handler("other")(append)
    for identity, grace in (("a", 0), ("b", LONG)):
        send(local, "m", identity=identity)
        claim(store, identity)
        local.interrupt(identity, grace=grace)

    assert [rows_after(timedelta(minutes=each)) for each in (59, 2)] == [2, 1]
    assert PendingStop.objects.get().stop_at
