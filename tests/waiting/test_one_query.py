"""One query reads all of a process's subscriptions."""

import pytest

from continuity.db.transactions import Database
from continuity.inbox import Inbox
from continuity.protocol.stops import ID_LENGTH
from continuity.store.leases.queue_reader import FIRST, NOT_QUEUED
from continuity.store.messages import ready
from continuity.store.messages.end_reader import ENDED_OR_GONE
from continuity.store.messages.streams.stream_reader import CHANGED
from continuity.store.messages.work_reader import CLAIMABLE
from continuity.store.waiting import readers, selects
from continuity.waking.subscriptions import NOTHING, Subscription
from tests.support.calls import acquire, bind, fill, save
from tests.support.databases import queries_of
from tests.support.inbox import send
from tests.support.waiting import leave_dead_waiters

pytestmark = [pytest.mark.by_database, pytest.mark.by_driver]


def read(subscriptions):
    """Returns the number of queries, and the states."""
    readings = {}
    queries = queries_of(
        lambda: readings.update(Database("default").poll(lambda t: readers.read(t, subscriptions)))
    )
    return sum("SELECT" in sql for sql in queries), [readings[each].state for each in subscriptions]


def to_prefixes(count):
    return [Subscription.to_work(f"p{number}:") for number in range(count)]


@pytest.mark.parametrize("count", [1, 200, 1200])
def test_one_query_serves_any_number_of_prefixes(store, count):
    send(Inbox(store), "m", identity=f"p{count - 1}:x")
    assert read(to_prefixes(count)) == (1, [NOTHING] * (count - 1) + [CLAIMABLE])


def test_one_query_serves_every_kind_together(store):
    bind(store, identity="saved")
    version = Subscription.to_version("saved", save(store, identity="saved")).seen
    send(Inbox(store), "pending", identity="p7:x")
    leases = acquire(store, "free"), acquire(store, "held", ttl=3600)
    for identity in ("free", "held"):
        leave_dead_waiters(store, "waiter", identity=identity)
    store.release_leases(leases[:1])
    expected = dict.fromkeys(to_prefixes(200), NOTHING) | {
        Subscription.to_work("p7:"): CLAIMABLE,
        Subscription.to_version("saved", None): version,
        Subscription.to_version("unsaved", None): NOTHING,
        Subscription.to_message_end("p7:x", "pending"): NOTHING,
        Subscription.to_message_end("p7:x", "gone"): ENDED_OR_GONE,
        Subscription.to_queue("free", "waiter"): FIRST,
        Subscription.to_queue("held", "waiter"): NOTHING,
        Subscription.to_queue("held", "stranger"): NOT_QUEUED,
        Subscription.to_stream("p7:x", "pending", 0, 0): NOTHING,
        Subscription.to_stream("p7:x", "gone", 0, 0): CHANGED.state,
        Subscription.to_stops("0" * ID_LENGTH, NOTHING): NOTHING,
    }
    assert {each.kind for each in expected} == set(readers.READERS)
    assert read(list(expected)) == (1, list(expected.values()))


def test_one_query_serves_hundreds_of_each_kind(store):
    keys = fill(900)
    subscriptions = [
        *(Subscription.to_queue(key, "me") for key in keys[:600]),
        *(Subscription.to_message_end(key, "m") for key in keys),
        *(Subscription.to_version(key, None) for key in keys[300:]),
    ]
    queries, states = read(subscriptions)
    assert (queries, states[:1500]) == (1, [NOT_QUEUED] * 600 + [ENDED_OR_GONE] * 900)


def test_prefixes_with_a_full_page_of_busy_identities_share_the_next_query(store, monkeypatch):
    monkeypatch.setattr(ready, "SMALLEST_PAGE", 2)
    inbox = Inbox(store)
    for number in range(10):
        acquire(store, f"p{number}:busy", ttl=3600)
        send(inbox, "1", "2", "3", identity=f"p{number}:busy")
    send(inbox, "m", identity="p0:free")
    assert read(to_prefixes(10)) == (2, [CLAIMABLE] + [NOTHING] * 9)


def test_a_query_with_too_many_parameters_is_divided(store, monkeypatch):
    monkeypatch.setattr(selects, "MOST_PARAMETERS", 999)
    subscriptions = [Subscription.to_message_end("a", str(number)) for number in range(1200)]
    assert read(subscriptions) == (3, [ENDED_OR_GONE] * 1200)
