"""A worker over HTTP hears of its stops without a second long poll."""

import threading
import time
from functools import partial
from queue import SimpleQueue

import pytest

from continuity.client import poller
from continuity.waking.subscriptions import PollResult, Subscription
from continuity.waking.waker import Pause, Waker
from tests.support.concurrency import LONGEST_WAIT

WORK, STOPS = Subscription.to_work("a"), Subscription.to_stops("worker", "")


@pytest.fixture
def waiting():
    """A function that begins to wait, and a function that returns the next poll's subscriptions."""

    def send(poll):
        polls.put(set(poll.subscriptions))
        is_over.wait(LONGEST_WAIT)
        return PollResult(["changed"] * len(poll.subscriptions), waited=True)

    polls, is_over = SimpleQueue(), threading.Event()
    waker = Waker(partial(poller.HttpPoller, send))
    yield lambda each: waker.begin(Pause(LONGEST_WAIT, [each])), partial(polls.get, timeout=30)
    is_over.set()


def test_the_stops_wait_for_the_next_long_poll(waiting, monkeypatch):
    monkeypatch.setattr(poller, "STOPS_WAIT", LONGEST_WAIT)
    begin, next_poll = waiting
    begin(STOPS)
    time.sleep(0.1)
    begin(WORK)
    assert next_poll() == {WORK, STOPS}


def test_the_stops_get_a_long_poll_if_no_other_comes_and_also_join_a_later_one(waiting):
    begin, next_poll = waiting
    begin(STOPS)
    assert next_poll() == {STOPS}
    begin(WORK)
    assert next_poll() == {WORK, STOPS}
