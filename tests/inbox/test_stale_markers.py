"""No marker outlasts the timer or the retry that it was for."""

from contextlib import nullcontext
from datetime import timedelta
from unittest import mock

import pytest
from django.core.management import call_command
from django.db import transaction
from django.utils import timezone

from continuity import testing
from continuity.db.instants import to_epoch_ms
from continuity.models import InboxMessage, Marker
from continuity.store.messages import removal, stale_markers
from tests.support.concurrency import in_background
from tests.support.databases import scalar
from tests.support.inbox import append, fail, send, states

pytestmark = pytest.mark.by_database


def timers(inbox, count, identity="a"):
    return [send(inbox, str(n), identity=identity, delay=3600 + n)[0] for n in range(count)]


def markers():
    return sorted(Marker.objects.values_list("identity", "ready_at"))


@pytest.mark.parametrize("block", [nullcontext, transaction.atomic])
@pytest.mark.parametrize("cancelled", [0, 3, 5])
def test_an_erasure_leaves_no_marker_of_its_identity(local, store, cancelled, block):
    timers(local, 5)
    send(local, "now")
    [other] = timers(local, 1, "b")
    with block():
        for number in range(cancelled):
            local.cancel("a", str(number))
        store.erase("a")
    assert markers() == [("b", to_epoch_ms(other.due_at))]


@pytest.mark.parametrize("end", ["cancel", "erase", "make due"])
def test_a_retry_that_is_called_off_leaves_no_marker(local, store, end):
    local.handler("a", attempts=2)(fail)
    send(local, "m")
    local.drain()
    # Far later than the backoff, so that the test does not race it.
    InboxMessage.objects.update(retry_at=(later := timezone.now() + timedelta(hours=1)))
    assert Marker.objects.update(ready_at=to_epoch_ms(later)) == 1
    if end == "erase":
        store.erase("a")
    else:
        local.cancel("a", "m") if end == "cancel" else testing.make_due("a")
        local.drain()
    assert markers() == []


def test_a_timer_that_each_turn_replaces_has_one_marker(local, store):
    @local.handler("a")
    def handle(turn):
        turn.cancel_message("a", "idle")
        turn.send("a", b"", message_id="idle", delay=3600 + int(turn.message.data))

    send(local, *"12345")
    assert local.drain() == 5
    assert markers() == [("a", to_epoch_ms(local.get("a", "idle").due_at))]


def test_cancelling_a_timer_whose_marker_stands_for_a_later_timer_loses_no_timer(local):
    local.handler("a")(append)
    _, later = timers(local, 2)
    Marker.objects.latest("ready_at").delete()
    local.cancel("a", "0")
    assert (local.drain(), markers()) == (0, [("a", to_epoch_ms(later.due_at))])


@pytest.mark.only_on("postgresql", "mysql")
@pytest.mark.parametrize("function", [(stale_markers, "lock_all"), (removal, "delete")])
def test_a_message_that_is_sent_during_an_erasure_is_erased_or_runs(local, store, function):
    def send_first(*args):
        with in_background(lambda: send(local, "during")):
            pass
        return real(*args)

    real = getattr(*function)
    local.handler("a")(append)
    send(local, "old")
    with mock.patch.object(*function, send_first):
        store.erase("a")
    assert local.drain() == (function[0] is removal)
    assert ("waiting" in states(local).values(), markers()) == (False, [])


@pytest.mark.slow
def test_migrating_clears_the_markers_that_0_2_0_left_for_cancelled_timers(local, store):
    [kept] = timers(local, 1)
    try:
        call_command("migrate", "continuity", "0017", verbosity=0)
        scalar("INSERT INTO continuity_marker (identity, ready_at) VALUES ('a', 9), ('gone', 9)")
    finally:
        call_command("migrate", "continuity", verbosity=0)
    assert markers() == [("a", Marker.READY), ("a", to_epoch_ms(kept.due_at))]
