"""Runs the two releases of the cart in docs/recipes.md on one store."""

import json
from datetime import timedelta

import pytest

from continuity import testing
from continuity.inbox import Inbox
from continuity.store import ContinuityStore
from tests.contrib.pages import examples_in
from tests.support.inbox import state_of

READ, OLD_RELEASE, NEW_RELEASE = examples_in("recipes.md", "Change the shape of an agent's state")
OLD_ORDER, NEW_ORDER = '{"add": "tea"}', '{"version": 2, "item": "tea", "count": 3}'

pytestmark = pytest.mark.django_db


def release(code):
    exec(READ + code, {"inbox": (inbox := Inbox(ContinuityStore()))})
    return inbox


@pytest.fixture
def old():
    return release(OLD_RELEASE)


@pytest.fixture
def new():
    return release(NEW_RELEASE)


def cart():
    return json.loads(state_of(ContinuityStore(), "cart:7"))


def test_an_old_timer_reaches_an_old_cart(new):
    with ContinuityStore().hold("cart:7") as agent:
        agent.save(b'{"items": ["tea"]}')
    new.send("cart:7", OLD_ORDER, delay=timedelta(days=30))
    testing.advance(timedelta(days=30))
    new.drain()
    assert cart() == {"version": 2, "counts": {"tea": 2}}


def test_an_old_worker_leaves_an_upgraded_state_alone_and_spends_no_attempt(old, new):
    for inbox in (old, new):
        old.send("cart:7", OLD_ORDER)
        inbox.drain()
    sent = old.send("cart:7", OLD_ORDER)
    for _ in range(13):
        assert old.drain() == 1
        testing.advance(10)
    assert cart() == {"version": 2, "counts": {"tea": 2}}
    new.drain()
    assert (cart()["counts"], new.get("cart:7", sent.message_id).attempts) == ({"tea": 3}, 1)


def test_a_new_message_and_those_behind_it_wait_for_a_new_worker(old, new):
    for order in (OLD_ORDER, NEW_ORDER, OLD_ORDER):
        new.send("cart:7", order)
    old.drain()
    assert cart() == {"version": 1, "items": ["tea"]}
    testing.advance(10)
    assert (new.drain(), cart()["counts"]) == (2, {"tea": 5})


def test_an_old_schedule_sends_old_data_until_it_is_set_again(old, new):
    old.schedule("cart:7", "refill", OLD_ORDER, cron="@yearly")
    testing.advance(timedelta(days=366))
    assert (new.drain(), cart()["counts"]) == (1, {"tea": 1})
    [before] = new.list_schedules()
    assert new.schedule("cart:7", "refill", NEW_ORDER, cron="@yearly").next_at == before.next_at
    testing.advance(timedelta(days=366))
    assert (new.drain(), cart()["counts"]) == (1, {"tea": 4})
