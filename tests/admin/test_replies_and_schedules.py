"""How the admin shows names, replies and schedules, and what Delete does about them."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from continuity.inbox import Inbox
from continuity.models import CronSchedule, MessagePart
from continuity.store.maintenance import interventions
from tests.support.admin import (
    links_in,
    open_confirmation,
    page_url,
    shown,
    staff_with,
    text_of,
    url,
)
from tests.support.ageing import DAY, let_pass
from tests.support.asking import answer, ask, replies_to
from tests.support.calls import bind
from tests.support.concurrency import LONGEST_WAIT, in_background
from tests.support.stored import damage, run


@pytest.fixture
def inbox(store):
    return Inbox(store)


@pytest.fixture
def reply_page(store, inbox):
    ask(store, "<i>bad")
    answer(store, "<i>")
    [reply] = [each for each in inbox.list_messages(identity="boss") if each.in_reply_to]
    return page_url("message", "boss", id=reply.message_id)


def test_a_messages_name_is_shown_escaped_and_can_be_searched(admin, inbox):
    inbox.send("a", b"", message_id="m", name="<b>idle", delay=600)
    inbox.send("a", b"", message_id="unnamed")
    found = admin.get(url("inboxmessage"), {"q": "idle"})
    assert len(shown(found)) == 1
    for page, expected in (
        (found, "m (<b>idle)"),
        (admin.get(page_url()), "m (<b>idle) timer"),
        (admin.get(page_url("message", id="m")), "Name <b>idle"),
    ):
        assert expected in text_of(page)
        assert b"<b>" not in page.content


def test_a_reply_links_to_its_message_and_quotes_the_error_only_with_permission(client, reply_page):
    client.force_login(staff_with("view_continuityrecord"))
    page = client.get(reply_page)
    assert "In reply to <i>bad/job (failed) ValueError: …" in text_of(page)
    assert b"secret" not in page.content
    assert "Message job" in text_of(client.get(*links_in(page, "bad/job")))
    client.force_login(staff_with("view_continuityrecord", "view_snapshot_content"))
    page = client.get(reply_page)
    assert "(failed) ValueError: <b>secret error" in text_of(page)
    assert not re.search(rb"<[bi]>", page.content)


def test_the_page_of_a_damaged_reply_says_so(admin, reply_page):
    damage(MessagePart, slot="reply")
    assert "In reply to The in_reply_to of message" in text_of(admin.get(reply_page))


def test_schedules_are_shown_escaped_and_paged_with_no_more_queries(admin, inbox):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            admin.get(page_url())
        assert not any("payload" in query["sql"] for query in captured)
        return len(captured)

    inbox.schedule("a", "<b>digest", b"secret", cron="0 9 * * MON", tz="Europe/Berlin")
    page, few = admin.get(page_url()), queries()
    assert re.search(r"Schedules \(1\) .* <b>digest 0 9 \* \* MON Europe/Berlin ", text_of(page))
    assert not re.search(rb"<b>|secret", page.content)
    for number in range(13):
        inbox.schedule("a", str(number), b"", cron="@yearly")
    assert queries() == few
    later = admin.get(*links_in(admin.get(page_url()), "Later"))
    assert len(later.context["schedules"]["rows"]) == 2


def test_an_identity_with_only_a_schedule_is_listed_and_can_be_deleted(admin, inbox):
    inbox.schedule("a", "digest", b"", cron="@yearly")
    assert shown(admin.get(url("continuityrecord"))) == ["a"]
    question, confirm = open_confirmation(admin, *links_in(admin.get(page_url()), "Delete"))
    assert "Its 1 schedule ends." in question
    assert "was deleted" in confirm()
    assert not CronSchedule.objects.exists()
    assert not MessagePart.objects.exists()


def test_an_identity_that_only_awaits_replies_can_be_deleted(admin, store):
    ask(store, "w1", "w2")
    let_pass(365 * DAY, identity="boss")
    page = admin.get(page_url(identity="boss"))
    assert "Awaited replies 2" in text_of(page)
    question, confirm = open_confirmation(admin, *links_in(page, "Delete"))
    assert "not get the 2 replies" in question
    assert "was deleted" in confirm()
    assert (answer(store, "w"), replies_to(store)) == (2, [])
    run("verify")


@pytest.mark.parametrize("name", ["new", "seen"])
def test_delete_is_refused_after_a_schedule_was_set(admin, inbox, name):
    inbox.schedule("a", "seen", b"old", cron="@yearly")
    _, confirm = open_confirmation(admin, page_url("delete"))
    inbox.schedule("a", name, b"new", cron="@yearly")
    assert re.search("Nothing was changed.* or a schedule set", confirm())
    assert {each.name for each in inbox.list_schedules()} == {"seen", name}


def test_a_reply_refuses_delete_but_not_reset(admin, store):
    bind(store, identity="boss")
    ask(store, "w")
    delete, reset = (open_confirmation(admin, page_url(e, "boss"))[1] for e in ("delete", "reset"))
    answer(store, "w")
    assert "Nothing was changed. A reply has come since you looked." in delete()
    assert len(replies_to(store)) == 1
    assert "was reset" in reset()


@pytest.mark.by_database
@pytest.mark.only_on("postgresql", "mysql")
def test_delete_is_refused_if_a_reply_comes_while_it_runs(admin, store, inbox, monkeypatch):
    def take_over_and_get_a_reply(*arguments):
        fence = take_over(*arguments)
        with in_background(lambda: inbox.cancel("w", "job")) as cancelling:
            assert cancelling.result(LONGEST_WAIT)
        return fence

    ask(store, "w")
    _, confirm = open_confirmation(admin, page_url("delete", "boss"))
    take_over = interventions._take_over
    monkeypatch.setattr(interventions, "_take_over", take_over_and_get_a_reply)
    assert "A reply has come" in confirm()
    assert replies_to(store) == [("w", "job", "cancelled", b"")]
