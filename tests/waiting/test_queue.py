"""Who gets a free lease, and who leaves the line."""

import asyncio
import itertools
import time
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F

from continuity.contrib.openai_agents import ContinuitySession
from continuity.errors import LeaseHeld, Unavailable
from continuity.models import Fence, Waiter
from continuity.protocol.calls import backend_of
from continuity.protocol.waiting import JoinLine, RollCall
from continuity.store import ContinuityStore
from continuity.waking.roll_calls import TIME_TO_ANSWER
from tests.contrib.graphs import SAVER
from tests.support.calls import acquire, expire
from tests.support.concurrency import PATIENCE, eventually, in_background, in_threads
from tests.support.databases import fence_locked
from tests.support.waiting import leave_dead_waiters, line, line_becomes, waiter

AN_HOUR_MS = 3_600_000


def shift_clock_of_release(by_ms):
    """As if a node with another clock had ended the lease."""
    assert Fence.objects.update(freed_at=F("freed_at") + by_ms)


def test_tasks_get_it_in_the_order_in_which_they_were_started(backend):
    order = []

    async def take_turn(number):
        async with backend.hold("a", wait=PATIENCE):
            order.append(number)

    async def main():
        await asyncio.gather(*map(take_turn, range(30)))

    asyncio.run(main())
    assert (order, line()) == (list(range(30)), [])


def test_a_holder_that_asks_again_at_once_goes_to_the_back(backend):
    first = acquire(backend)
    with waiter(backend, "one") as one, waiter(backend, "two") as two:
        backend.release_leases([first])
        with backend.hold("a", wait=PATIENCE) as again:
            assert (one.result(PATIENCE), two.result(PATIENCE), again.fencing_token) == (2, 3, 4)


@pytest.mark.parametrize(
    "end", [lambda store: expire(), lambda store: store.revoke_lease("a", fencing_token=1)]
)
def test_a_lease_that_runs_out_or_is_revoked_goes_to_the_first_waiter(backend, end):
    acquire(backend, ttl=3600)
    with waiter(backend, "one") as one, waiter(backend, "two") as two:
        end(backend)
        assert two.result(PATIENCE) == one.result(PATIENCE) + 1


def test_a_hold_that_does_not_wait_is_told_of_the_first_waiter(store, backend):
    first = acquire(store)
    leave_dead_waiters(store, "one", "two")
    store.release_leases([first])
    shift_clock_of_release(AN_HOUR_MS)
    with pytest.raises(LeaseHeld, match="first in line") as caught, backend.hold("a"):
        pytest.fail("overtook the line")
    assert (caught.value.holder, caught.value.expires_in_ms, line()) == ("one", 0, ["one", "two"])


def test_acquire_leases_ignores_the_line(store, backend):
    leave_dead_waiters(store, "one")
    assert acquire(backend)
    assert line() == ["one"]


def test_a_waiter_that_times_out_has_left_when_it_raises(backend):
    acquire(backend, holder="owner")
    with pytest.raises(LeaseHeld) as caught, backend.hold("a", wait=timedelta(seconds=0.5)):
        pytest.fail("got a held identity")
    assert (caught.value.holder, line()) == ("owner", [])


def test_a_waiter_that_is_cancelled_has_left_when_its_task_ends(backend):
    async def wait(label):
        async with backend.hold("a", holder=label, wait=PATIENCE):
            pass

    async def main():
        cancelled, other = map(asyncio.create_task, map(wait, ["cancelled", "other"]))
        await line_becomes(["cancelled", "other"])
        cancelled.cancel()
        await asyncio.wait([cancelled])
        with in_background(line) as left:
            assert left.result() == ["other"]
        await backend.aio.release_leases([first])
        await other

    first = acquire(backend)
    asyncio.run(main())
    assert line() == []


@pytest.mark.parametrize("skew_ms", [0, AN_HOUR_MS])
def test_one_roll_call_passes_over_any_number_of_dead_waiters(store, backend, skew_ms):
    """One at a time, they would outlast the waiter."""
    first = acquire(store)
    leave_dead_waiters(store, *map(str, range(100)))
    with waiter(backend, "alive") as token:
        store.release_leases([first])
        shift_clock_of_release(skew_ms)
        assert token.result(PATIENCE) == 2
    assert line() == []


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
    assert line() == []


def test_a_clock_that_is_ahead_does_not_cut_the_first_waiters_time_short(store, backend):
    first = acquire(store)
    leave_dead_waiters(store, "slow")
    store.release_leases([first])
    shift_clock_of_release(-AN_HOUR_MS)
    began = time.monotonic()
    with backend.hold("a", wait=PATIENCE):
        assert time.monotonic() - began >= TIME_TO_ANSWER


def test_a_roll_call_spares_those_who_answered_and_a_first_waiter_that_showed_life(store):
    run = backend_of(store).run
    leave_dead_waiters(store, "first", "silent", "answers", "calls")
    assert run(RollCall("a", "answers", fence=0))
    run(JoinLine("a", "first"))
    assert run(RollCall("a", "calls", fence=0, first_ticket=1, first_beats=0))
    assert line() == ["first", "silent", "answers", "calls"]
    assert run(RollCall("a", "calls", fence=0, first_ticket=1, first_beats=1))
    assert line() == ["answers", "calls"]
    assert not run(RollCall("a", "silent", fence=0))


@pytest.mark.only_on("postgresql", "mysql")
def test_two_that_pass_over_the_same_waiter_at_once_spare_the_living(store):
    run = backend_of(store).run

    def race(identity, at_statement):
        """Whether the first call ran enough statements for the second to cut in."""
        statements, answers_to_next_roll_call = itertools.count(), []

        def answer_if_the_line_has_moved():
            if line(identity)[0] == "b" and not answers_to_next_roll_call:
                answers_to_next_roll_call.append(run(RollCall(identity, "c", 0)))

        def cut_in():
            run(RollCall(identity, "c", 0, first_ticket=1, first_beats=0))
            answer_if_the_line_has_moved()

        def let_cut_in(execute, *arguments):
            if next(statements) == at_statement:
                with in_background(cut_in):
                    pass
            return execute(*arguments)

        leave_dead_waiters(store, "dead", "b", "c", "d", identity=identity)
        for holder in "bcd":
            run(RollCall(identity, holder, 0))
        with connection.execute_wrapper(let_cut_in):
            run(RollCall(identity, "d", 0, first_ticket=1, first_beats=0))
        assert line(identity) == ["b", "c", "d"]
        answer_if_the_line_has_moved()
        run(RollCall(identity, "d", 0, first_ticket=2, first_beats=0))
        assert line(identity) == ["c", "d"]
        return next(statements) > at_statement

    races = itertools.takewhile(lambda number: race(f"line-{number}", number), itertools.count())
    assert len(list(races)) >= 5


def test_nobody_is_passed_over_while_the_lease_is_live(store):
    acquire(store)
    leave_dead_waiters(store, "first", "calls")
    assert backend_of(store).run(RollCall("a", "calls", fence=1, first_ticket=1, first_beats=0))
    assert line() == ["first", "calls"]


def test_a_waiter_that_was_passed_over_gets_its_place_back(backend):
    first = acquire(backend, ttl=3600)
    with waiter(backend, "one") as one, waiter(backend, "two") as two:
        Waiter.objects.filter(ticket=1).delete()
        eventually(lambda: line() == ["one", "two"])
        backend.release_leases([first])
        assert (one.result(PATIENCE), two.result(PATIENCE)) == (2, 3)


def test_a_first_waiter_keeps_its_place_while_a_lock_outlasts_the_lease(store, backend):
    acquire(store, ttl=3600)
    with waiter(backend, "one") as one, waiter(backend, "two") as two:
        Fence.objects.update(expires_at=F("expires_at") - (AN_HOUR_MS - 2000))
        with fence_locked():
            time.sleep(2 + 2.5 * TIME_TO_ANSWER)
        assert (one.result(PATIENCE), two.result(PATIENCE)) == (2, 3)


def test_those_who_join_at_the_same_moment_get_different_tickets(store):
    tickets = in_threads(8, lambda n: backend_of(store).run(JoinLine("a", str(n), None, 30_000)))
    assert sorted(tickets) == list(range(1, 9))


def test_a_ticket_from_beyond_the_end_gives_the_next_one(store):
    assert backend_of(store).run(JoinLine("a", "late", ticket=2**53 - 1)) == 1


@pytest.mark.only_on("postgresql", "mysql")
def test_joining_and_leaving_do_not_need_the_fences_lock(store, configure):
    configure(LOCK_TIMEOUT=10 * PATIENCE)
    acquire(store)
    expire()

    def wait():
        with pytest.raises(Unavailable), store.hold("a", holder="one", wait=2):
            pytest.fail("got a locked identity")

    with fence_locked():
        with in_background(wait):
            eventually(lambda: line() == ["one"])
        assert line() == []


def test_the_adapters_wait_in_the_same_line(store):
    def graph():
        with SAVER.hold("t", holder="graph", wait=PATIENCE) as held:
            return held.fencing_token

    async def run():
        async with ContinuitySession("t", store, prefix="langgraph:", holder="run"):
            pass

    identity = "langgraph:t"
    first = acquire(store, identity)
    with in_background(graph) as token:
        eventually(lambda: line(identity) == ["graph"])
        with in_background(lambda: asyncio.run(run())):
            eventually(lambda: line(identity) == ["graph", "run"])
            store.release_leases([first])
        assert token.result(PATIENCE) == 2


@pytest.mark.django_db
def test_waiting_works_inside_a_test_cases_transaction():
    store = ContinuityStore()
    acquire(store, ttl=0.5)
    with store.hold("a", wait=PATIENCE) as agent:
        assert (agent.fencing_token, line()) == (2, [])


def test_waiters_that_answered_and_then_died_cost_one_more_roll_call_in_all(store):
    def roll_call():
        first = Waiter.objects.order_by("ticket")[0]
        backend_of(store).run(RollCall("a", "alive", 1, first.ticket, first.beats))

    store.release_leases([acquire(store)])
    for ticket, holder in enumerate([*"bcdef", "alive"], 1):
        Waiter.objects.create(identity="a", holder=holder, ticket=ticket, answered_at_fence=1)
    roll_call()
    roll_call()
    assert [each.holder for each in Waiter.objects.all()] == ["alive"]
