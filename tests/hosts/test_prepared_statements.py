"""A host where PostgreSQL binds the parameters, and prepares every statement on its first use."""

import asyncio
from functools import partial
from urllib.parse import urlencode

import pytest
from django.db import connection, transaction

from continuity.contrib.langgraph import ContinuitySaver
from continuity.store import ContinuityStore
from tests.contrib.graphs import DeltaLog, echo, log_of, long_chat, on, say
from tests.support.calls import acquire, bind, delete_snapshot, fill, renew, resolve, save
from tests.support.concurrency import in_processes
from tests.support.databases import database_url, fence_locked, scalar
from tests.support.servers import app_server
from tests.support.stored import conversation, converse, entries, noise

pytestmark = [
    pytest.mark.only_on("postgresql"),
    pytest.mark.skipif(connection.Database.__name__ == "psycopg2", reason="It has neither option"),
    pytest.mark.by_version,
    pytest.mark.on_lowest,
    pytest.mark.slow,
]

OPTIONS = {"server_side_binding": True, "prepare_threshold": 0}


def use_every_call(store):
    keys = fill(1001)
    assert all(store.acquire_leases(keys, "worker").values())
    assert len(list(store.list_leases(prefix="agent:", holder="worker", live=True))) == len(keys)
    assert [each.identity for each in store.list_records(prefix="agent:")] == keys

    grant = acquire(store)
    assert renew(store, grant)
    assert renew(store, grant, ttl=60, lock_wait=1)
    with fence_locked():
        assert store.renew_leases([grant], lock_wait=0.05) == {}
    assert bind(store) == resolve(store)
    converse(store, 45)
    assert store.load_session_snapshot("s", entry=entries(store)[1]).data == conversation(44)
    large = save(store, 46, data=noise(5_000_000))
    assert store.load_session_snapshot("s").data == noise(5_000_000)
    assert list(store.list_snapshots(identity="a")) == [large]
    assert delete_snapshot(store, large.revision, token=1)
    store.delete_continuity_record("a", fencing_token=1)
    assert store.revoke_lease("a", fencing_token=1)
    store.release_leases([acquire(store)])
    assert store.max_fencing_token() == 3
    assert len(list(store.list_events(identity="a", kind="lease_revoked"))) == 1

    with store.hold("b") as agent:
        asyncio.run(agent.asave(b"state"))
        assert agent.load() == b"state"
        agent.reset()


def use_the_store():
    store = ContinuityStore()
    use_every_call(store)
    with store.hold("c") as agent:
        with store.fenced("c", fencing_token=agent.fencing_token):
            agent.save(b"fenced")
        with transaction.atomic():
            agent.save(b"joined")
        assert agent.load() == b"joined"
    store.raise_fencing_floor(100)
    assert acquire(store, "new").fencing_token > 100


def use_the_saver():
    saver = ContinuitySaver()
    with saver.hold("t"):
        log = long_chat()
    saver.copy_thread("t", "copy")
    saver.prune(["copy"])
    assert log_of(echo(), on("copy")) == log
    assert len(list(saver.list(None, filter={"source": "input"}))) == 3
    for line in "abc":
        say(echo(state=DeltaLog), line, on("delta", run_id=line))
    assert len(log_of(echo(state=DeltaLog), on("delta"))) == 6
    assert asyncio.run(echo().ainvoke({"log": ["a"]}, on("async")))["log"] == ["a", "re a"]
    saver.delete_thread("copy")
    assert log_of(echo(), on("copy")) is None


def prepared_by(use, number):
    use()
    return scalar("SELECT count(*) FROM pg_prepared_statements WHERE statement ~ '\\$1'")


@pytest.mark.parametrize("use", [use_the_store, use_the_saver])
def test_the_store_works_with_prepared_statements(transactional_db, use):
    options = connection.settings_dict["OPTIONS"] | OPTIONS
    (statements,) = in_processes(1, partial(prepared_by, use), OPTIONS=options)
    assert statements > 0


def test_the_api_works_with_prepared_statements(connect):
    with app_server("gunicorn", f"{database_url()}?{urlencode(OPTIONS)}") as port:
        use_every_call(connect(port, retries=0))
