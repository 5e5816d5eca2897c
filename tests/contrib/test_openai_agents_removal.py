"""What a session of the Agents SDK removes is gone from the store."""

import asyncio

import pytest

from continuity.contrib.openai_agents import TurnSession
from continuity.inbox import Inbox
from continuity.models import PastSnapshot, SnapshotPart
from tests.contrib.sessions import IDENTITY, chat, said
from tests.support.inbox import send
from tests.support.stored import loadable, noise, run

SECRET = "my card is 4111"
# Large enough to be stored against a base, and to be uploaded as a delta.
LONG = noise(100_000).hex()
REMOVALS = {
    "clear": (lambda session: session.clear_session(), 0),
    "pop": (lambda session: session.pop_item(), 3),
}


def converse(backend, first):
    async def add_each():
        for text in (first, "b", "c", SECRET):
            await chat(backend).add_items(said(text))

    asyncio.run(add_each())


def versions_with_the_secret(store):
    versions = loadable(store, store.load_current(IDENTITY).session_id)
    return [entry for entry, data in versions.items() if SECRET.encode() in data]


@pytest.mark.parametrize("first", ["a", LONG], ids=["short", "long"])
@pytest.mark.parametrize("name", REMOVALS)
def test_a_removed_item_is_in_no_version_of_the_session(backend, store, name, first):
    remove, left = REMOVALS[name]
    converse(backend, first)
    assert versions_with_the_secret(store) == [4]
    asyncio.run(remove(chat(backend)))
    assert not PastSnapshot.objects.exists()
    assert not SnapshotPart.objects.exists()
    asyncio.run(chat(backend).add_items(said("next")))
    assert list(loadable(store, store.load_current(IDENTITY).session_id)) == [6, 5]
    assert versions_with_the_secret(store) == []
    assert asyncio.run(chat(backend).get_items()) == said(*[first, "b", "c"][:left], "next")
    run("verify")


@pytest.mark.parametrize("fails", [False, True])
def test_a_turn_removes_the_history_with_its_commit_or_not_at_all(backend, store, fails):
    inbox = Inbox(backend)

    @inbox.handler(IDENTITY, attempts=1)
    async def start_over(turn):
        await TurnSession(turn).clear_session()
        await TurnSession(turn).add_items(said("hello again"))
        assert not fails

    converse(backend, "a")
    send(inbox, "m", identity=IDENTITY)
    inbox.drain()
    assert versions_with_the_secret(store) == ([4] if fails else [])
    assert PastSnapshot.objects.count() == (3 if fails else 0)


def test_compaction_keeps_the_history(store):
    converse(store, "a")
    asyncio.run(chat(store)._atomic_replace_items(said("summary")))
    assert versions_with_the_secret(store) == [4]
