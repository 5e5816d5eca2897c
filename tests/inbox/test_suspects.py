"""Messages that were running when their workers died."""

import logging
import os
import threading
import time

import pytest
from django.db.models import F

from continuity.inbox import Inbox
from continuity.models import Fence, InboxMessage, Marker
from continuity.protocol.calls import backend_of
from continuity.protocol.claims import Claim, HandlerOptions
from continuity.store import ContinuityStore
from tests.support.concurrency import LONGEST_WAIT, eventually, other_process
from tests.support.inbox import claim, ended, send, working

pytestmark = pytest.mark.by_database


def expire_leases():
    Fence.objects.filter(expires_at__isnull=False).update(expires_at=F("acquired_at"))
    Marker.objects.update(ready_at=Marker.READY)


def crash(store, times, **options):
    for number in range(times):
        assert claim(store, f"worker {number}", limit=100, **options).turns
        expire_leases()


def test_after_two_kills_harmless_turns_run_together_and_other_agents_go_on(local, store):
    together = threading.Barrier(13)
    local.handler("")(lambda turn: b"%d" % together.wait(LONGEST_WAIT))
    for number in range(12):
        send(local, "m", identity=f"harmless:{number}")
    crash(store, 2)
    with working(local, concurrency=100):
        eventually(lambda: together.n_waiting == 12)
        send(local, "m")
        assert ended(local, "m").state == "done"


@pytest.mark.parametrize(("crashes", "attempts", "at_once"), [(4, 12, 4), (5, 12, 1), (2, 3, 1)])
def test_fewer_suspects_run_at_once_after_further_crashes_and_one_on_its_last_attempt(
    local, store, crashes, attempts, at_once
):
    def claim_beside(suspicion):
        asked = Claim(
            f"beside {suspicion}", [HandlerOptions("", attempts)], 100, suspicion=suspicion
        )
        return backend_of(store).run(asked).turns

    for number in range(8):
        send(local, "m", identity=f"suspect:{number}")
    crash(store, 1)
    InboxMessage.objects.update(crashes=crashes - 1, attempts=crashes)
    turns = claim_beside(0)
    send(local, "m")
    Marker.objects.update(ready_at=Marker.READY)
    others = claim_beside(sum(each.suspicion for each in turns))
    assert (len(turns), [each.grant.identity for each in others]) == (at_once, ["a"])


def work_until_killed(pipe):
    def handle(turn):
        time.sleep(0.05 if turn.identity == "deadly" else 0.3)
        if turn.identity == "deadly":
            pipe.send("dying")
            os._exit(1)

    logging.disable(logging.ERROR)
    inbox = Inbox(ContinuityStore())
    inbox.handler("", attempts=3)(handle)
    inbox.run(concurrency=10)


@pytest.mark.slow
def test_a_message_that_kills_its_workers_is_the_only_one_that_fails(local):
    def have_all_ended():
        return all(each.state in ("done", "failed") for each in local.list_messages())

    for identity in ("a", "deadly", "y", "z"):
        send(local, "m", identity=identity)
    while not have_all_ended():
        with other_process(work_until_killed) as (_, pipe):
            eventually(lambda: pipe.poll() or have_all_ended())
        expire_leases()
    assert [each.identity for each in local.list_messages(state="failed")] == ["deadly"]
