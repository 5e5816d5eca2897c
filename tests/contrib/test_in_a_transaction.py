"""An adapter writes on connections of its own, so it refuses where that cannot work."""

import asyncio

import pytest
from asgiref.sync import async_to_sync
from django.db import transaction

from continuity.contrib.adk import ContinuitySessionService
from continuity.contrib.mobkit import MobKitProvider
from continuity.store import ContinuityStore
from tests.contrib import graphs, sessions

pytestmark = pytest.mark.by_database

STORE = ContinuityStore()
ADK = ContinuitySessionService(STORE)
ADK_IDS = {"app_name": "app", "user_id": "u", "session_id": "s"}
UNREACHED = graphs.chain(graphs.SAVER, reply=lambda state: pytest.fail("A node ran."))


async def enter(hold):
    async with hold:
        pytest.fail("It got in.")


WRITES = {
    "graph": (graphs.IDENTITY, lambda: graphs.say(UNREACHED, "a")),
    "async graph": (
        graphs.IDENTITY,
        lambda: async_to_sync(UNREACHED.ainvoke)({"log": []}, graphs.on()),
    ),
    "held graph": (graphs.IDENTITY, lambda: asyncio.run(enter(graphs.SAVER.hold("t", wait=600)))),
    "put": (graphs.IDENTITY, graphs.put),
    "session": (sessions.IDENTITY, lambda: asyncio.run(sessions.chat(STORE).clear_session())),
    "held session": (sessions.IDENTITY, lambda: asyncio.run(enter(sessions.chat(STORE)))),
    "adk": ("adk:app:u:s", lambda: asyncio.run(ADK.create_session(**ADK_IDS))),
    "held adk": ("adk:app:u:s", lambda: asyncio.run(enter(ADK.hold(**ADK_IDS)))),
    "mobkit": ("a", lambda: asyncio.run(MobKitProvider(STORE).acquire_leases(["a"], "mob"))),
}
each_write = pytest.mark.parametrize(("identity", "write"), WRITES.values(), ids=WRITES)


@each_write
def test_an_adapter_inside_fenced_says_why_it_cannot_write(store, configure, identity, write):
    configure(LOCK_TIMEOUT=600)
    with store.fenced(identity), pytest.raises(RuntimeError, match=r"outside fenced\(\)"):
        write()
    assert (list(store.list_records()), list(store.list_leases())) == ([], [])


@each_write
def test_an_adapter_under_plain_django_db_says_why_it_cannot_write(db, identity, write):
    with pytest.raises(RuntimeError, match=r"transaction=True"):
        write()


@pytest.mark.only_on("postgresql", "mysql")
def test_a_transaction_blocks_neither_other_identities_nor_reads(store):
    with store.fenced("another"):
        graphs.say(graphs.echo(), "a")
    with store.fenced(graphs.IDENTITY):
        assert graphs.log_of(graphs.echo()) == ["a", "re a"]


def test_a_graph_inside_atomic_commits_on_its_own(store):
    with transaction.atomic():
        graphs.say(graphs.echo(), "a")
        transaction.set_rollback(True)
    assert graphs.log_of(graphs.echo()) == ["a", "re a"]
