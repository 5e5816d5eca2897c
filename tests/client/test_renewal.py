"""Leases on a bad network."""

import asyncio
import itertools
import os
import signal
import time
from contextlib import ExitStack
from functools import partial

import pytest

from continuity.client import ContinuityClient
from continuity.client.facade import ASYNC_THREADS
from continuity.concurrency.backend_threads import GROWTH
from continuity.errors import LeaseHeld, StaleFencingToken, Unavailable
from tests.support.calls import acquire, refused, seconds_left
from tests.support.concurrency import LONGEST_WAIT, eventually, other_process
from tests.support.proxy import answer, delay_reply, drop_reply, hang, then
from tests.support.servers import api_url


def test_the_lease_survives_a_503_and_hanging_renewals(remote, proxy, store):
    proxy.on("renew", [answer(503, Retry_After=30), hang])
    with remote.hold("a", ttl=3) as agent:
        assert not agent.lost.wait(3.5)
        proxy.on("renew", [hang])
        assert not agent.lost.wait(3.5)
        assert not acquire(store, holder="rival")


def test_lost_is_set_by_the_time_anyone_can_take_over(remote, proxy, store):
    # The good renewal's reply is slow, and the TTL still counts from when it was sent.
    proxy.on("renew", itertools.chain([delay_reply(0.6)], itertools.repeat(hang)))
    with remote.hold("a", ttl=1.5) as agent:
        eventually(lambda: acquire(store, holder="rival"))
        assert agent.lost.is_set()
        with refused(StaleFencingToken):
            agent.save(b"late")


def test_a_lost_hold_stops_renewing(remote, proxy, store):
    proxy.on("renew", itertools.repeat(drop_reply))
    with remote.hold("a", ttl=0.5) as agent:
        assert agent.lost.wait(LONGEST_WAIT)
        assert eventually(lambda: acquire(store, holder="rival"))


def test_a_retried_release_leaves_the_next_holder_alone(remote, proxy, store, connect, port_of):
    direct = connect(port_of("gunicorn"))
    proxy.on("release", [then(drop_reply, lambda: acquire(direct, holder="next", ttl=600))])
    with remote.hold("a"):
        pass
    assert proxy.count("release") == 2
    with refused(LeaseHeld, holder="next"):
        remote.hold("a").__enter__()


def test_retried_renewals_do_not_add_up(remote, proxy, store):
    grant = acquire(remote, ttl=10)
    for _ in range(5):
        proxy.on("renew", [drop_reply])
        remote.renew_leases([grant])
    assert 0 < seconds_left(store) <= 10


def test_leaving_a_hold_does_not_wait_for_a_dead_network_beyond_the_ttl(connect, proxy):
    proxy.on("release", itertools.repeat(hang))
    with connect(proxy.port).hold("a", ttl=0.5):
        pass
    assert proxy.count("release") == 1


def test_a_contended_hold_reports_the_holder_through_dropped_replies(remote, proxy, store):
    acquire(store, holder="rival")
    proxy.on("acquire", [drop_reply])
    with refused(LeaseHeld, holder="rival"):
        remote.hold("a").__enter__()


def test_a_hold_that_was_taken_over_on_its_way_never_runs_its_body(remote, proxy, connect, port_of):
    direct = connect(port_of("gunicorn"))
    proxy.on("acquire", [then(delay_reply(0.4), lambda: acquire(direct, holder="rival"))])
    with pytest.raises(LeaseHeld), remote.hold("a", ttl=0.3):
        pytest.fail("two holders at once")


def test_a_hold_remembers_an_unanswered_attempt_through_its_wait(connect, proxy):
    proxy.on("acquire", itertools.chain([drop_reply], itertools.repeat(answer(404))))
    with pytest.raises(Unavailable) as caught:
        connect(proxy.port, retries=0).hold("a", wait=0.5).__enter__()
    assert caught.value.outcome_unknown is True


def test_hanging_renewals_of_other_leases_do_not_keep_a_new_one_from_being_sent(remote, proxy):
    with ExitStack() as stack:
        proxy.on("renew", [hang] * 4)
        for number in range(4):
            stack.enter_context(remote.hold(f"hanging:{number}", ttl=9))
            time.sleep(0.8)
        eventually(lambda: proxy.count("renew") >= 4)
        with remote.hold("new", ttl=2) as agent:
            assert not agent.lost.wait(2.5)


def test_cancelled_tasks_release_past_hanging_saves_and_a_closed_client(remote, proxy, store):
    def hang_then_refuse(proxy, request):
        proxy.ended.wait(LONGEST_WAIT)
        return answer(404)(proxy, request)

    async def work(number):
        async with remote.hold(f"agent:{number}", ttl=3600) as agent:
            await agent.asave(b"state")

    async def main():
        tasks = [asyncio.create_task(work(number)) for number in range(threads + 6)]
        await asyncio.to_thread(eventually, lambda: proxy.count("PUT .*/snapshots/") == threads)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    threads = GROWTH * ASYNC_THREADS
    proxy.on("PUT .*/snapshots/", itertools.repeat(hang_then_refuse))
    proxy.on("release", [delay_reply(1.2)])
    with remote:
        asyncio.run(main())
    eventually(lambda: not list(store.list_leases()))
    assert proxy.count("PUT .*/snapshots/") == threads


def work_until_woken(url, api_token, pipe):
    with ContinuityClient(url, api_token).hold("a", ttl=1) as agent:
        agent.save(b"first")
        pipe.send("saved")
        pipe.recv()
        lost = agent.lost.is_set()
        try:
            outcome = agent.save(b"late")
        except StaleFencingToken as error:
            outcome = error
    pipe.send((lost, outcome))


@pytest.mark.slow
def test_a_frozen_client_is_taken_over_wakes_with_lost_set_and_is_refused(proxy, api_token, remote):
    with other_process(partial(work_until_woken, api_url(proxy.port), api_token)) as (pid, pipe):
        assert pipe.recv() == "saved"
        os.kill(pid, signal.SIGSTOP)
        with remote.hold("a", wait=LONGEST_WAIT) as successor:
            assert successor.load() == b"first"
            successor.save(b"second")
            pipe.send("go on")
            os.kill(pid, signal.SIGCONT)
            lost, outcome = pipe.recv()
            assert (lost, type(outcome), outcome.current) == (True, StaleFencingToken, 2)
            assert successor.load() == b"second"
            assert [lease.fence for lease in remote.list_leases(live=True)] == [2]
