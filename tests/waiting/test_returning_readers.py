"""A stream's reader is woken for every few chunks, and comes back at once."""

import time
from functools import partial

import pytest

from continuity.inbox import Inbox
from continuity.protocol.calls import backend_of
from continuity.store.waiting import readers
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background
from tests.support.inbox import claim, send
from tests.support.streams import append_piece, follow, next_of, piece

pytestmark = [pytest.mark.by_database, pytest.mark.by_driver]


@pytest.fixture
def polled(monkeypatch):
    """The offsets from which polls have read."""

    def read(transaction, subscriptions):
        readings = real(transaction, subscriptions)
        offsets.extend(int(each.key.rpartition("/")[2]) for each in subscriptions)
        return readings

    offsets, real = [], readers.read
    monkeypatch.setattr(readers, "read", read)
    return offsets


@pytest.fixture
def reader(store, without_polls, polled):
    """It has had two chunks, the second from a poll, and is not waiting."""
    send(inbox := Inbox(store), "m")
    claim(store)
    append_piece(store, piece(b"one"))
    chunks = follow(inbox)
    next_of(chunks)
    with in_background(partial(next_of, chunks)) as second:
        # A new topic is polled twice.
        eventually(lambda: polled == [7, 7])
        append_piece(store, piece(b"two", offset=7))
        assert second.result(LONGEST_WAIT / 4) == [b"two"]
    return chunks


def test_a_reader_who_comes_back_is_polled_for_only_once_there_is_more(store, reader, polled):
    with in_background(partial(next_of, reader)) as third:
        eventually(backend_of(store).waker.waiting)
        time.sleep(0.2)
        assert 14 not in polled
        append_piece(store, piece(b"three", offset=14))
        assert third.result(LONGEST_WAIT / 4) == [b"three"]


def test_a_chunk_that_is_stored_while_its_reader_is_away_is_not_missed(store, reader):
    append_piece(store, piece(b"three", offset=14))
    time.sleep(0.2)
    with in_background(partial(next_of, reader)) as third:
        assert third.result(LONGEST_WAIT / 4) == [b"three"]
