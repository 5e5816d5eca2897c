"""Who may read and write a stream over HTTP."""

from dataclasses import replace

import pytest

from continuity.errors import Forbidden
from continuity.inbox import Inbox
from continuity.protocol.calls import backend_of
from continuity.protocol.streams import Append, AppendToStreams
from continuity.protocol.turns import Done
from continuity.protocol.waiting import Poll
from continuity.waking.subscriptions import FORBIDDEN, NEW_BYTES, Subscription
from continuity.waking.waker import Waker
from tests.factories import AccessGrantFactory
from tests.support.api import Caller, result_of
from tests.support.inbox import claim, ending, send
from tests.support.streams import append_piece, follow, next_of, piece, seen, stored, stream_parts

pytestmark = pytest.mark.by_database


def emit_two_chunks(store, identity="a"):
    claim(store, prefix=identity)
    append_piece(store, piece(b"one"), identity=identity)
    append_piece(store, piece(b"two", offset=7), identity=identity)


def test_a_sender_may_follow_its_own_message_to_the_end(client_with, store):
    send(sender := Inbox(client_with("send")), "m")
    claim(store)
    reader = follow(sender)
    for offset, chunk in ((0, b"one"), (7, b"two")):
        append_piece(store, piece(chunk, offset=offset))
        assert next_of(reader) == [chunk]
    backend_of(store).run(ending(Done(None, (), None)))
    assert seen(reader) == ["done"]


def test_only_its_sender_and_who_may_read_get_a_stream_by_a_call_or_a_poll(client_with, store):
    def poll(client):
        asked = [Subscription.to_stream(identity, "m", 1, 7) for identity in "ab"]
        return backend_of(client).run(Poll(asked)).states[0]

    send(Inbox(sender := client_with("send")), "m")
    emit_two_chunks(store)
    for client in (sender, client_with("read", "a")):
        assert stored(Inbox(client)) == [b"one", b"two"]
        assert poll(client).startswith(NEW_BYTES)
    for client in (client_with("send"), client_with("write", "b")):
        with pytest.raises(Forbidden):
            stored(Inbox(client))
        assert poll(client) == FORBIDDEN
    with pytest.raises(Forbidden):
        stored(Inbox(client_with("monitor")))


@pytest.mark.parametrize(("level", "gets_bytes"), [("read", True), ("send", False)])
def test_a_long_poll_gives_a_sender_nothing_of_a_message_that_another_sends_meanwhile(
    local, store, configure, monkeypatch, level, gets_bytes
):
    def wait(waker, pause):
        send(local, "m")
        emit_two_chunks(store)
        real(waker, pause)

    def poll(subscription, wait_ms):
        reply = caller.private("waiting/poll/", subscriptions=[vars(subscription)], wait_ms=wait_ms)
        return result_of(reply)["states"][0]

    caller, real = Caller(AccessGrantFactory(level=level).user), Waker.wait
    configure(MAX_LONG_POLLS=1)
    monkeypatch.setattr(Waker, "wait", wait)
    asked = Subscription.to_stream("a", "m", 1, 7)
    state = poll(replace(asked, seen=poll(asked, 0)), 25_000 if gets_bytes else 1000)
    assert (stored(local), state.startswith(NEW_BYTES)) == ([b"one", b"two"], gets_bytes)


def test_a_worker_may_append_only_where_it_may_write(client_with, local, store):
    for identity in "ab":
        send(local, "m", identity=identity)
    claim(store, limit=2)
    asked = AppendToStreams([Append(identity, "m", 1, piece(b"x")) for identity in "ab"])
    for level in ("read", "send"):
        with pytest.raises(Forbidden):
            backend_of(client_with(level)).run(asked)
    assert backend_of(client_with("write", "b")).run(asked) == ["refused", "stored"]
    assert [each.identity for each in stream_parts()] == ["b"]
