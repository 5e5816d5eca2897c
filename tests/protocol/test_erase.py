import asyncio

import pytest

from continuity.errors import InvalidRequest, StaleFencingToken
from continuity.inbox import Inbox
from continuity.models import Fence, MessagePart, PastSnapshot
from tests.support.calls import acquire, bind, refused, renew, resolve, save
from tests.support.inbox import send, states

pytestmark = pytest.mark.by_database


def kinds(store, identity="a"):
    return [each.kind for each in store.list_events(identity=identity)]


def test_erase_removes_everything_but_the_fence_and_one_event(store):
    inbox = Inbox(store)
    for identity in ("a", "ab"):
        acquire(store, identity)
        for session in (f"{identity}:earlier", identity):
            bind(store, identity=identity, session_id=session)
            for version in range(2):
                version += resolve(store, identity).checkpoint_version + 1
                save(store, version, identity=identity, session=session)
        send(inbox, "now", identity=identity)
        send(inbox, "later", identity=identity, delay=60)
    neighbours = kinds(store, "ab"), states(inbox, "ab")

    assert store.erase("a") is True

    assert (resolve(store), states(inbox), kinds(store)) == (None, {}, ["record_deleted"])
    assert [each.identity for each in store.list_snapshots()] == ["ab", "ab"]
    for model in (PastSnapshot, MessagePart):
        assert set(model.objects.values_list("identity", flat=True)) == {"ab"}
    assert (kinds(store, "ab"), states(inbox, "ab")) == neighbours
    [event] = store.list_events(identity="a")
    assert event.details == {"session_id": "a", "generation": 0, "snapshots": 2}


@pytest.mark.parametrize("has_released", [False, True])
def test_erase_invalidates_every_token_and_a_second_erase_finds_nothing(store, has_released):
    grant = acquire(store)
    save(store)
    if has_released:
        store.release_leases([grant])
    assert store.erase("a") is True
    [event] = store.list_events()
    assert renew(store, grant) is None
    with refused(StaleFencingToken):
        save(store, 2)
    assert asyncio.run(store.aio.erase("a")) is False
    assert list(store.list_events()) == [event]
    with store.hold("a") as agent:
        assert (agent.load(), agent.fencing_token) == (None, 4)


def test_an_identity_with_only_a_message_is_erased_and_an_unknown_one_is_not_stored(store):
    send(inbox := Inbox(store), "hello")
    assert (store.erase("a"), store.erase("unknown")) == (True, False)
    assert (states(inbox), kinds(store)) == ({}, ["record_deleted"])
    assert [each.pk for each in Fence.objects.all()] == ["a"]
    with refused(InvalidRequest):
        store.erase("a/b")


def test_a_turn_that_runs_during_an_erase_commits_nothing(store):
    inbox = Inbox(store)

    @inbox.handler("a")
    def handle(turn):
        turn.save(b"secret")
        turn.send("b", b"secret")
        assert store.erase("a")

    send(inbox, "first", "second")
    assert inbox.drain() == 1
    assert (resolve(store), list(store.list_snapshots())) == (None, [])
    assert list(inbox.list_messages()) == []
