"""The client uploads a delta, or the whole snapshot if the server cannot use the delta."""

import pytest

from continuity.client import memory
from continuity.client.memory import SnapshotMemory
from continuity.errors import StaleCheckpointVersion, StaleFencingToken
from tests.support.calls import acquire, bind, refused, save
from tests.support.proxy import Request, alter_request, answer, drop_reply, drop_request
from tests.support.stored import (
    converse_at_length,
    damage,
    flipped,
    loadable,
    long_conversation,
    long_turns,
    noise,
)


def uploads(proxy):
    return [each.line.split()[0] for each in proxy.requests if each.body and "snap" in each.line]


def test_only_the_first_save_is_whole(store, remote, proxy):
    converse_at_length(remote, 3)
    assert uploads(proxy) == ["PUT", "PATCH", "PATCH"]
    assert len(proxy.requests[-1].body) < 500
    assert loadable(store) == long_turns([1, 2, 3])


def test_a_hold_sends_a_delta_against_what_it_loaded(store, remote, proxy):
    with store.hold("a") as agent:
        agent.save(long_conversation(1))
    with remote.hold("a") as agent:
        agent.load()
        agent.save(long_conversation(2))
    assert uploads(proxy) == ["PATCH"]
    assert loadable(store, agent.record.session_id) == long_turns([1, 2])


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda store: save(store, 2, data=long_conversation(1).upper()),
        lambda store: save(store, 2, data=b"shorter"),
        lambda store: store.delete_continuity_record("a", fencing_token=1),
        lambda store: damage(),
    ],
    ids=["other bytes", "fewer bytes", "deleted", "damaged"],
)
def test_the_whole_snapshot_is_sent_if_the_stored_one_differs(store, remote, proxy, meanwhile):
    bind(store)
    converse_at_length(remote, 1)
    meanwhile(store)
    converse_at_length(remote, 3, first=3)
    assert uploads(proxy) == ["PUT", "PATCH", "PUT"]
    assert store.load_session_snapshot("s").data == long_conversation(3)


@pytest.mark.parametrize(
    "fault",
    [
        alter_request(lambda sent: Request(sent.head, flipped(sent.body, at=24))),
        *map(answer, (403, 405, 501)),
    ],
    ids=["altered on the way", "403", "405", "501"],
)
def test_the_whole_snapshot_is_sent_after_a_refused_delta(store, remote, proxy, fault):
    proxy.on("PATCH", [fault])
    converse_at_length(remote, 2)
    assert uploads(proxy) == ["PUT", "PATCH", "PUT"]
    assert loadable(store) == long_turns([1, 2])


@pytest.mark.parametrize("fault", [drop_request, drop_reply])
def test_an_unanswered_delta_is_stored_once(store, remote, proxy, fault):
    proxy.on("PATCH", [fault])
    converse_at_length(remote, 3)
    assert uploads(proxy) == ["PUT", "PATCH", "PATCH", "PATCH"]
    assert loadable(store) == long_turns([1, 2, 3])


def test_a_delta_is_fenced_and_compared_like_any_save(store, remote, proxy):
    converse_at_length(remote, 2)
    with refused(StaleCheckpointVersion):
        save(remote, 2, data=long_conversation(3))
    acquire(store)
    with refused(StaleFencingToken):
        save(remote, 3, data=long_conversation(3))
    assert uploads(proxy) == ["PUT", "PATCH", "PATCH", "PATCH"]


def test_changing_a_saved_buffer_does_not_change_what_is_remembered(store, remote, proxy):
    save(remote, 1, data=(buffer := bytearray(long_conversation(1))))
    buffer[5000:5003] = b"new"
    save(remote, 2, data=buffer)
    assert uploads(proxy) == ["PUT", "PATCH"]
    assert store.load_session_snapshot("s").data == buffer


def test_nothing_is_remembered_after_the_hold(remote, proxy):
    for turn in (1, 2):
        with remote.hold("a") as agent:
            agent.save(long_conversation(turn))
    assert uploads(proxy) == ["PUT", "PUT"]


def test_the_oldest_snapshots_make_room_within_the_bound(monkeypatch):
    monkeypatch.setattr(memory, "MAX_TOTAL_BYTES", 100_000)
    remembered, data = SnapshotMemory(), noise(40_000)
    for identity in "abac":
        remembered.remember(identity, data)
    remembered.remember("too large", data * 3)
    known = [each for each in ("a", "b", "c", "too large") if remembered.delta_to(each, data)]
    assert known == ["a", "c"]
