"""Waiters' rows: when they are renewed, when they expire, and when they are deleted."""

import time
from contextlib import ExitStack

import pytest
from django.core.management import call_command
from django.db.models import F

from continuity.errors import LeaseHeld
from continuity.inbox import Inbox
from continuity.models import Fence, Waiter
from continuity.protocol.calls import backend_of
from continuity.protocol.operations import Acquire
from continuity.protocol.waiting import Poll
from continuity.store.waiting import queue
from continuity.waking.subscriptions import WAITER_TTL_MS, Subscription
from tests.support.calls import acquire, expire
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background
from tests.support.databases import fence_locked, queries_of, scalar
from tests.support.inbox import claim, send
from tests.support.waiting import (
    expire_waiters,
    leave_dead_waiters,
    queue_of,
    somebody_is_waiting,
    waiter,
)

pytestmark = [pytest.mark.by_database, pytest.mark.by_driver]

AN_HOUR_MS = 3_600_000


@pytest.fixture
def no_expiry(monkeypatch):
    """Rows expire only when a test moves their times, however slow the machine is."""
    for module in (queue, queue.expiry):
        monkeypatch.setattr(module, "WAITER_TTL_MS", AN_HOUR_MS // 4)


def queue_behind_free_lease(store, *holders, identity="a"):
    grant = acquire(store, identity)
    leave_dead_waiters(store, *holders, identity=identity)
    store.release_leases([grant])


def let_rows_expire():
    expire_waiters(AN_HOUR_MS // 4)


def poll(backend, *holders, wait_ms=0):
    subscriptions = [Subscription.to_queue("a", holder) for holder in holders]
    return backend_of(backend).run(Poll(subscriptions, wait_ms))


def try_as(store, holder):
    return backend_of(store).run(Acquire(["a"], holder, 3_600_000, 30_000, fair=True))["a"]


def renewal_times():
    return dict(Waiter.objects.values_list("holder", "renewed_at"))


def test_no_row_expires_or_is_renewed_while_the_lease_is_held(store, backend):
    grant = acquire(store, ttl=3600)
    with waiter(backend, "one") as one, waiter(backend, "two") as two:
        expire_waiters(2 * AN_HOUR_MS)
        before = renewal_times()
        time.sleep(1)
        assert renewal_times() == before
        store.release_leases([grant])
        assert (one.result(LONGEST_WAIT), two.result(LONGEST_WAIT)) == (2, 3)


def test_one_statement_renews_all_of_a_polls_rows(store, no_expiry):
    identities = [f"agent:{number}" for number in range(20)]
    for identity in identities:
        queue_behind_free_lease(store, "other", "own", identity=identity)
    expire_waiters(1000)
    before = dict(Waiter.objects.values_list("id", "renewed_at"))
    own = Poll([Subscription.to_queue(identity, "own") for identity in identities])
    queries = queries_of(lambda: backend_of(store).run(own))
    assert sum("UPDATE continuity_waiter" in sql for sql in queries) == 1
    renewed = [row.holder for row in Waiter.objects.all() if row.renewed_at != before[row.id]]
    assert renewed == ["own"] * 20


def test_a_waiter_whose_process_polls_is_not_skipped_with_the_dead_around_it(store, backend):
    grant = acquire(store, ttl=3600)
    leave_dead_waiters(store, "dead")
    with waiter(backend, "one") as one:
        leave_dead_waiters(store, "also dead")
        with waiter(store, "two") as two:
            store.release_leases([grant])
            assert (one.result(LONGEST_WAIT), two.result(LONGEST_WAIT)) == (2, 3)


def test_a_long_poll_renews_nothing_once_it_has_begun(store):
    grant = acquire(store, ttl=3600)
    leave_dead_waiters(store, "first", "dead client")
    before = renewal_times()
    with in_background(lambda: poll(store, "dead client", wait_ms=25_000)) as result:
        eventually(lambda: somebody_is_waiting(store))
        store.release_leases([grant])
        assert result.result(20).waited
    assert renewal_times() == before


@pytest.mark.parametrize("jump_ms", [AN_HOUR_MS // 2, -AN_HOUR_MS // 2], ids=["forward", "back"])
@pytest.mark.parametrize("first_back", ["the last waiter", "a new hold"])
def test_the_order_survives_an_outage_or_a_jump_of_the_clock(store, no_expiry, jump_ms, first_back):
    queue_behind_free_lease(store, "one", "two")
    expire_waiters(jump_ms)
    holder = "two" if first_back == "the last waiter" else "new"
    assert try_as(store, holder).holder == "one"
    if first_back == "a new hold":
        leave_dead_waiters(store, holder)
    poll(store, holder)
    assert try_as(store, holder).holder == "one"
    assert try_as(store, "one")
    assert queue_of()[0] == "two"


def test_a_recent_waiter_skips_nobody_when_the_leases_end_becomes_visible_late(store):
    acquire(store, ttl=3600)
    leave_dead_waiters(store, "one")
    expire_waiters()
    leave_dead_waiters(store, "recent")
    expire()
    assert try_as(store, "recent").holder == "one"


@pytest.mark.only_on("sqlite")
def test_the_order_survives_a_long_write_that_begins_as_the_lease_ends(store):
    def arrive():
        with store.hold("a", holder="new", wait=LONGEST_WAIT) as agent:
            return agent.fencing_token

    acquire(store, ttl=3600)
    with waiter(store, "one") as one, waiter(store, "two") as two:
        Fence.objects.update(expires_at=F("expires_at") - (AN_HOUR_MS - 1000))
        with ExitStack() as later:
            with fence_locked():
                time.sleep(1 + 1.5 * WAITER_TTL_MS / 1000)
                new = later.enter_context(in_background(arrive))
                time.sleep(0.5)
            assert [each.result(LONGEST_WAIT) for each in (one, two, new)] == [2, 3, 4]


def skip_slow_waiter(store):
    """Returns the grant of the waiter that has skipped it."""
    queue_behind_free_lease(store, "slow", "alive", "last")
    expire_waiters(1000)
    poll(store, "alive", "last")
    Waiter.objects.filter(holder="slow").update(renewed_at=F("renewed_at") - AN_HOUR_MS // 4)
    Fence.objects.update(freed_at=F("freed_at") - AN_HOUR_MS // 4)
    assert try_as(store, "last").holder == "alive"
    grant = try_as(store, "alive")
    assert grant
    return grant


def test_a_skipped_waiter_delays_no_later_handover(store, no_expiry):
    store.release_leases([skip_slow_waiter(store)])
    assert try_as(store, "last")


def test_a_skipped_waiter_that_polls_again_is_first_again(store, no_expiry):
    grant = skip_slow_waiter(store)
    assert queue_of() == ["last"]
    poll(store, "slow")
    store.release_leases([grant])
    assert (queue_of(), try_as(store, "last").holder) == (["slow", "last"], "slow")


def test_a_skipped_row_is_deleted_by_a_later_grant(store, no_expiry):
    store.release_leases([skip_slow_waiter(store)])
    Waiter.objects.update(skipped_at=F("skipped_at") - queue.KEEP_SKIPPED_MS)
    assert try_as(store, "last")
    assert not Waiter.objects.exists()


def test_the_rows_of_an_identity_that_nobody_wants_again_are_deleted_in_time(store, monkeypatch):
    queue_behind_free_lease(store, "dead", identity="forgotten")
    acquire(store, ttl=3600)
    leave_dead_waiters(store, "patient")
    expire_waiters(queue.KEEP_EXPIRED_MS)
    monkeypatch.setattr(queue, "_sweep_at", {})
    leave_dead_waiters(store, "new")
    assert set(renewal_times()) == {"patient", "new"}


def test_a_claim_waits_until_the_rows_have_expired_and_no_longer_for_its_next_turn(
    store, no_expiry
):
    send(Inbox(store), "m")
    queue_behind_free_lease(store, "dead")
    assert not claim(store).turns
    let_rows_expire()
    (turn,) = claim(store).turns
    store.release_leases([turn.grant])
    assert claim(store, "next").turns


def test_a_hold_that_does_not_wait_never_skips_a_waiter_whose_row_is_live(store, no_expiry):
    queue_behind_free_lease(store, "slow")
    expire_waiters(queue.STALLED_AFTER_MS)
    with pytest.raises(LeaseHeld), store.hold("a"):
        pytest.fail("overtook the queue")
    assert queue_of() == ["slow"]


def test_the_rows_that_0_2_0_left_delay_nobody_and_are_deleted(store):
    store.release_leases([acquire(store)])
    try:
        call_command("migrate", "continuity", "0015", verbosity=0)
        scalar("INSERT INTO continuity_waiter (identity, holder, ticket) VALUES ('a', 'old', 1)")
    finally:
        call_command("migrate", "continuity", verbosity=0)
    assert try_as(store, "new")
    assert not Waiter.objects.exists()
