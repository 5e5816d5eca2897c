"""With Django's default CONN_MAX_AGE of 0, only the project's own queries cost a connection."""

import asyncio
import threading
import time

import pytest
from django.contrib.auth.models import Group
from django.db import connection, connections, transaction
from django.db.backends.signals import connection_created

from continuity.concurrency import thread_pool
from tests.support.databases import kill_connections, other_connections
from tests.support.inbox import ended, send, working

pytestmark = [pytest.mark.by_database, pytest.mark.by_version]


@pytest.fixture
def connected():
    """The name of the thread that made each new connection."""

    def note(**_):
        names.append(threading.current_thread().name)

    names = []
    assert connection.settings_dict["CONN_MAX_AGE"] == 0
    connection_created.connect(note)
    yield names
    connection_created.disconnect(note)


def use_the_store(store, turn):
    turn.step("decide", str)
    turn.save((turn.load() or b"") + turn.message.data)
    store.load_current("other")
    with store.fenced(turn.identity, fencing_token=turn.fencing_token):
        turn.commit()


@pytest.mark.parametrize("thread", ["continuity-turn", "continuity-call", "continuity-executor"])
def test_the_stores_calls_share_a_connection_from_turn_to_turn_also_after_a_pause(
    local, store, connected, monkeypatch, thread
):
    def handle(turn):
        use_the_store(store, turn)

    async def ahandle(turn):
        await (turn.astep("decide", str) if "call" in thread else asyncio.to_thread(handle, turn))

    monkeypatch.setattr(thread_pool, "IDLE_SECONDS", 0.02)
    local.handler("", attempts=1)(handle if "turn" in thread else ahandle)
    with working(local, concurrency=1):
        for name in "12345":
            send(local, name)
            assert ended(local, name).state == "done"
            time.sleep(0.1)
    # The worker's sweep may have needed a second thread for calls.
    assert connected.count(thread) <= (2 if "call" in thread else 1)


def test_a_drain_connects_once(local, store, connected):
    local.handler("", attempts=1)(lambda turn: use_the_store(store, turn))
    send(local, *"123")
    connection.close()
    connected.clear()
    assert (local.drain(), connected.count("MainThread")) == (3, 1)


@pytest.mark.parametrize("use", ["query", "query in fenced()", "cursor", "atomic()"])
def test_a_connection_that_the_projects_code_has_used_is_closed(local, store, use):
    @local.handler("", attempts=1)
    def handle(turn):
        was_open.append(connections["default"].connection is not None)
        store.load_current("other")
        if turn.message.data != b"use":
            return
        if use == "query":
            Group.objects.count()
        elif use == "cursor":
            connection.cursor().close()
        elif use == "atomic()":
            with transaction.atomic():
                pass
        else:
            with store.fenced(turn.identity, fencing_token=turn.fencing_token):
                Group.objects.count()

    was_open = []
    send(local, "1", "use", "3", "4")
    with working(local, concurrency=1):
        ended(local, "4")
    assert was_open == [False, True, False, True]


@pytest.mark.only_on("postgresql", "mysql")
def test_the_projects_code_is_not_given_a_kept_connection_that_has_died(local, store):
    @local.handler("", attempts=1)
    def handle(turn):
        store.load_current("other") if turn.message.data == b"1" else Group.objects.count()

    with working(local, concurrency=1):
        send(local, "1")
        ended(local, "1")
        kill_connections(other_connections())
        send(local, "2")
        assert ended(local, "2").error is None
