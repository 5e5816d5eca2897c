"""emit(): what a turn's readers get, and what it costs."""

import asyncio
import threading
from functools import partial

import pytest
from django.contrib.auth.models import Group
from django.db import transaction

from continuity import testing
from continuity.errors import InvalidRequest, TooLarge
from continuity.inbox import Fail, Inbox, RetryLater, stream_writer
from continuity.models import Stream
from continuity.protocol.streams import MAX_PIECE_BYTES
from continuity.store import ContinuityStore
from tests.support.concurrency import LONGEST_WAIT, background_threads, eventually, in_threads
from tests.support.databases import database_url, queries_of
from tests.support.inbox import append, ended, send, state_of, working
from tests.support.servers import app_server
from tests.support.stored import noise
from tests.support.streams import follow, running, seen, stored, stream_parts, through_aio

pytestmark = pytest.mark.by_database

MIB = 1024**2


@pytest.fixture
def idle_writer(monkeypatch):
    """Leaves all chunks to their turn's end."""
    monkeypatch.setattr(stream_writer.StreamWriter, "add", lambda *_: None)


def writers():
    return [each for each in background_threads() if each.name == "continuity-streams"]


@pytest.mark.parametrize("runner", ["run", "drain"])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_reader_gets_each_chunk_whole_while_the_turn_still_runs(inbox, runner, is_async):
    large, has_read = noise(5 * MAX_PIECE_BYTES), threading.Semaphore(0)
    given = ["één", b"", bytes(range(256)), large, bytearray(b"\0\0\0\0"), memoryview(b"view"), ""]

    def handle(turn):
        for chunk in given:
            turn.emit(chunk)
            assert has_read.acquire(timeout=LONGEST_WAIT)

    async def ahandle(turn):
        for chunk in given:
            turn.emit(chunk)
            assert await asyncio.to_thread(has_read.acquire, timeout=LONGEST_WAIT)

    inbox.handler("a", attempts=1)(ahandle if is_async else handle)
    send(inbox, "m")
    chunks, read = [], partial(through_aio, inbox) if is_async else inbox.stream
    with running(inbox, runner):
        for chunk in read("a", "m", timeout=LONGEST_WAIT):
            chunks.append(chunk)
            has_read.release()
    assert seen(chunks) == ["één".encode(), *given[1:-1], b"", "done"]
    assert [(type(each.data), each.state) for each in chunks[:-1]] == [(bytes, None)] * len(given)
    assert (chunks[-1].kind, chunks[-1].data) == ("end", None)


def test_the_chunks_of_many_threads_and_tasks_are_whole_and_each_ones_are_in_order(inbox):
    def chunks_of(source):
        return [bytes([source]) + noise(number * 7, source) for number in range(100)]

    @inbox.handler("a")
    async def handle(turn):
        async def in_task(source):
            for chunk in chunks_of(source):
                turn.emit(chunk)
                await asyncio.sleep(0.001)

        def in_thread(source):
            for chunk in chunks_of(source):
                turn.emit(chunk)
                turn.lost.wait(0.001)

        threads = asyncio.to_thread(in_threads, 6, in_thread)
        await asyncio.gather(threads, *map(in_task, range(6, 12)))

    send(inbox, "m")
    with working(inbox):
        *live, end = seen(follow(inbox))
    assert (len(live), end, stored(inbox)) == (1200, "done", [*live, "done"])
    for source in range(12):
        assert [each for each in live if each[0] == source] == chunks_of(source)


def test_a_chunk_is_copied_when_it_is_emitted(local):
    @local.handler("a")
    def handle(turn):
        turn.emit(buffer := bytearray(b"before"))
        buffer[:] = b"after"

    send(local, "m")
    local.drain()
    assert stored(local) == [b"before", "done"]


def test_emit_refuses_what_is_neither_bytes_nor_text_and_anything_after_the_commit(local):
    @local.handler("a", attempts=1)
    def handle(turn):
        for given in (None, 7, ["a"], "\ud800"):
            with pytest.raises(InvalidRequest, match="data must be"):
                turn.emit(given)
        turn.emit("kept")
        turn.commit()
        with pytest.raises(InvalidRequest, match="takes no more changes"):
            turn.emit("late")
        finished.append(True)

    finished = []
    send(local, "m")
    local.drain()
    assert (stored(local), finished) == ([b"kept", "done"], [True])


def test_the_save_and_the_rows_can_be_read_as_soon_as_the_stream_ends_as_done(local, store):
    @local.handler("a")
    def handle(turn):
        turn.emit("before the block")
        append(turn)
        with store.fenced("a", fencing_token=turn.fencing_token):
            Group.objects.create(name=turn.message.message_id)
            turn.emit("in the block")
            turn.commit()
            turn.lost.wait(0.1)

    with working(local):
        for count, name in enumerate("123", 1):
            send(local, name)
            assert seen(follow(local, name)) == [b"before the block", b"in the block", "done"]
            assert (state_of(store), Group.objects.count()) == (b"123"[:count], count)


def test_a_commit_that_is_rolled_back_does_not_end_the_stream(local, store):
    @local.handler("a")
    def handle(turn):
        turn.emit(f"attempt {turn.message.attempts}")
        with store.fenced("a", fencing_token=turn.fencing_token):
            turn.commit()
            transaction.set_rollback(turn.message.attempts == 1)

    send(local, "m")
    local.drain()
    assert (stored(local), local.get("a", "m").state) == ([], "waiting")
    testing.make_due("a")
    local.drain()
    assert stored(local) == [b"attempt 2", "done"]


@pytest.mark.parametrize("runner", ["run", "drain"])
def test_the_end_of_a_turn_stores_what_the_writer_has_not(inbox, idle_writer, runner):
    @inbox.handler("a")
    def handle(turn):
        turn.emit(turn.message.data)
        if turn.message.data == b"bad":
            raise Fail("no")

    send(inbox, "bad", "good")
    with running(inbox, runner):
        ended(inbox, "good")
    assert (stored(inbox, "bad"), stored(inbox, "good")) == ([b"bad", "failed"], [b"good", "done"])


@pytest.mark.slow
def test_a_commit_stores_the_largest_default_stream_at_once(inbox, idle_writer):
    @inbox.handler("a", attempts=1)
    def handle(turn):
        turn.emit(chunk)
        with pytest.raises(TooLarge):
            turn.emit("")

    # MySQL's drivers escape these bytes, which doubles their size.
    chunk = b"\0'\\\n" * 4 * MIB
    send(inbox, "m")
    with working(inbox):
        assert ended(inbox, "m").error is None
    assert stored(inbox) == [chunk, "done"]


def emit_beyond_ten_bytes(inbox):
    """Returns the stream, and the limit that each refusal has named."""

    @inbox.handler("a")
    def handle(turn):
        for chunk in ("x" * 11, "1234567", "four", "é", "", "", "x"):
            try:
                turn.emit(chunk)
            except TooLarge as error:
                limits.append(error.limit)
        if len(limits) == 4:
            raise RetryLater(0)

    limits = []
    send(inbox, "m")
    inbox.drain()
    return stored(inbox), limits


def test_each_attempt_may_emit_max_stream_bytes_and_an_empty_chunk_counts_as_one(local, configure):
    configure(MAX_STREAM_BYTES=10)
    assert emit_beyond_ten_bytes(local) == ([b"1234567", "é".encode(), b"", "done"], [10] * 8)


@pytest.mark.slow
def test_a_worker_over_http_obeys_the_servers_max_stream_bytes(connect):
    with (
        app_server("gunicorn", database_url(), MAX_STREAM_BYTES=10) as port,
        connect(port) as client,
    ):
        stream, limits = emit_beyond_ten_bytes(Inbox(client))
    assert (stream, limits) == ([b"1234567", "é".encode(), b"", "done"], [10] * 8)


def test_a_turn_that_emits_nothing_starts_no_writer_and_touches_no_stream(local):
    @local.handler("a")
    def handle(turn):
        turn.step("think", lambda key: None)
        threads.extend(writers())
        return append(turn)

    threads = []
    eventually(lambda: not writers())
    send(local, "m")
    statements = queries_of(local.drain)
    assert [each for each in statements if "continuity_inboxmessage" in each]
    # The sweep looks for expired streams, as often as for expired messages.
    assert not [each for each in statements if "stream" in each and "since" not in each]
    assert (threads, Stream.objects.count(), stream_parts().count()) == ([], 0, 0)
    assert stored(local) == ["done"]


@pytest.mark.parametrize("runner", ["run", "drain"])
def test_the_writers_thread_ends_with_its_worker(local, runner):
    local.handler("a")(lambda turn: turn.emit("x") or threads.extend(writers()))
    threads = []
    send(local, "m")
    with running(local, runner):
        ended(local, "m")
    assert threads
    eventually(lambda: not writers())


@pytest.mark.django_db
@pytest.mark.parametrize("is_async", [False, True])
def test_a_stream_can_be_read_after_drain_inside_a_test_cases_transaction(is_async):
    def handle(turn):
        turn.emit(f"attempt {turn.message.attempts}")
        turn.lost.wait(0.1)
        assert turn.message.attempts == 2

    async def ahandle(turn):
        handle(turn)

    inbox = Inbox(ContinuityStore())
    inbox.handler("a")(ahandle if is_async else handle)
    send(inbox, "m")
    inbox.drain()
    assert seen(inbox.stream("a", "m", timeout=0.1)) == []
    testing.make_due("a")
    inbox.drain()
    assert seen(follow(inbox)) == [b"attempt 2", "done"]
