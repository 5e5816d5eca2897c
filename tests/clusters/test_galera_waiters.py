"""Waiters' rows expire on time, although the nodes' clocks differ."""

import pytest

from continuity.protocol.calls import backend_of
from continuity.protocol.operations import Acquire
from continuity.protocol.waiting import Poll
from continuity.waking.subscriptions import Subscription
from tests.support.calls import acquire
from tests.support.inbox import claim, send
from tests.support.waiting import leave_dead_waiters

pytestmark = [pytest.mark.cluster, pytest.mark.galera]


def queue_behind_free_lease(site, *holders):
    grant = acquire(site.store)
    leave_dead_waiters(site.store, *holders)
    site.store.release_leases([grant])


def poll(site, holder):
    return backend_of(site.store).run(Poll([Subscription.to_queue("a", holder)]))


def poll_and_try(site, holder):
    poll(site, holder)
    return backend_of(site.store).run(Acquire(["a"], holder, 30_000, fair=True))["a"]


def test_a_dead_waiter_is_skipped_within_two_seconds_and_no_sooner_than_its_ttl(sites, at):
    queue_behind_free_lease(sites[0], "dead", "gone", "alive")
    for seconds in (0, 0.25, 0.75, 1.25):
        at(seconds)
        assert poll_and_try(sites[1], "alive").holder == "dead"
    at(1.9)
    assert poll_and_try(sites[1], "alive")


def test_a_waiter_that_renews_on_another_node_is_not_skipped(sites, at):
    queue_behind_free_lease(sites[0], "first", "second")
    for step in range(10):
        at(step / 2)
        leave_dead_waiters(sites[0].store, "first")
        assert poll_and_try(sites[1], "second").holder == "first"


def test_a_claim_skips_dead_waiters_only_after_their_ttl(sites, at):
    send(sites[0].inbox, "m")
    queue_behind_free_lease(sites[0], "dead")
    for seconds in (0, 0.25, 1.25):
        at(seconds)
        assert not claim(sites[1].store).turns
    at(1.9)
    assert claim(sites[1].store).turns


def test_a_hold_gets_past_dead_waiters(sites):
    queue_behind_free_lease(sites[0], "dead", "gone")
    with sites[1].store.hold("a", wait=60) as agent:
        assert agent.fencing_token == 2
