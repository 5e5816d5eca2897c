"""Async turns share one event loop, and one that misbehaves there harms no other."""

import asyncio
import os
import signal
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.utils import translation

from continuity.concurrency import timed_task
from continuity.inbox.slots import Slots
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background, in_threads
from tests.support.databases import database_url
from tests.support.inbox import ended, send, working
from tests.support.servers import run_python

pytestmark = pytest.mark.by_version


@pytest.fixture
def gate():
    yield (event := threading.Event())
    event.set()


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


def outcomes(inbox):
    return {each.identity: (each.state, each.attempts) for each in inbox.list_messages()}


def throw(kind):
    raise kind(2)


@contextmanager
def raising_on_a_signal(kind):
    before = signal.signal(signal.SIGUSR1, lambda *_: throw(kind))
    try:
        with pytest.raises(kind):
            yield
    finally:
        signal.signal(signal.SIGUSR1, before)


@pytest.mark.parametrize("kind", [SystemExit, KeyboardInterrupt])
def test_an_exit_in_a_task_a_callback_or_a_sync_handler_fails_only_its_turn(local, gate, kind):
    async def tool():
        throw(kind)

    @local.handler("task", attempts=1)
    async def in_a_task(turn):
        await asyncio.gather(tool(), asyncio.sleep(0))

    @local.handler("callback", attempts=1)
    async def in_a_callback(turn):
        asyncio.get_running_loop().call_later(0.01, throw, kind)
        await asyncio.Future()

    @local.handler("bystander")
    async def bystander(turn):
        begun.append(turn)
        await until(gate.is_set)

    begun = []
    local.handler("sync", attempts=1)(lambda turn: throw(kind))
    send(local, "m", identity="bystander")
    with working(local):
        eventually(lambda: begun)
        for identity in ("task", "callback", "sync"):
            send(local, "m", identity=identity)
            assert kind.__name__ in ended(local, "m", identity).error
        gate.set()
        ended(local, "m", "bystander")
    assert outcomes(local)["bystander"] == ("done", 1)


def test_an_exit_in_an_async_handlers_task_does_not_end_drain(local):
    async def tool():
        sys.exit(2)

    @local.handler("", attempts=1)
    async def handle(turn):
        if turn.message.data == b"exit":
            await asyncio.gather(tool())

    send(local, "exit", "next")
    assert local.drain() == 2
    assert (local.get("a", "exit").error, local.get("a", "next").state) == ("SystemExit: 2", "done")


@pytest.mark.slow
def test_the_time_for_which_a_turn_blocks_the_loop_counts_only_against_that_turn(local, gate):
    async def tool():
        is_blocking.set()
        gate.wait(LONGEST_WAIT)

    @local.handler("blocker", attempts=1, max_duration=0.3)
    async def blocker(turn):
        await until(lambda: begun)
        await asyncio.gather(tool())

    @local.handler("", attempts=1, max_duration=2)
    async def bystander(turn):
        begun.append(turn)
        await until(gate.is_set)

    begun, is_blocking = [], threading.Event()
    for identity in ("begun", "blocker"):
        send(local, "m", identity=identity)
    with working(local):
        assert is_blocking.wait(LONGEST_WAIT)
        send(local, "m", identity="waiting")
        assert "max_duration" in ended(local, "m", "blocker").error
        eventually(lambda: outcomes(local)["waiting"] == ("running", 1))
        time.sleep(2.2)
        gate.set()
        assert [ended(local, "m", each).state for each in ("begun", "waiting")] == ["done"] * 2


@pytest.mark.parametrize("max_duration", [0.2, None])
def test_a_loop_that_stays_blocked_ends_the_worker_and_costs_only_the_blocker_an_attempt(
    local, gate, monkeypatch, max_duration
):
    @local.handler("blocker", attempts=1, max_duration=max_duration)
    async def blocker(turn):
        is_blocking.set()
        gate.wait(LONGEST_WAIT)

    @local.handler("", attempts=1, max_duration=LONGEST_WAIT)
    async def bystander(turn):
        begun.append(turn)
        await until(is_blocking.is_set)

    def get_stuck():
        with in_background(lambda: local.run(grace=LONGEST_WAIT)) as worker:
            eventually(lambda: begun)
            send(local, "m", identity="blocker")
            assert is_blocking.wait(LONGEST_WAIT)
            send(local, "m", identity="waiting")
            eventually(lambda: outcomes(local)["waiting"] == ("running", 1))
            monkeypatch.setattr(timed_task, "STUCK_IF_OVERDUE", 0.1)
            monkeypatch.setattr(timed_task, "STUCK_WITHOUT_LIMIT", 0.1)
            worker.result(LONGEST_WAIT / 2)

    begun, is_blocking = [], threading.Event()
    send(local, "m", identity="begun")
    with pytest.raises(RuntimeError, match="turn of 'blocker' has blocked the event loop"):
        get_stuck()
    monkeypatch.undo()
    waiting = "waiting", 0
    assert outcomes(local) == {"begun": waiting, "blocker": ("failed", 1), "waiting": waiting}
    with working(local):
        assert [ended(local, "m", each).state for each in ("begun", "waiting")] == ["done"] * 2


def test_drains_go_on_with_a_new_loop_if_a_turn_blocks_theirs_for_good(local, gate, monkeypatch):
    @local.handler("blocker", attempts=1, max_duration=0.2)
    async def blocker(turn):
        is_blocking.set()
        gate.wait(LONGEST_WAIT / 2)
        unblocked.append(turn)

    @local.handler("a", attempts=1)
    async def bystander(turn):
        begun.append(turn)
        await until(is_blocking.is_set)

    monkeypatch.setattr(timed_task, "STUCK_IF_OVERDUE", 0.5)
    begun, unblocked, is_blocking = [], [], threading.Event()
    send(local, "m")
    with in_background(lambda: local.drain("a")):
        eventually(lambda: begun)
        send(local, "m", identity="blocker")
        local.drain("blocker")
    assert not unblocked
    assert outcomes(local) == {"a": ("done", 1), "blocker": ("failed", 1)}


def test_a_drain_does_not_wait_behind_a_blocking_turn_that_a_signal_has_ended(
    local, gate, monkeypatch
):
    @local.handler("", attempts=1)
    async def handle(turn):
        if turn.message.data == b"block":
            time.sleep(0.1)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
            gate.wait(LONGEST_WAIT / 2)
            unblocked.append(turn)

    monkeypatch.setattr(timed_task, "STUCK_IF_OVERDUE", 0.5)
    unblocked = []
    send(local, "block", "next")
    with raising_on_a_signal(TimeoutError):
        local.drain()
    local.drain()
    message = local.get("a", "next")
    assert (message.state, message.attempts, unblocked) == ("done", 1, [])


def test_tools_that_hang_in_the_default_executor_leave_it_usable(local, gate):
    @local.handler("", attempts=1)
    async def handle(turn):
        hung = [
            asyncio.ensure_future(asyncio.to_thread(gate.wait, LONGEST_WAIT / 2))
            for _ in range(size)
        ]
        await asyncio.sleep(0)
        await asyncio.wait_for(asyncio.to_thread(gate.set), LONGEST_WAIT / 4)
        await asyncio.gather(*hung)

    size = min(32, os.cpu_count() + 4)
    send(local, "m")
    assert (local.drain(), outcomes(local)) == (1, {"a": ("done", 1)})


def test_a_full_worker_does_not_go_through_its_running_turns_for_each_turn(
    local, gate, monkeypatch
):
    @local.handler("")
    async def handle(turn):
        if turn.identity != "a":
            await until(gate.is_set)

    searches, running = [], Slots.running.fget
    for number in range(5):
        send(local, "m", identity=f"parked:{number}")
    with working(local, concurrency=6):
        eventually(lambda: set(outcomes(local).values()) == {("running", 1)})
        monkeypatch.setattr(Slots, "running", property(lambda x: searches.append(1) or running(x)))
        send(local, *map(str, range(30)))
        ended(local, "29")
        seen = len(searches)
        gate.set()
    assert seen < 15


@contextmanager
def keep_alive_server():
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_turns_share_an_async_client_across_drains_threads_and_workers(local):
    @local.handler("", attempts=1)
    async def handle(turn):
        await (client.aclose() if turn.message.data == b"close" else client.get(url))

    client = httpx.AsyncClient(trust_env=False)
    with keep_alive_server() as url:
        for name in "12":
            send(local, f"{name}a", f"{name}b")
            assert local.drain() == 2
        for number in range(3):
            send(local, "m", identity=str(number))
        assert in_threads(3, lambda number: local.drain(str(number))) == [1] * 3
        with working(local):
            send(local, "3", "close")
            ended(local, "close")
    assert [each.error for each in local.list_messages()] == [None] * 9


def test_an_async_turn_under_drain_has_the_callers_thread_and_language(local):
    @local.handler("")
    async def handle(turn):
        seen.extend([await sync_to_async(threading.current_thread)(), translation.get_language()])

    seen = []
    send(local, "m")
    with translation.override("de"):
        local.drain()
    assert seen == [threading.current_thread(), "de"]


def test_a_drain_from_async_code_runs_its_turns_on_that_loop(local):
    @local.handler("")
    async def handle(turn):
        loops.append(asyncio.get_running_loop())

    async def main():
        await sync_to_async(local.drain)()
        return asyncio.get_running_loop()

    loops = []
    send(local, "m")
    assert [async_to_sync(main)()] == loops


@pytest.mark.parametrize("is_async", [False, True])
def test_a_handler_may_drain_async_turns(local, is_async):
    def handle(turn):
        send(local, "m", identity="inner")
        return b"%d" % local.drain("inner")

    async def ahandle(turn):
        return await sync_to_async(handle)(turn)

    @local.handler("inner")
    async def inner(turn):
        await turn.aload()

    local.handler("a")(ahandle if is_async else handle)
    send(local, "m")
    assert (local.drain("a"), local.get("a", "m").result) == (1, b"1")


@pytest.mark.parametrize(("kind", "attempts"), [(KeyboardInterrupt, 0), (TimeoutError, 1)])
def test_a_signal_during_drain_cancels_the_async_handler_and_ends_its_attempt(
    local, kind, attempts
):
    @local.handler("")
    async def handle(turn):
        try:
            await asyncio.sleep(0.1)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
            await asyncio.sleep(LONGEST_WAIT)
        finally:
            with suppress(RuntimeError):
                await sync_to_async(int)()
            has_ended.set()

    has_ended = threading.Event()
    send(local, "m")
    with raising_on_a_signal(kind):
        local.drain()
    assert has_ended.wait(LONGEST_WAIT / 2)
    assert outcomes(local) == {"a": ("waiting", attempts)}


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["fork", "gevent"])
def test_async_turns_run_after_a_fork_and_under_gevent(transactional_db, setting):
    done = run_python(
        *("-m", "tests.inbox.draining_program", setting),
        DATABASE_URL=database_url(),
        DJANGO_SETTINGS_MODULE="tests.settings",
    )
    assert done.stdout.split() == ["done"] * 4, done.stderr
