"""Runs the approval in docs/recipes.md, with its model in a real table."""

from datetime import timedelta
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from django.db import connection, transaction
from django.test.utils import isolate_apps

from continuity import testing
from continuity.inbox import Inbox, Turn
from continuity.store import ContinuityStore
from tests.contrib.pages import examples_in
from tests.support.concurrency import eventually
from tests.support.inbox import working

MODEL, VIEWS, HANDLER = examples_in("recipes.md", "Wait days for an approval")
THREE_DAYS = timedelta(days=3)

pytestmark = pytest.mark.django_db
with_commits = pytest.mark.django_db(transaction=True)


@pytest.fixture(scope="module")
def model(django_db_setup, django_db_blocker):
    # A model needs an installed app, but must not stay in the registry that other tests see.
    with isolate_apps("django.contrib.auth"):
        exec(MODEL, names := {"__name__": "django.contrib.auth.approval_page"})
    with django_db_blocker.unblock(), connection.schema_editor() as editor:
        editor.create_model(names["Refund"])
    yield names["Refund"]
    with django_db_blocker.unblock(), connection.schema_editor() as editor:
        editor.delete_model(names["Refund"])


@pytest.fixture
def page(model, db):
    names = {"Refund": model, "store": (store := ContinuityStore()), "inbox": Inbox(store)}
    names.update(email_manager=Mock(return_value=None), pay=Mock(return_value="receipt"))
    exec(VIEWS + HANDLER, names)
    yield SimpleNamespace(**names)
    model.objects.all().delete()


@pytest.fixture
def refund(page):
    refund = page.request_refund("order-7")
    assert page.inbox.drain() == 1
    return refund


def stored_state(refund):
    refund.refresh_from_db()
    return refund.state


def test_an_approval_after_the_deadline_pays_nothing(page, refund):
    testing.advance(THREE_DAYS)
    decision = page.decide(refund, approved=True)
    page.inbox.drain()
    assert page.inbox.get(decision.identity, decision.message_id).result == b"expired"
    assert (page.Refund.objects.get().state, page.pay.call_count) == ("expired", 0)


def test_a_refund_waits_three_days_without_a_lease_and_then_expires(page, refund):
    testing.advance(THREE_DAYS - timedelta(hours=1))
    assert (page.inbox.drain(), stored_state(refund)) == (0, "waiting")
    assert not list(page.store.list_leases())
    testing.advance(timedelta(hours=1))
    assert (page.inbox.drain(), stored_state(refund)) == (1, "expired")


@with_commits
def test_under_a_worker_repeated_requests_and_approvals_pay_once(page):
    with working(page.inbox):
        for _ in range(2):
            refund = page.request_refund("order-7")
        for approved in (True, True, False):
            page.decide(refund, approved)
        eventually(lambda: stored_state(refund) == "paid")
    page.inbox.drain()
    testing.advance(THREE_DAYS)
    assert (page.inbox.drain(), stored_state(refund)) == (0, "paid")
    assert (page.email_manager.call_count, page.pay.call_count) == (1, 1)


@pytest.mark.parametrize(("approved", "state"), [(True, "paid"), (False, "rejected")])
def test_a_decision_in_time_counts_when_workers_run_after_the_deadline(
    page, refund, approved, state
):
    page.decide(refund, approved)
    testing.advance(THREE_DAYS * 2)
    page.inbox.drain()
    assert (stored_state(refund), page.pay.call_count) == (state, approved)


@with_commits
def test_a_request_that_rolls_back_leaves_no_row_and_no_message(page):
    with transaction.atomic():
        page.request_refund("order-7")
        transaction.set_rollback(True)
    assert (page.Refund.objects.count(), list(page.inbox.list_messages())) == (0, [])


@with_commits
def test_a_fenced_block_that_raises_undoes_the_row_and_the_turn(page, refund, monkeypatch):
    def commit_and_fail_once(turn, result, commit=Turn.commit):
        commit(turn, result)
        if turn.message.attempts == 1:
            raise ConnectionError

    monkeypatch.setattr(Turn, "commit", commit_and_fail_once)
    seen = []

    @page.inbox.handler(f"refund:{refund.pk}")
    def look_first(turn):
        has_deadline = any(each.name for each in page.inbox.list_messages(state="waiting"))
        seen.append((stored_state(refund), has_deadline))
        return page.handle_refund(turn)

    page.decide(refund, True)
    while page.inbox.drain():
        testing.advance(2)
    assert seen == [("waiting", True)] * 2 + [("approved", False)] * 2
    assert (stored_state(refund), page.pay.call_count) == ("paid", 1)


def test_a_worker_that_is_taken_over_while_it_pays_leaves_the_row_to_the_next(page, refund):
    def pay(key, order):
        seen.append((key, stored_state(refund)))
        if len(seen) == 1:
            testing.take_over(f"refund:{refund.pk}")
        return "receipt"

    seen, page.pay.side_effect = [], pay
    page.decide(refund, True)
    page.inbox.drain()
    testing.advance(2)
    page.inbox.drain()
    assert (seen, stored_state(refund)) == ([(seen[0][0], "approved")] * 2, "paid")


def test_a_refund_whose_payment_fails_never_expires_and_is_retried_with_one_key(page, refund):
    page.pay.side_effect = TimeoutError
    page.decide(refund, True)
    while page.inbox.drain():
        testing.advance(THREE_DAYS)
    [failed] = page.inbox.list_messages(state="failed")
    assert stored_state(refund) == "approved"
    page.pay.side_effect = None
    page.inbox.retry(failed.identity, failed.message_id)
    page.inbox.drain()
    assert stored_state(refund) == "paid"
    assert len({each.args for each in page.pay.call_args_list}) == 1
