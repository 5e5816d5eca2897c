"""An agent's waiters and messages, and Retry and Cancel."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from continuity.inbox import Inbox
from continuity.models import MessagePart
from continuity.protocol.calls import backend_of
from continuity.protocol.waiting import JoinQueue
from tests.support.admin import (
    form_in,
    links_in,
    open_confirmation,
    page_url,
    said,
    staff_with,
    text_of,
    url,
)
from tests.support.ageing import HOUR, let_pass
from tests.support.calls import acquire, expire, fence
from tests.support.inbox import claim, send, states
from tests.support.stored import KEY

pytestmark = pytest.mark.by_database


def handle(turn):
    if turn.message.message_id == "leader":
        turn.take_more()
    if turn.message.message_id != "fine":
        raise ValueError(f"no <b>card {turn.message.data.decode()}")
    return b"<i>result"


@pytest.fixture
def inbox(store, configure):
    configure(ENCRYPTION_KEYS=[KEY])
    inbox = Inbox(store)
    inbox.handler("a", attempts=1)(handle)
    inbox.send("a", b"secret", message_id="bad")
    inbox.send("a", b"<u>data", message_id="fine")
    inbox.drain()
    return inbox


def listed(page):
    return {
        name: [row["message"].message_id for row in group["rows"] or ()]
        for name, group in page.context["inbox"].items()
    }


def test_the_page_shows_the_waiters_and_each_part_of_the_inbox(admin, store, inbox):
    send(inbox, "later", delay=7200)
    send(inbox, "sooner", delay=600)
    send(inbox, "running", "next")
    claim(store)
    for holder in ("zeta", "<b>alpha"):
        backend_of(store).run(JoinQueue("a", holder))
    page = admin.get(page_url())
    assert listed(page) == {
        "failed": ["bad"],
        "waiting": ["running", "next"],
        "timers": ["sooner", "later"],
        "ended": ["fine"],
    }
    assert "Waiting for the lease (2) zeta <b>alpha" in text_of(page)
    assert "bad ValueError: no <b>card secret failed" in text_of(page)
    assert re.search(r"sooner timer \d+ s ago in \d+ min", text_of(page))
    assert b"<b>" not in page.content
    assert (len(links_in(page, "Retry")), len(links_in(page, "Cancel"))) == (1, 4)


def test_waiters_that_died_long_ago_are_not_shown(admin, store):
    backend_of(store).run(JoinQueue("a", "dead"))
    store.release_leases([acquire(store)])
    let_pass(HOUR)
    assert "Waiting for the lease" not in text_of(admin.get(page_url()))


def test_a_long_inbox_is_paged_with_no_more_queries(admin, inbox):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            admin.get(page_url())
        return len(captured)

    send(inbox, "0")
    few = queries()
    send(inbox, *map(str, range(1, 14)))
    assert queries() == few
    later = admin.get(*links_in(admin.get(page_url()), "Later"))
    assert listed(later)["waiting"] == ["12", "13"]


def test_data_results_and_the_text_of_errors_need_the_content_permission(client, inbox):
    addresses = [page_url(), url("inboxmessage"), page_url("retry", id="bad")]
    addresses += [page_url("message", id=each) for each in ("bad", "fine")]

    def seen_with(*permissions):
        client.force_login(staff_with("view_continuityrecord", "retry_message", *permissions))
        pages = [client.get(each) for each in addresses]
        assert not any(re.search(rb"<[biu]>", page.content) for page in pages)
        text = " ".join(map(text_of, pages))
        return [each for each in ("ValueError", "secret", "<u>data", "<i>result") if each in text]

    assert seen_with() == ["ValueError"]
    assert len(seen_with("view_snapshot_content")) == 4


def test_the_list_of_failed_messages_has_their_errors(admin, inbox):
    page = admin.get(url("inboxmessage"), {"state": "failed"})
    assert "bad ValueError: no <b>card secret a failed" in text_of(page)


def test_a_damaged_message_is_explained_and_can_be_cancelled(admin, inbox):
    MessagePart.objects.update(payload=b"\x10damaged")
    assert "damaged key id" in text_of(admin.get(page_url("message", id="bad")))
    open_confirmation(admin, page_url("cancel", id="bad"))[1]()
    assert states(inbox)["bad"] == "cancelled"


@pytest.mark.parametrize(
    ("action", "other", "state"), [("retry", "cancel", "waiting"), ("cancel", "retry", "cancelled")]
)
def test_retry_and_cancel_have_own_permissions_and_a_double_click_acts_once(
    client, store, inbox, action, other, state
):
    address = page_url(action, id="bad")
    client.force_login(staff_with("view_continuityrecord", f"{other}_message"))
    assert not links_in(client.get(page_url()), action.title())
    assert [client.get(address).status_code, client.post(address).status_code] == [403, 403]
    client.force_login(staff_with("view_continuityrecord", f"{action}_message"))
    form = form_in(client.get(*links_in(client.get(page_url()), action.title())))
    client.post(address, form)
    (message,) = said(client.post(address, form, follow=True))
    assert (states(inbox)["bad"], "Nothing was changed" in message) == (state, False)
    [event] = [each for each in store.list_events() if "confirmation" in each.details]
    kind = {"retry": "message_retried", "cancel": "message_cancelled"}[action]
    assert (event.kind, event.details["message_id"]) == (kind, "bad")


@pytest.mark.parametrize("action", ["retry", "cancel"])
def test_an_action_that_somebody_else_has_taken_is_not_reported_as_done(admin, inbox, action):
    _, confirm = open_confirmation(admin, page_url(action, id="bad"))
    getattr(inbox, action)("a", "bad")
    assert "Nothing was changed" in confirm()


def test_an_outdated_page_changes_no_message(admin, store, inbox):
    retry, cancel = (
        open_confirmation(admin, page_url(e, id="bad"))[1] for e in ("retry", "cancel")
    )
    inbox.retry("a", "bad")
    assert "Nothing was changed. The message has been retried" in cancel()
    inbox.drain()
    assert re.search("Nothing was changed. The message has been retried.*“failed” now", retry())
    send(inbox, "starts")
    _, cancel = open_confirmation(admin, page_url("cancel", id="starts"))
    claim(store)
    assert "Nothing was changed. The message's state is “running”" in cancel()
    assert states(inbox) == {"bad": "failed", "fine": "done", "starts": "running"}


def test_a_message_that_was_taken_into_a_turn_goes_with_its_leader(admin, inbox):
    send(inbox, "leader", "follower")
    inbox.drain()
    assert "taken into" in text_of(admin.get(page_url("cancel", id="follower"), follow=True))
    question, confirm = open_confirmation(admin, page_url("retry", id="leader"))
    assert "retried with it" in question
    confirm()
    assert states(inbox)["follower"] == "waiting"


@pytest.mark.parametrize("name", ["message", "retry", "stop", "cancel"])
def test_a_missing_message_is_explained(admin, inbox, name):
    for query, why in (({"id": "gone"}, "not kept"), ({"id": "\0"}, "must not"), ({}, "must be")):
        assert why in said(admin.get(page_url(name, **query), follow=True))[0]


def test_a_running_message_can_be_cancelled_once_its_lease_has_expired(admin, store, inbox):
    def offers_cancel():
        return page_url("cancel", id="m") in links_in(admin.get(page_url()), "Cancel")

    send(inbox, "m")
    token = claim(store).turns[0].grant.fencing_token
    assert not offers_cancel()
    expire()
    assert offers_cancel()
    question, confirm = open_confirmation(admin, page_url("cancel", id="m"))
    assert "has lost its lease" in question
    confirm()
    assert (states(inbox)["m"], fence()) == ("cancelled", token + 1)
