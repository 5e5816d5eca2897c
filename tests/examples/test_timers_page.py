"""Runs the idle timer and the weekly digest in docs/recipes.md."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest.mock import Mock
from zoneinfo import ZoneInfo

import pytest

from continuity import testing
from continuity.inbox import Fail, Inbox
from continuity.store import ContinuityStore
from tests.contrib.pages import examples_in

[IDLE_TIMER] = examples_in("recipes.md", "Follow up when a chat goes quiet")
[DIGEST] = examples_in("recipes.md", "Send a weekly digest")
# Longer than any week, also one with a clock change.
OVER_A_WEEK = timedelta(days=7, hours=2)

pytestmark = pytest.mark.django_db


@pytest.fixture
def page():
    names = {name: Mock(return_value="ok") for name in ("answer", "ask_if_solved", "email_digest")}
    names.update(inbox=Inbox(ContinuityStore()), news=(news := ["first"]))
    names["news_since"] = lambda key, customer_id, cursor: (news[cursor:], len(news))
    exec(IDLE_TIMER + DIGEST, names)
    return SimpleNamespace(**names)


@pytest.fixture
def customer():
    return SimpleNamespace(pk=7, wants_digest=True, time_zone="Europe/Berlin")


def after(page, duration):
    testing.advance(duration)
    return page.inbox.drain()


def emailed(page):
    return [each.args[1:] for each in page.email_digest.call_args_list]


def test_the_idle_timer_fires_once_for_a_silence(page):
    for text in ("Hello", "My parcel is late"):
        page.inbox.send("chat:7", text)
        assert page.inbox.drain() == 1
        assert after(page, timedelta(minutes=20)) == 0
    assert after(page, timedelta(minutes=10)) == 1
    assert (after(page, OVER_A_WEEK), page.ask_if_solved.call_count) == (0, 1)


def test_a_message_in_time_replaces_an_idle_timer_that_has_since_fallen_due(page):
    page.inbox.send("chat:7", "Hello")
    page.inbox.drain()
    page.inbox.send("chat:7", "Still here")
    assert (after(page, timedelta(hours=1)), page.ask_if_solved.call_count) == (1, 0)
    assert (after(page, timedelta(hours=1)), page.ask_if_solved.call_count) == (1, 1)


def test_a_failed_turn_leaves_the_idle_timer_as_it_was(page):
    page.answer.side_effect = ["ok", Fail("refused")]
    for text in ("Hello", "Again"):
        page.inbox.send("chat:7", text)
        page.inbox.drain()
        testing.advance(timedelta(minutes=20))
    assert (page.inbox.drain(), page.ask_if_solved.call_count) == (1, 1)


def test_three_missed_digests_are_one_email(page, customer):
    page.update_digest(customer)
    assert after(page, timedelta(weeks=3)) == 1
    assert emailed(page) == [("7", ["first"])]


def test_the_digest_is_due_on_monday_at_nine_where_the_customer_now_lives(page, customer):
    for customer.time_zone in ("Europe/Berlin", "Asia/Kolkata", "America/Los_Angeles"):
        page.update_digest(customer)
        [schedule] = page.inbox.list_schedules()
        assert f"{schedule.next_at.astimezone(ZoneInfo(customer.time_zone)):%u %R}" == "1 09:00"
    assert after(page, schedule.next_at - datetime.now(UTC) + timedelta(minutes=1)) == 1


def test_a_retried_digest_has_the_same_news_and_key(page, customer):
    page.email_digest.side_effect = [TimeoutError, "ok"]
    page.update_digest(customer)
    after(page, OVER_A_WEEK)
    page.news.append("second")
    testing.make_due("digest:7")
    page.inbox.drain()
    first, second = page.email_digest.call_args_list
    assert first == second


def test_the_digest_after_a_failed_one_has_its_news_and_later_ones_do_not(page, customer):
    page.email_digest.side_effect = [Fail("bounced"), "ok", "ok"]
    page.update_digest(customer)
    for more in (["second"], [], ["third"], []):
        assert after(page, OVER_A_WEEK) == 1
        page.news += more
    assert [news for _, news in emailed(page)] == [["first"], ["first", "second"], ["third"]]


def test_unsubscribing_also_drops_a_digest_that_is_waiting(page, customer):
    page.update_digest(customer)
    page.inbox.pause("digest:")
    after(page, OVER_A_WEEK)
    customer.wants_digest = False
    page.update_digest(customer)
    page.inbox.resume("digest:")
    assert after(page, OVER_A_WEEK) == 0
    assert [each.state for each in page.inbox.list_messages()] == ["cancelled"]
