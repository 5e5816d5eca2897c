"""Streams through outages, lost replies and late copies of appends."""

import threading
from dataclasses import replace
from itertools import cycle, islice, takewhile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from continuity.errors import InvalidRequest, TooLarge
from continuity.inbox import Inbox
from continuity.protocol.calls import backend_of
from continuity.protocol.streams import MAX_PIECE_BYTES, Append, AppendToStreams
from continuity.protocol.turns import Done, Piece
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background
from tests.support.databases import kill_connections, other_connections
from tests.support.inbox import claim, ended, ending, send, working
from tests.support.proxy import answer, cut_reply, drop_reply, drop_request, forward
from tests.support.streams import append_piece, follow, next_of, piece, seen, stored, stream_parts

pytestmark = pytest.mark.by_database


@pytest.fixture
def remote(connect, proxy):
    """An inbox behind the proxy, whose client repeats no request."""
    return Inbox(connect(proxy.port, retries=0))


def until(event, fault):
    return takewhile(lambda _: not event.is_set(), cycle([fault]))


def test_a_reader_waits_out_an_outage_and_goes_on_where_it_was(remote, local, store, proxy):
    send(local, "m")
    claim(store)
    append_piece(store, piece(b"one"))
    reader = follow(remote)
    assert next_of(reader) == [b"one"]
    proxy.on("", until(is_back := threading.Event(), answer(503)))
    append_piece(store, piece(b"two", offset=7))
    backend_of(store).run(ending(Done(None, (), None)))
    with in_background(lambda: seen(reader)) as rest:
        eventually(lambda: proxy.count("/read/") > 4)
        is_back.set()
    assert rest.result() == [b"two", "done"]


def test_a_reader_ends_quietly_at_its_timeout_during_an_outage(remote, local, proxy):
    send(local, "m")
    proxy.on("", cycle([drop_request]))
    assert seen(remote.stream("a", "m", timeout=0.1)) == []
    assert proxy.count("/read/")


def test_a_worker_keeps_its_chunks_through_an_outage(remote, local, proxy):
    @remote.handler("a", ttl=3600)
    def handle(turn):
        turn.emit("one")
        eventually(lambda: proxy.count("append") > 3)
        turn.emit("two")
        is_back.set()
        assert has_read.wait(LONGEST_WAIT)

    has_read = threading.Event()
    proxy.on("append", until(is_back := threading.Event(), answer(503)))
    send(local, "m")
    with working(remote):
        assert next_of(reader := follow(local), 2) == [b"one", b"two"]
        has_read.set()
        assert seen(reader) == ["done"]


def test_lost_requests_and_replies_neither_lose_nor_repeat_a_chunk(remote, local, proxy):
    @remote.handler("a", ttl=3600, attempts=1)
    def handle(turn):
        while proxy.count("append") < 12:
            emitted.append(b"%d" % len(emitted))
            turn.emit(emitted[-1])
            assert not turn.lost.wait(0.005)

    emitted = []
    proxy.on("append", islice(cycle([drop_reply, cut_reply, drop_request, forward]), 12))
    proxy.on("/end/", [drop_reply])
    send(local, "m")
    with working(remote):
        live = seen(follow(local))
    assert live == stored(local) == [*emitted, "done"]
    count = stream_parts().count()
    for request in [each for each in proxy.requests if "append" in each.line]:
        assert b"refused" in proxy.ask_upstream(request)
    assert stream_parts().count() == count


@pytest.mark.only_on("postgresql", "mysql")
def test_a_stream_goes_on_after_the_database_has_closed_every_connection(local):
    @local.handler("a", ttl=3600)
    def handle(turn):
        for chunk in "123":
            turn.emit(chunk)
            assert may_go_on.acquire(timeout=LONGEST_WAIT)

    may_go_on = threading.Semaphore(0)
    send(local, "m")
    with working(local):
        reader = follow(local)
        for chunk in (b"1", b"2", b"3"):
            assert next_of(reader) == [chunk]
            kill_connections(other_connections())
            may_go_on.release()
        assert (seen(reader), ended(local, "m").attempts) == (["done"], 1)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(chunks=st.lists(st.binary(max_size=6), min_size=1, max_size=6), chance=st.randoms())
def test_pieces_that_overlap_or_come_late_make_one_stream(local, store, chunks, chance):
    """A worker sends all behind the last piece whose reply it has, and each request may be late."""
    send(local, "m")
    token = claim(store).turns[0].grant.fencing_token
    whole, known, size, sent = piece(*chunks).data, 0, 0, []
    while (size := size + chance.randint(1, 9)) < len(whole):
        sent.append(Piece(known, whole[known:size]))
        if chance.random() < 0.4:
            assert append_piece(store, sent[-1], token) == "stored"
            known = size
        append_piece(store, chance.choice(sent), token)
        so_far = stored(local)
        assert so_far == chunks[: len(so_far)]
    commit = ending(Done(None, (), None), token=token)
    backend_of(store).run(replace(commit, last_piece=Piece(known, whole[known:])))
    result = stored(local)
    store.erase("a")
    assert result == [*chunks, "done"]


def test_the_store_refuses_appends_beyond_its_limits(backend, local, store):
    send(local, "m")
    claim(store)
    for large in (Piece(0, bytes(MAX_PIECE_BYTES + 1)), Piece(2**40, b"x")):
        with pytest.raises(TooLarge):
            append_piece(backend, large)
    with pytest.raises(InvalidRequest, match="must not name a turn twice"):
        backend_of(backend).run(AppendToStreams([Append("a", "m", 1, piece(b"x"))] * 2))
    assert append_piece(backend, piece(b"x"), message_id="other") == "refused"
    assert not stream_parts()
