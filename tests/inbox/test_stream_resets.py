"""Streams across attempts: resets, messages that were taken, and superseded workers."""

import os
import signal
import threading
from dataclasses import replace

import pytest

from continuity import testing
from continuity.errors import StaleFencingToken
from continuity.inbox import Inbox
from continuity.protocol.calls import backend_of
from continuity.protocol.turns import Done, Errored, HandedBack, Postponed
from continuity.store import ContinuityStore
from tests.support.calls import expire
from tests.support.concurrency import LONGEST_WAIT, eventually, other_process
from tests.support.databases import fence_locked
from tests.support.inbox import claim, ended, ending, send, working
from tests.support.streams import (
    append_piece,
    follow,
    next_of,
    piece,
    running,
    seen,
    stored,
    stream_parts,
)

pytestmark = pytest.mark.by_database

DONE = Done(None, (), None)


def next_token(store, **options):
    testing.make_due("a")
    [turn] = claim(store, "another worker", **options).turns
    return turn.grant.fencing_token


def refusals(store):
    return [each.fencing_token for each in store.list_events() if each.kind == "write_refused"]


@pytest.fixture
def begun(local, store):
    """An attempt at "m" with the token 1, which has emitted one chunk."""
    send(local, "m")
    claim(store)
    assert append_piece(store, piece(b"old")) == "stored"


@pytest.mark.parametrize("outcome", [Errored("boom"), Postponed(0, False), HandedBack()], ids=repr)
def test_only_a_reader_who_has_some_of_an_earlier_attempt_gets_a_reset(
    inbox, store, begun, outcome
):
    old = next(reader := follow(inbox))
    backend_of(store).run(ending(outcome))
    assert stored(inbox) == stored(inbox, after=old.cursor) == []
    token = next_token(store)
    assert (stored(inbox), (reset := next(reader)).kind, reset.data) == ([], "reset", None)
    append_piece(store, piece(b"new", b"and longer"), token)
    backend_of(store).run(ending(DONE, token=token))
    new = [b"new", b"and longer", "done"]
    assert seen(reader) == stored(inbox) == stored(inbox, after=reset.cursor) == new
    assert stored(inbox, after=old.cursor) == ["reset", *new]


def test_a_retry_that_emits_nothing_leaves_an_empty_stream(local, store, begun):
    cursor = next(follow(local)).cursor
    expire()
    backend_of(store).run(ending(DONE, token=next_token(store)))
    assert (stored(local), stored(local, after=cursor)) == (["done"], ["reset", "done"])


def test_a_failed_message_keeps_its_stream_until_it_is_retried(local, store, begun):
    backend_of(store).run(ending(Errored("boom"), attempts=1))
    assert stored(local) == [b"old", "failed"]
    local.retry("a", "m")
    assert stored(local) == []
    local.handler("a")(lambda turn: turn.emit("new"))
    local.drain()
    assert stored(local) == [b"new", "done"]


def emit_and_hang(pipe):
    inbox = Inbox(ContinuityStore())
    inbox.handler("a", ttl=3600)(lambda turn: turn.emit("dead") or pipe.recv())
    inbox.run()


@pytest.mark.slow
def test_a_reader_gets_a_reset_when_another_worker_takes_over_from_a_killed_one(inbox):
    inbox.handler("a")(lambda turn: turn.emit("alive"))
    send(inbox, "m")
    with other_process(emit_and_hang) as (pid, _):
        assert next_of(reader := follow(inbox)) == [b"dead"]
        os.kill(pid, signal.SIGKILL)
    expire()
    with working(inbox):
        assert seen(reader) == ["reset", b"alive", "done"]
    assert stored(inbox) == [b"alive", "done"]


def test_a_taken_message_has_the_whole_stream_of_the_turn_that_took_it(inbox):
    @inbox.handler("a")
    def handle(turn):
        turn.emit("before")
        turn.emit(turn.take_more()[0].data)
        assert has_read.wait(LONGEST_WAIT)

    has_read = threading.Event()
    send(inbox, "m", "taken")
    with working(inbox):
        first = next_of(reader := follow(inbox, "taken"), 2)
        has_read.set()
        assert first + seen(reader) == [b"before", b"taken", "done"]
    assert stored(inbox, "taken") == stored(inbox) == [b"before", b"taken", "done"]


def test_a_taken_message_that_is_put_back_gets_a_reset_and_then_its_own_stream(inbox):
    @inbox.handler("a")
    def handle(turn):
        turn.emit(f"{turn.message.message_id} {turn.message.attempts}")
        if (turn.message.message_id, turn.message.attempts) == ("m", 1):
            turn.take_more()
            assert has_read.wait(LONGEST_WAIT)
            raise ValueError("boom")
        # A pause keeps the message that is put back from running at once.
        inbox.pause("a")

    has_read = threading.Event()
    send(inbox, "m", "taken")
    with running(inbox, "drain"):
        assert next_of(reader := follow(inbox, "taken")) == [b"m 1"]
        has_read.set()
    testing.make_due("a")
    inbox.drain()
    assert (next_of(reader), stored(inbox, "taken")) == (["reset"], [])
    inbox.resume("a")
    inbox.drain()
    assert (seen(reader), stored(inbox)) == ([b"taken 1", "done"], [b"m 2", "done"])


@pytest.mark.parametrize("runner", ["run", "drain"])
def test_a_superseded_workers_chunks_are_refused_and_then_its_emit_raises(inbox, store, runner):
    @inbox.handler("a", ttl=3600)
    def handle(turn):
        turn.emit("in time")
        assert is_superseded.wait(LONGEST_WAIT)
        turn.emit("too late")
        assert turn.lost.wait(LONGEST_WAIT)
        with pytest.raises(StaleFencingToken, match="can emit nothing more"):
            turn.emit("more")
        has_raised.set()

    is_superseded, has_raised = threading.Event(), threading.Event()
    send(inbox, "m")
    with running(inbox, runner):
        assert next_of(follow(inbox)) == [b"in time"]
        inbox.pause("a")
        store.revoke_lease("a", fencing_token=1)
        is_superseded.set()
        assert has_raised.wait(LONGEST_WAIT)
    assert (stored(inbox), stream_parts().count(), refusals(store)) == ([b"in time"], 1, [1])


@pytest.mark.parametrize("attempts", [1, 2], ids=["failed for good", "taken over"])
def test_appends_of_a_lost_attempt_store_nothing_and_record_one_event(
    backend, store, begun, attempts
):
    expire()
    claim(store, "another worker", attempts=attempts)
    late = piece(b"late", offset=7)
    assert [append_piece(backend, late) for _ in range(2)] == ["refused"] * 2
    backend_of(backend).run(replace(ending(Errored("boom")), last_piece=late))
    with pytest.raises(StaleFencingToken):
        backend_of(backend).run(replace(ending(DONE), last_piece=late))
    assert (stream_parts().count(), refusals(store)) == (1, [1])


def test_an_append_alone_records_the_refusal_of_a_lost_attempt(store, begun):
    expire()
    token = next_token(store)
    append_piece(store, piece(b"late", offset=7))
    expire()
    claim(store, "a third worker", attempts=2)
    append_piece(store, piece(b"late"), token)
    assert sorted(refusals(store)) == [1, token]


@pytest.mark.parametrize("outcome", [DONE, Errored("boom"), Postponed(0, False)], ids=type)
def test_an_append_that_its_turns_own_end_has_overtaken_records_no_event(store, begun, outcome):
    late = piece(b"late", offset=7)
    backend_of(store).run(replace(ending(outcome), last_piece=late))
    assert append_piece(store, late) == "refused"
    if outcome is not DONE:
        next_token(store)
        assert append_piece(store, late) == "refused"
    assert (stream_parts().count(), refusals(store)) == (2, [])


@pytest.mark.only_on("postgresql", "mysql")
def test_a_locked_fence_delays_only_its_own_turns_chunks(local):
    @local.handler("")
    def handle(turn):
        has_begun.release()
        assert may_emit.wait(LONGEST_WAIT)
        turn.emit(turn.identity)
        assert has_read.wait(LONGEST_WAIT)

    has_begun, may_emit, has_read = threading.Semaphore(0), threading.Event(), threading.Event()
    send(local, "m")
    send(local, "m", identity="b")
    with working(local):
        assert all(has_begun.acquire(timeout=LONGEST_WAIT) for _ in "ab")
        with fence_locked("a"):
            may_emit.set()
            assert (next_of(follow(local, identity="b")), stored(local)) == ([b"b"], [])
        eventually(lambda: stored(local) == [b"a"])
        has_read.set()
        assert ended(local, "m").attempts == 1
