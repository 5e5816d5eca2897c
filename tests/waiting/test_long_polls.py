"""Waiting over HTTP: the server's cap, and a client whose polls fail."""

import asyncio
import json
import runpy
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import msgspec
import pytest
from django.utils import timezone

from continuity.errors import Forbidden
from continuity.models import AccessGrant, Waiter
from continuity.protocol.calls import backend_of
from continuity.protocol.codec import MSGPACK
from continuity.protocol.waiting import Poll
from continuity.waking.subscriptions import NOTHING, Subscription
from tests.factories import AccessGrantFactory, TokenFactory
from tests.support import proxy as faults
from tests.support.calls import acquire, bind, save
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background
from tests.support.databases import database_url, other_connections
from tests.support.servers import ROOT, app_server
from tests.support.waiting import queue_of, somebody_is_waiting, waiter

pytestmark = pytest.mark.by_database

UNSAVED = [Subscription.to_version("a", None)]


def poll(client, wait):
    return backend_of(client).run(Poll(UNSAVED, round(wait * 1000)))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["gunicorn", "uvicorn"])
def test_a_poll_beyond_the_cap_is_answered_at_once_and_a_save_ends_the_long_polls(
    store, connect, kind
):
    bind(store)
    with app_server(kind, database_url(), MAX_LONG_POLLS=3) as port, ThreadPoolExecutor(5) as pool:
        client = connect(port)
        polls = [pool.submit(poll, client, 25) for _ in range(5)]
        eventually(lambda: sum(each.done() for each in polls) == 2)
        # Each of the others must be past its first read.
        time.sleep(1)
        save(client)
        results = sorted(
            (each.result().waited, each.result().states != [NOTHING]) for each in polls
        )
    assert results == [(False, False)] * 2 + [(True, True)] * 3


@pytest.mark.slow
@pytest.mark.parametrize(("threads", "waits"), [("1", False), ("2", True)])
def test_by_default_a_server_keeps_a_thread_for_other_requests(store, connect, threads, waits):
    with app_server("gunicorn", database_url(), "--threads", threads) as port:
        client = connect(port)
        poll(client, 0)  # A new server's first read may outlast a short wait.
        assert poll(client, 2).waited == waits
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(poll, [client] * 4, repeat(3)))
        assert sum(each.waited for each in results) == waits


@pytest.mark.slow
@pytest.mark.only_on("postgresql", "mysql")
def test_under_asgi_a_poll_has_no_connection_of_its_own(store, connect):
    bind(store)
    others = other_connections()
    with app_server("uvicorn", database_url()) as port, ThreadPoolExecutor(20) as pool:
        polls = [pool.submit(poll, connect(port), 25) for _ in range(20)]
        time.sleep(3)
        eventually(lambda: len(other_connections() - others) <= 1)
        assert not any(each.done() for each in polls)
        save(store)
        assert all(each.result().waited for each in polls)


def test_a_poll_never_acquires(store, connect, port_of):
    first = acquire(store)
    client = connect(port_of("gunicorn"))
    Waiter.objects.create(identity="a", holder="absent", ticket=1, renewed_at=timezone.now())
    with in_background(
        lambda: backend_of(client).run(Poll([Subscription.to_queue("a", "absent")], 25_000))
    ) as result:
        store.release_leases([first])
        eventually(result.done)
    assert (list(store.list_leases()), queue_of()) == ([], ["absent"])


@pytest.mark.slow
@pytest.mark.only_on("postgresql")
def test_with_two_hundred_clients_waiting_saves_go_on_and_no_lease_is_lost(store, connect):
    deployed = runpy.run_path(str(ROOT / "deploy/gunicorn.py"))
    options = ["--workers", deployed["workers"], "--threads", deployed["threads"]]
    ttl = 15

    async def wait(client):
        async with client.hold("a", wait=4 * LONGEST_WAIT):
            pass

    async def crowd(clients):
        waiting = asyncio.gather(*map(wait, clients))
        await asyncio.to_thread(may_leave.wait, 4 * LONGEST_WAIT)
        assert not waiting.done()
        waiting.cancel()

    may_leave = threading.Event()
    with app_server("gunicorn", database_url(), *options) as port:
        client, others = connect(port), [connect(port) for _ in range(200)]
        with (
            client.hold("a", ttl=ttl) as owner,
            in_background(lambda: asyncio.run(crowd(others))),
        ):
            try:
                eventually(lambda: len(queue_of()) == 200)
                until = time.monotonic() + ttl + 1
                while time.monotonic() < until:
                    owner.save(b"state")
                    time.sleep(0.1)
                assert not owner.lost.is_set()
                assert [each.fence for each in store.list_leases(live=True)] == [1]
            finally:
                may_leave.set()


def no_states(proxy, request):
    body = msgspec.msgpack.encode({"states": []})
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {MSGPACK}\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


@pytest.mark.parametrize(
    "fault",
    [
        faults.drop_reply,
        faults.answer(504),
        faults.answer(200, json.dumps({"states": []}).encode()),
        no_states,
    ],
    ids=["dropped", "gateway timeout", "malformed", "no states"],
)
def test_a_waiter_gets_its_turn_although_every_poll_fails(store, connect, proxy, fault):
    proxy.on("waiting/poll", repeat(fault))
    first = acquire(store)
    with waiter(connect(proxy.port), "next") as token:
        eventually(lambda: proxy.count("waiting/poll"))
        store.release_leases([first])
        assert token.result(LONGEST_WAIT) == 2


def test_a_repeated_join_takes_one_ticket(store, connect, proxy):
    proxy.on("waiting/join", [faults.drop_reply])
    first = acquire(store)
    client = connect(proxy.port)
    with waiter(client, "next"):
        eventually(lambda: somebody_is_waiting(client))
        assert (proxy.count("waiting/join"), queue_of()) == (2, ["next"])
        store.release_leases([first])
    assert queue_of() == []


@pytest.mark.parametrize("withdrawn", [["a"], ["a", "b"]], ids=["one grant", "every grant"])
def test_a_watch_stops_with_an_error_when_its_access_is_withdrawn(
    store, connect, port_of, withdrawn
):
    user = TokenFactory().user
    for prefix in "ab":
        AccessGrantFactory(user=user, prefix=prefix, level="read")
    client = connect(port_of("gunicorn"), user.auth_token.key)
    has_begun = threading.Barrier(3)

    def second_state(identity):
        states = client.watch(identity, timeout=LONGEST_WAIT)
        next(states)
        has_begun.wait(LONGEST_WAIT)
        try:
            return next(states).data
        except Forbidden:
            return Forbidden

    with (
        in_background(lambda: second_state("a")) as a,
        in_background(lambda: second_state("b")) as b,
    ):
        has_begun.wait(LONGEST_WAIT)
        AccessGrant.objects.filter(user=user, prefix__in=withdrawn).delete()
        assert a.result(LONGEST_WAIT / 2) is Forbidden
        bind(store, identity="b")
        save(store, identity="b")
        assert b.result(LONGEST_WAIT / 2) == (Forbidden if "b" in withdrawn else b"state")
