"""stream(): cursors, timeouts, and what a reader costs."""

import asyncio
import threading
import time
import tracemalloc
from datetime import timedelta
from functools import partial

import pytest
from django.db import transaction

from continuity.db.transactions import Database
from continuity.errors import InvalidRequest, NotFound
from continuity.protocol.calls import backend_of
from continuity.protocol.streams import MAX_PIECE_BYTES, ReadStream
from continuity.protocol.turns import Done, Piece
from continuity.store.backend import StoreBackend
from continuity.store.waiting import readers
from continuity.waking.subscriptions import NEW_BYTES, STREAM, Subscription
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background
from tests.support.databases import other_connections, queries_of
from tests.support.inbox import claim, ending, send
from tests.support.stored import noise
from tests.support.streams import (
    append_piece,
    follow,
    next_of,
    piece,
    seen,
    stored,
    through_aio,
)
from tests.support.waiting import subscribed_kinds

pytestmark = pytest.mark.by_database


@pytest.fixture(params=["sync", "async"])
def stream(request, inbox):
    return inbox.stream if request.param == "sync" else partial(through_aio, inbox)


def finish(inbox, *chunks, identity="a", message_id="m"):
    inbox.handler(identity)(lambda turn: [*map(turn.emit, chunks), None][-1])
    send(inbox, message_id, identity=identity)
    inbox.drain()


def test_a_reader_resumes_behind_every_cursor(local, stream):
    given = [b"one", b"", b"", noise(3 * MAX_PIECE_BYTES), b"one", b"last"]
    finish(local, *given)
    chunks = list(stream("a", "m"))
    assert seen(chunks) == [*given, "done"]
    for number, chunk in enumerate(chunks, 1):
        assert list(stream("a", "m", after=chunk.cursor)) == chunks[number:]


def test_a_cursor_that_was_changed_or_is_of_another_identity_is_refused_at_the_call(local):
    finish(local, "one", "two")
    cursor = next(local.stream("a", "m")).cursor
    changed = cursor[:-1], cursor + "\n", "0" + cursor, cursor.replace("-7-", "-8-")
    for stream in (local.stream, local.aio.stream):
        for bad in (*changed, "", "x", "9" * 5000, 7, cursor.encode()):
            with pytest.raises(InvalidRequest, match="after must be the cursor of a chunk of 'a'"):
                stream("a", "m", after=bad)
        with pytest.raises(InvalidRequest, match="after"):
            stream("b", "m", after=cursor)


def test_a_cursor_of_the_identitys_earlier_message_gives_a_reset_and_the_whole_stream(local):
    finish(local, "one", "two")
    send(local, "next")
    local.drain()
    cursor = next(local.stream("a", "m")).cursor
    assert stored(local, "next", after=cursor) == ["reset", b"one", b"two", "done"]


@pytest.mark.parametrize(
    "bad", [{"identity": "a/b"}, {"message_id": ""}, {"timeout": -1}, {"timeout": "1"}]
)
def test_a_bad_argument_is_refused_at_the_call(local, bad):
    with pytest.raises(InvalidRequest, match=next(iter(bad))):
        local.stream(**{"identity": "a", "message_id": "m"} | bad)


def test_a_reader_may_start_before_the_turn(local, backend, stream):
    local.handler("a")(lambda turn: turn.emit("hello"))
    send(local, "m")
    with in_background(lambda: seen(stream("a", "m", timeout=LONGEST_WAIT))) as reader:
        eventually(lambda: STREAM in subscribed_kinds(backend))
        local.drain()
    assert reader.result() == [b"hello", "done"]


def test_a_reader_gets_the_end_of_a_message_that_is_cancelled_before_its_turn(inbox, backend):
    send(inbox, "m")
    with in_background(lambda: seen(follow(inbox))) as reader:
        eventually(lambda: STREAM in subscribed_kinds(backend))
        inbox.cancel("a", "m")
    assert reader.result() == ["cancelled"]


def test_a_timeout_ends_a_reader_quietly_after_all_that_is_stored(local, store, stream):
    send(local, "m")
    claim(store)
    given, offset = [noise(100_000, number) for number in range(6)], 0
    for chunk in given:
        append_piece(store, each := piece(chunk, offset=offset))
        offset = each.end
    assert seen(stream("a", "m", timeout=0)) == given
    began = time.monotonic()
    assert seen(stream("a", "m", timeout=timedelta(seconds=0.2))) == given
    assert time.monotonic() - began >= 0.2


def test_a_chunk_is_held_back_until_all_of_it_is_stored(inbox, store):
    send(inbox, "m")
    claim(store)
    whole, reader = piece(b"one", b"two", b"three").data, follow(inbox)
    # The first cut is within a length, and the second within a chunk.
    for start, end, chunk in ((0, 9, b"one"), (9, 20, b"two"), (20, 23, b"three")):
        append_piece(store, Piece(start, whole[start:end]))
        assert next_of(reader) == [chunk] == stored(inbox)[-1:]


def test_a_message_that_does_not_exist_or_is_erased_meanwhile_is_not_found(local, store, stream):
    with pytest.raises(NotFound, match="'a' has no message 'm'"):
        next(stream("a", "m"))
    send(local, "m")
    claim(store)
    append_piece(store, piece(b"one"))
    reader = stream("a", "m", timeout=LONGEST_WAIT)
    assert next_of(reader) == [b"one"]
    store.erase("a")
    with pytest.raises(NotFound):
        next(reader)


def test_a_reader_inside_a_transaction_is_refused(local):
    send(local, "m")
    with transaction.atomic(), pytest.raises(RuntimeError, match="non_atomic_requests"):
        stored(local)


def test_a_reader_that_stops_reading_holds_a_page_and_no_subscription(local, store):
    finish(local, *[b"x" * 40] * 100_000)
    tracemalloc.start()
    try:
        assert next_of(reader := follow(local)) == [b"x" * 40]
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < 1_000_000
    assert STREAM not in subscribed_kinds(store)
    assert sum(1 for _ in reader) == 100_000


@pytest.fixture
def running_turns(local, store):
    """Forty identities whose turns have emitted one chunk."""
    identities = [f"a{number}" for number in range(40)]
    for identity in identities:
        send(local, "m", identity=identity)
    assert len(claim(store, limit=40).turns) == 40
    for identity in identities:
        append_piece(store, piece(b"one"), identity=identity)
    return identities


def test_waiting_readers_have_no_thread_connection_or_call_of_their_own(
    local, store, running_turns, monkeypatch
):
    async def read(identity):
        async for chunk in local.aio.stream(identity, "m", timeout=LONGEST_WAIT):
            got.append(chunk.data or chunk.state)

    async def read_all():
        await asyncio.gather(*map(read, running_turns * 3))

    def run(self, operation):
        calls.append(type(operation))
        return real(self, operation)

    got, calls, real = [], [], StoreBackend.run
    monkeypatch.setattr(StoreBackend, "run", run)
    threads, connections = threading.active_count(), len(other_connections())
    with in_background(lambda: asyncio.run(read_all())):
        eventually(lambda: len(backend_of(store).waker.waiting()) == 120)
        added = threading.active_count() - threads, len(other_connections()) - connections
        for identity in running_turns:
            append_piece(store, piece(b"two", offset=7), identity=identity)
        eventually(lambda: len(got) == 240)
        reads = calls.count(ReadStream)
        for identity in running_turns:
            backend_of(store).run(ending(Done(None, (), None), identity))
    assert max(added) < 30
    assert (reads, got[:240].count(b"two"), got[240:]) == (120, 120, ["done"] * 120)


def test_a_poll_takes_as_many_queries_for_forty_streams_as_for_one(store, running_turns):
    def poll(identities, offset):
        asked = [Subscription.to_stream(each, "m", 1, offset) for each in identities]
        found = Database("default").poll(lambda transaction: readers.read(transaction, asked))
        assert {each.state.startswith(NEW_BYTES) for each in found.values()} == {offset == 7}

    for identity in running_turns:
        append_piece(store, piece(b"two", offset=7), identity=identity)
    for offset in (7, 14):
        one, forty = (queries_of(partial(poll, running_turns[:n], offset)) for n in (1, 40))
        assert len(one) == len(forty)
    assert sum("continuity_" in each for each in forty) == 1
