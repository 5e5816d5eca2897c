"""One process that holds many identities."""

import asyncio
import threading
import time
from contextlib import AsyncExitStack, ExitStack

import pytest

from continuity.models import AccessGrant, Lease
from continuity.store import ContinuityStore
from tests.factories import AccessGrantFactory, TokenFactory
from tests.support.calls import acquire
from tests.support.concurrency import background_threads, eventually, in_background
from tests.support.databases import fence_locked, other_connections

on_servers = pytest.mark.only_on("postgresql", "mysql")


def hold_all(stack, backend, keys, ttl):
    return {key: stack.enter_context(backend.hold(key, ttl=ttl)) for key in keys}


def lost_among(agents):
    return [key for key, agent in agents.items() if agent.lost.is_set()]


@pytest.mark.slow
def test_a_thousand_holds_share_a_few_threads_and_connections(backend):
    eventually(lambda: not background_threads())
    others = other_connections()

    def count_resources():
        # Renewals in one batch end at the same millisecond.
        expiries = set(Lease.objects.values_list("expires_at", flat=True))
        live = Lease.objects.filter(live=True).count()
        return live, len(expiries), len(other_connections() - others)

    async def main():
        async with AsyncExitStack() as stack:
            # A store for each hold, as tasks would make them, still shares the threads.
            fresh = ContinuityStore if isinstance(backend, ContinuityStore) else lambda: backend
            holds = [fresh().hold(f"agent:{n}", ttl=8) for n in range(1000)]
            agents = await asyncio.gather(*map(stack.enter_async_context, holds))
            threads = len(background_threads())
            await asyncio.sleep(8.5)
            with in_background(count_resources) as counting:
                return sum(agent.lost.is_set() for agent in agents), threads, *counting.result()

    lost, threads, live, batches, connections = asyncio.run(main())
    assert (lost, live) == (0, 1000)
    # On a loaded machine, the pool for async calls may have grown to its bound.
    assert threads <= 32
    assert connections <= 24
    assert batches <= 50
    assert not Lease.objects.exists()


@on_servers
def test_locked_identities_do_not_stop_the_renewal_of_other_leases(backend):
    keys = [f"agent:{n:02}" for n in range(40)]
    with ExitStack() as stack:
        agents = hold_all(stack, backend, keys, ttl=2)
        for key in keys[5::5]:
            stack.enter_context(fence_locked(key))
        time.sleep(3)
        assert lost_among(agents) == keys[5::5]
        agents[keys[0]].save(b"not held up")
        assert Lease.objects.filter(live=True).count() == 33


def test_an_identity_that_is_locked_nearly_all_the_time_is_still_renewed(store):
    with ExitStack() as stack:
        agents = hold_all(stack, store, ["busy", "idle"], ttl=3)
        for _ in range(12):
            with store.fenced("busy", fencing_token=1):
                time.sleep(0.5)
        assert lost_among(agents) == []


def test_withdrawn_access_to_one_identity_does_not_stop_the_renewal_of_other_leases(connect, proxy):
    user = TokenFactory().user
    keys = [f"agent:{n:03}" for n in range(200)]
    grants = {key: AccessGrantFactory(user=user, prefix=key) for key in keys}
    with ExitStack() as stack:
        agents = hold_all(stack, connect(proxy.port, user.auth_token.key), keys, ttl=4)
        withdrawn = keys[:7] + keys[8:-1]
        AccessGrant.objects.filter(pk__in=[grants[key].pk for key in withdrawn]).delete()
        time.sleep(4.5)
        assert lost_among(agents) == withdrawn
        assert Lease.objects.filter(live=True).count() == 2


def test_renewal_batches_shrink_to_the_stores_limit(store, configure):
    configure(MAX_BATCH=3)
    with ExitStack() as stack:
        agents = hold_all(stack, store, list("abcdefghij"), ttl=2)
        time.sleep(2.5)
        assert lost_among(agents) == []


def test_a_superseded_hold_is_not_kept_alive_by_its_successor_in_the_same_batch(backend):
    with backend.hold("a", ttl=6) as old:
        backend.revoke_lease("a", fencing_token=old.fencing_token)
        with backend.hold("a", ttl=6) as new:
            assert old.lost.wait(5)
            assert not new.lost.is_set()


def test_a_short_lease_is_renewed_beside_a_long_one(backend):
    with backend.hold("long", ttl=3600):
        eventually(
            lambda: any(each.name == "continuity-schedule" for each in threading.enumerate())
        )
        with backend.hold("short", ttl=1.5) as agent:
            assert not agent.lost.wait(2)
            assert not acquire(backend, "short", "rival")
