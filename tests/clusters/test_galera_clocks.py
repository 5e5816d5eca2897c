"""The nodes' clocks differ. The tests freeze and set each clock, for this thread's connection."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from continuity.db.transactions import Database
from continuity.errors import LeaseHeld
from continuity.store.maintenance import expiry
from tests.clusters.on_galera import START
from tests.support.calls import acquire, bind, renew, save
from tests.support.inbox import append, claim, send, state_of

pytestmark = [pytest.mark.cluster, pytest.mark.galera]

TTL = 30


def test_a_lease_lasts_its_ttl_from_its_last_renewal_and_then_ends(sites, at):
    holder, rival = sites[0].store, sites[1].store
    grant = acquire(holder, ttl=TTL)
    assert acquire(rival, holder="rival").expires_in_ms == TTL * 1000
    at(20)
    assert renew(sites[2].store, grant)
    assert not acquire(rival, holder="rival")
    at(49)
    assert acquire(rival, holder="rival").expires_in_ms == 1000
    at(50)
    assert acquire(rival, holder="rival").fencing_token == 2
    assert acquire(holder, ttl=TTL).holder == "rival"


def test_each_lease_of_a_batch_lasts_its_ttl_and_then_ends(sites, at):
    sites[1].store.acquire_leases(["a", "b"], "worker", ttl=TTL)
    assert not any(sites[0].store.acquire_leases(["a", "b"], "rival").values())
    at(TTL - 1)
    assert not any(sites[0].store.acquire_leases(["a", "b"], "rival").values())
    at(TTL)
    assert all(sites[0].store.acquire_leases(["a", "b"], "rival").values())


def test_the_node_that_timed_a_lease_ends_it_at_once(sites, at):
    acquire(sites[1].store, ttl=TTL)
    at(TTL)
    assert acquire(sites[1].store, holder="rival")


def test_an_outside_token_is_refused_until_another_nodes_lease_ends(sites, at):
    acquire(sites[0].store, ttl=TTL)
    with pytest.raises(LeaseHeld):
        save(sites[1].store, token=9)
    at(TTL)
    assert save(sites[1].store, token=9)


def test_a_dead_workers_message_runs_again_only_after_its_lease(sites, at):
    send(sites[0].inbox, "m")
    assert claim(sites[0].store, ttl_ms=TTL * 1000).turns
    for seconds in (0, 1, TTL - 1):
        at(seconds)
        assert not claim(sites[1].store, "rival").turns
    at(TTL + 1)
    assert claim(sites[1].store, "rival").turns


def test_messages_keep_their_order_when_the_nodes_clocks_differ(sites, at):
    for number, site in enumerate(sites * 2):
        send(site.inbox, str(number))
    sites[1].inbox.handler("")(append)
    sites[1].inbox.drain()
    assert state_of(sites[0].store) == b"012345"


def test_a_node_that_is_ahead_prunes_no_identity_that_is_held(sites):
    acquire(sites[0].store, ttl=TTL)
    bind(sites[0].store)
    sites[1].sql(f"SET timestamp = {int(time.time()) + 7200}")
    since = datetime.now(UTC) + timedelta(hours=1)
    assert not Database(sites[1].alias).write(lambda txn: expiry.erase_if_idle(txn, "a", since))


def test_an_acquire_waits_out_a_short_lease_that_it_has_not_seen_before(sites):
    sites[0].sql(f"SET timestamp = {START - 60}")
    acquire(sites[0].store, ttl=0.3)
    assert acquire(sites[1].store, holder="rival")


def test_a_waiter_gets_a_lease_that_a_clock_far_ahead_has_timed(sites):
    sites[0].sql(f"SET timestamp = {START + 86400}")
    acquire(sites[0].store, ttl=0.3)
    with sites[1].store.hold("a", wait=60) as agent:
        assert agent.fencing_token == 2
