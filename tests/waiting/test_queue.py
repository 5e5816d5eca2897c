"""Who gets a free lease, and who leaves the queue."""

import asyncio
import time
from datetime import timedelta

import pytest
from django.db.models import F

from continuity.contrib.openai_agents import ContinuitySession
from continuity.errors import LeaseHeld, Unavailable
from continuity.models import Fence, Waiter
from continuity.protocol.calls import backend_of
from continuity.protocol.waiting import JoinQueue
from continuity.store import ContinuityStore
from continuity.waking.subscriptions import WAITER_TTL_MS
from tests.contrib.graphs import SAVER
from tests.support.calls import acquire, expire
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background, in_threads
from tests.support.databases import fence_locked
from tests.support.waiting import leave_dead_waiters, queue_becomes, queue_of, waiter

pytestmark = pytest.mark.by_database

AN_HOUR_MS = 3_600_000
WAITER_TTL = WAITER_TTL_MS / 1000


def shift_clock_of_release(by_ms):
    """As if a node with another clock had ended the lease."""
    assert Fence.objects.update(freed_at=F("freed_at") + by_ms)


def test_tasks_get_the_lease_in_the_order_in_which_they_were_started(backend):
    order = []

    async def take_turn(number):
        async with backend.hold("a", wait=LONGEST_WAIT):
            order.append(number)

    async def main():
        await asyncio.gather(*map(take_turn, range(30)))

    asyncio.run(main())
    assert (order, queue_of()) == (list(range(30)), [])


def test_a_holder_that_asks_again_at_once_goes_to_the_back(backend):
    first = acquire(backend)
    with waiter(backend, "one") as one, waiter(backend, "two") as two:
        backend.release_leases([first])
        with backend.hold("a", wait=LONGEST_WAIT) as again:
            assert (one.result(LONGEST_WAIT), two.result(LONGEST_WAIT), again.fencing_token) == (
                2,
                3,
                4,
            )


@pytest.mark.parametrize(
    "end", [lambda store: expire(), lambda store: store.revoke_lease("a", fencing_token=1)]
)
def test_a_lease_that_runs_out_or_is_revoked_goes_to_the_first_waiter(backend, end):
    acquire(backend, ttl=3600)
    with waiter(backend, "one") as one, waiter(backend, "two") as two:
        end(backend)
        assert two.result(LONGEST_WAIT) == one.result(LONGEST_WAIT) + 1


def test_a_hold_that_does_not_wait_is_told_of_the_first_waiter(store, backend):
    first = acquire(store)
    leave_dead_waiters(store, "one", "two")
    store.release_leases([first])
    shift_clock_of_release(AN_HOUR_MS)
    with pytest.raises(LeaseHeld, match="first in the queue") as caught, backend.hold("a"):
        pytest.fail("overtook the queue")
    assert (caught.value.holder, caught.value.expires_in_ms, queue_of()) == (
        "one",
        0,
        ["one", "two"],
    )


def test_acquire_leases_ignores_the_queue(store, backend):
    leave_dead_waiters(store, "one")
    assert acquire(backend)
    assert queue_of() == ["one"]


def test_a_waiter_that_times_out_has_left_when_it_raises(backend):
    acquire(backend, holder="owner")
    with pytest.raises(LeaseHeld) as caught, backend.hold("a", wait=timedelta(seconds=0.5)):
        pytest.fail("got a held identity")
    assert (caught.value.holder, queue_of()) == ("owner", [])


def test_a_waiter_that_is_cancelled_has_left_when_its_task_ends(backend):
    async def wait(label):
        async with backend.hold("a", holder=label, wait=LONGEST_WAIT):
            pass

    async def main():
        cancelled, other = map(asyncio.create_task, map(wait, ["cancelled", "other"]))
        await queue_becomes(["cancelled", "other"])
        cancelled.cancel()
        await asyncio.wait([cancelled])
        with in_background(queue_of) as left:
            assert left.result() == ["other"]
        await backend.aio.release_leases([first])
        await other

    first = acquire(backend)
    asyncio.run(main())
    assert queue_of() == []


@pytest.mark.parametrize("skew_ms", [0, AN_HOUR_MS])
def test_any_number_of_dead_waiters_expire_together(store, backend, skew_ms):
    """If they expired one after another, they would outlast the live waiter."""
    first = acquire(store)
    leave_dead_waiters(store, *map(str, range(100)))
    with waiter(backend, "alive") as token:
        store.release_leases([first])
        shift_clock_of_release(skew_ms)
        assert token.result(LONGEST_WAIT) == 2
    assert queue_of() == []


def test_dead_waiters_do_not_keep_out_a_hold_that_does_not_wait(store, backend):
    def gets_in():
        try:
            with backend.hold("a"):
                return True
        except LeaseHeld:
            return False

    first = acquire(store)
    leave_dead_waiters(store, "one", "two")
    store.release_leases([first])
    eventually(gets_in)
    assert queue_of() == []


def test_a_clock_that_is_ahead_does_not_cut_the_first_waiters_time_short(store, backend):
    first = acquire(store)
    leave_dead_waiters(store, "slow")
    store.release_leases([first])
    shift_clock_of_release(-AN_HOUR_MS)
    began = time.monotonic()
    with backend.hold("a", wait=LONGEST_WAIT):
        assert time.monotonic() - began >= WAITER_TTL - 0.01


def test_a_waiter_whose_row_was_deleted_gets_its_ticket_back(backend):
    first = acquire(backend, ttl=3600)
    with waiter(backend, "one") as one, waiter(backend, "two") as two:
        Waiter.objects.filter(ticket=1).delete()
        eventually(lambda: queue_of() == ["one", "two"])
        backend.release_leases([first])
        assert (one.result(LONGEST_WAIT), two.result(LONGEST_WAIT)) == (2, 3)


def test_a_first_waiter_keeps_its_place_while_a_lock_outlasts_the_lease(store, backend):
    acquire(store, ttl=3600)
    with waiter(backend, "one") as one, waiter(backend, "two") as two:
        Fence.objects.update(expires_at=F("expires_at") - (AN_HOUR_MS - 2000))
        with fence_locked():
            time.sleep(2 + 2 * WAITER_TTL)
        assert (one.result(LONGEST_WAIT), two.result(LONGEST_WAIT)) == (2, 3)


def test_holds_that_join_at_the_same_moment_get_different_tickets(store):
    tickets = in_threads(8, lambda n: backend_of(store).run(JoinQueue("a", str(n), None, 30_000)))
    assert sorted(tickets) == list(range(1, 9))


def test_a_ticket_from_beyond_the_queues_end_becomes_the_next_ticket(store):
    assert backend_of(store).run(JoinQueue("a", "late", ticket=2**53 - 1)) == 1


@pytest.mark.only_on("postgresql", "mysql")
def test_joining_and_leaving_do_not_need_the_fences_lock(store, configure):
    configure(LOCK_TIMEOUT=10 * LONGEST_WAIT)
    acquire(store)
    expire()

    def wait():
        with pytest.raises(Unavailable), store.hold("a", holder="one", wait=2):
            pytest.fail("got a locked identity")

    with fence_locked():
        with in_background(wait):
            eventually(lambda: queue_of() == ["one"])
        assert queue_of() == []


def test_the_adapters_wait_in_the_same_queue(store):
    def graph():
        with SAVER.hold("t", holder="graph", wait=LONGEST_WAIT) as held:
            return held.fencing_token

    async def run():
        async with ContinuitySession("t", store, prefix="langgraph:", holder="run"):
            pass

    identity = "langgraph:t"
    first = acquire(store, identity)
    with in_background(graph) as token:
        eventually(lambda: queue_of(identity) == ["graph"])
        with in_background(lambda: asyncio.run(run())):
            eventually(lambda: queue_of(identity) == ["graph", "run"])
            store.release_leases([first])
        assert token.result(LONGEST_WAIT) == 2


@pytest.mark.django_db
def test_waiting_works_inside_a_test_cases_transaction():
    store = ContinuityStore()
    acquire(store, ttl=0.5)
    with store.hold("a", wait=LONGEST_WAIT) as agent:
        assert (agent.fencing_token, queue_of()) == (2, [])
