"""Workers that are stopped or killed by a real signal."""

import os
import signal
import sys

import pytest
from django.contrib.auth.models import Group
from django.db import Error, connection, transaction
from django.db.backends.postgresql.psycopg_any import is_psycopg3
from django.test import override_settings

from continuity.errors import ContinuityError, Unavailable
from continuity.store import ContinuityStore
from tests.support.calls import acquire, refused, save
from tests.support.concurrency import other_process
from tests.support.connecting import connecting_with

pytestmark = [pytest.mark.by_database, pytest.mark.slow]


def pause_inside(open_transaction, pipe):
    store = ContinuityStore()
    token = acquire(store, ttl=0.1).fencing_token
    try:
        with override_settings(CONTINUITY={"STALL_TIMEOUT": 1}), open_transaction(store, token):
            save(store, token=token, data=b"never acknowledged")
            Group.objects.create(name="never acknowledged")
            pipe.send("inside")
            pipe.recv()
    except (ContinuityError, Error) as error:
        pipe.send(type(error))
    else:
        pipe.send("committed")


def pause_inside_fenced(pipe):
    pause_inside(lambda store, token: store.fenced("a", fencing_token=token), pipe)


def pause_inside_atomic(pipe):
    pause_inside(lambda store, token: transaction.atomic(), pipe)


@pytest.mark.only_on("postgresql", "mysql")
@pytest.mark.parametrize("worker", [pause_inside_fenced, pause_inside_atomic])
def test_the_database_ends_a_frozen_workers_transaction(store, worker):
    with other_process(worker) as (pid, pipe):
        assert pipe.recv() == "inside"
        os.kill(pid, signal.SIGSTOP)
        assert acquire(store, holder="successor").fencing_token == 2
        os.kill(pid, signal.SIGCONT)
        pipe.send("go on")
        assert issubclass(pipe.recv(), Unavailable if worker is pause_inside_fenced else Error)
    assert store.load_session_snapshot("s") is None
    assert not Group.objects.exists()


@pytest.mark.only_on("sqlite")
def test_on_sqlite_a_frozen_writer_makes_the_store_unavailable_until_it_is_killed(store, configure):
    configure(LOCK_TIMEOUT=0.2)
    with other_process(pause_inside_fenced) as (pid, pipe):
        assert pipe.recv() == "inside"
        os.kill(pid, signal.SIGSTOP)
        with refused(Unavailable):
            acquire(store, "unrelated")
    assert acquire(store, holder="successor").fencing_token == 2


def test_a_killed_workers_half_done_write_leaves_no_trace(store):
    with other_process(pause_inside_fenced) as (_, pipe):
        assert pipe.recv() == "inside"
    with store.hold("a", wait=10) as agent:
        assert agent.fencing_token == 2
    assert list(store.list_snapshots()) == []


def freeze_while_a_large_reply_arrives(pipe):
    store = ContinuityStore()
    token = acquire(store, ttl=0.1).fencing_token
    with override_settings(CONTINUITY={"STALL_TIMEOUT": 1}), store.fenced("a", fencing_token=token):
        # Asks without reading the answer, so the server is left sending and never idle.
        connection.connection.pgconn.send_query(b"SELECT repeat('x', 50000000)")
        pipe.send("inside")
        pipe.recv()


@pytest.mark.only_on("postgresql")
@pytest.mark.skipif(sys.platform != "linux", reason="needs TCP_USER_TIMEOUT")
def test_postgresql_ends_the_transaction_of_a_worker_that_stopped_reading(store):
    with other_process(freeze_while_a_large_reply_arrives) as (_, pipe):
        assert pipe.recv() == "inside"
        with store.hold("a", wait=20) as agent:
            assert agent.fencing_token == 2


@pytest.mark.only_on("postgresql")
@pytest.mark.skipif(not is_psycopg3, reason="needs psycopg 3")
def test_a_write_sends_no_bound_parameter_in_which_a_worker_could_freeze(store):
    def note(execute, sql, params, many, context):
        if sql.startswith(("INSERT", "UPDATE")):
            bound.append(not isinstance(context["cursor"].cursor, connection.Database.ClientCursor))
        return execute(sql, params, many, context)

    bound = []
    with connecting_with({"server_side_binding": True}), connection.execute_wrapper(note):
        with store.fenced("a", fencing_token=1):
            bound.clear()
            save(store)
        save(store, 2)
        assert set(bound) == {False}
        Group.objects.create(name="the host's own")
        assert bound[-1]
