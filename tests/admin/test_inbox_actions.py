"""Stop, Pause, Resume, Remove and Retry all."""

import asyncio
import re
import threading
from urllib.parse import urlencode

import pytest

from continuity import testing
from continuity.admin.inbox import retry_all
from continuity.errors import StaleFencingToken
from continuity.inbox import Inbox
from continuity.models import AuditEvent, PausedPrefix
from tests.support.admin import (
    form_in,
    in_another_tab,
    links_in,
    open_confirmation,
    page_url,
    said,
    staff_with,
    text_of,
    url,
)
from tests.support.calls import nothing_changes
from tests.support.concurrency import LONGEST_WAIT, in_threads
from tests.support.databases import fence_locked
from tests.support.inbox import append, claim, ended, fail, send, state_of, states, working
from tests.support.stops import begin, commit
from tests.support.stored import run

pytestmark = [pytest.mark.by_database, pytest.mark.by_version]

RETRY_ALL = url("inboxmessage", "retry_all")
PAUSE, RESUME = url("pausedprefix", "pause"), url("pausedprefix", "resume")
# The page that offers it, its label there, its address, its permission and its event.
ACTIONS = {
    "stop": (page_url(), "Stop", page_url("stop", id="m"), "stop_message", "message_stopped"),
    "pause": (url("pausedprefix"), "Pause a", f"{PAUSE}?prefix=a", "pause_prefix", "prefix_paused"),
    "resume": (
        url("pausedprefix"),
        "Resume",
        f"{RESUME}?prefix=p:",
        "pause_prefix",
        "prefix_resumed",
    ),
    "remove": (
        *(url("cronschedule"), "Remove", page_url("unschedule", name="digest")),
        *("remove_schedule", "schedule_removed"),
    ),
    "retry all": (url("inboxmessage"), "Retry all", RETRY_ALL, "retry_message", "message_retried"),
}


@pytest.fixture
def inbox(store):
    return Inbox(store)


@pytest.fixture
def one_of_each(store, inbox):
    fail_all(store, "f")
    begin(inbox, store)
    inbox.pause("p:")
    inbox.schedule("a", "digest", b"", cron="@yearly")


def fail_all(store, *identities, names=("m",)):
    failing = Inbox(store)
    for identity in identities:
        failing.handler(identity, attempts=1)(fail)
        send(failing, *names, identity=identity)
    failing.drain()


def by_operators():
    return list(AuditEvent.objects.filter(by_operator=True).values_list("kind", "actor"))


@pytest.mark.parametrize("action", ACTIONS)
def test_each_action_has_a_permission_a_confirmation_and_one_event(client, one_of_each, action):
    page, label, address, permission, kind = ACTIONS[action]
    others = {each[3] for each in ACTIONS.values()} - {permission}
    client.force_login(staff_with("view_continuityrecord", *others))
    assert not links_in(client.get(page), label)
    assert [client.get(address).status_code, client.post(address).status_code] == [403, 403]
    client.force_login(user := staff_with("view_continuityrecord", permission))
    assert links_in(client.get(page), label)
    with nothing_changes():
        form, second_tab = form_in(client.get(address)), form_in(client.get(address))
    client.post(address, form)
    (message,) = said(client.post(address, form, follow=True))
    assert "Nothing was changed" not in message
    with nothing_changes():
        (message,) = said(client.post(address, second_tab, follow=True))
    assert message.startswith("Nothing was changed")
    assert by_operators() == [(kind, user.username)]
    run("verify")


@pytest.mark.parametrize("action", ACTIONS)
def test_two_clicks_at_once_act_once_and_both_report_it(admin, one_of_each, action):
    def click():
        return said(in_another_tab(admin).post(address, form, follow=True))

    form = form_in(admin.get(address := ACTIONS[action][2]))
    first, second = in_threads(2, lambda _: click())
    assert first == second
    assert ("Nothing was changed" in first[0], len(by_operators())) == (False, 1)


def test_a_stopped_handler_commits_what_it_has(admin, store, inbox):
    @inbox.handler("a")
    async def talk(turn):
        async with turn.until_interrupted():
            has_begun.set()
            await asyncio.Event().wait()
        turn.save(b"so far")

    has_begun = threading.Event()
    send(inbox, "m")
    with working(inbox):
        assert has_begun.wait(LONGEST_WAIT)
        open_confirmation(admin, page_url("stop", id="m"))[1]()
        assert (ended(inbox, "m").state, state_of(store)) == ("done", b"so far")


@pytest.mark.parametrize("first_with_grace", [False, True])
def test_a_frozen_worker_is_stopped_at_once(admin, store, inbox, first_with_grace):
    begin(inbox, store, "taken")
    address = page_url("stop", id="m")
    if first_with_grace:
        assert re.search(
            "told to stop, within 5 s.* m stopping", open_confirmation(admin, address)[1]()
        )
    question, confirm = open_confirmation(admin, address)
    assert ("told to stop already" in question) == first_with_grace
    assert "message m is cancelled" in confirm(**{} if first_with_grace else {"at_once": "on"})
    with pytest.raises(StaleFencingToken):
        commit(store)
    assert states(inbox) == {"m": "cancelled", "taken": "waiting"}


@pytest.mark.only_on("postgresql", "mysql")
def test_a_stop_does_not_wait_for_a_handler_that_keeps_its_fence_locked(admin, store, inbox):
    begin(inbox, store)
    _, confirm = open_confirmation(admin, page_url("stop", id="m"))
    with fence_locked():
        assert "was told to stop" in confirm()


def test_an_outdated_stop_leaves_the_next_turn_alone(admin, store, inbox):
    begin(inbox, store)
    _, confirm = open_confirmation(admin, page_url("stop", id="m"))
    commit(store)
    send(inbox, "next")
    claim(store)
    assert "Nothing was changed. The message's state is “done” now." in confirm(at_once="on")
    assert states(inbox) == {"m": "done", "next": "running"}


@pytest.mark.parametrize("prefix", ["<b>", ""])
def test_a_paused_prefix_holds_back_its_turns_until_it_is_resumed(admin, inbox, prefix):
    inbox.handler("")(append)
    send(inbox, "m", identity="<b>1")
    question, confirm = open_confirmation(admin, f"{PAUSE}?{urlencode({'prefix': prefix})}")
    assert "until it is resumed? No turn begins under it" in question
    assert "Waiting now: 1." in question
    assert "is paused" in confirm()
    assert inbox.drain() == 0
    pages = [admin.get(page_url(name, "<b>1", id="m")) for name in ("change", "message")]
    assert all("No turn of this agent begins" in text_of(page) for page in pages)
    pages += [admin.get(url(each)) for each in ("pausedprefix", "auditevent")]
    assert f"{prefix}… prefix paused operator" in text_of(pages[-1])
    assert not any(b"<b>" in page.content for page in pages)
    waiting = admin.get(*links_in(pages[2], "b&gt;" if prefix else "every identity"))
    assert waiting.context["cl"].result_count == 1
    open_confirmation(admin, *links_in(pages[0], "Resume"))[1]()
    assert (inbox.drain(), PausedPrefix.objects.count()) == (1, 0)


def test_a_pause_with_a_duration_ends_by_itself(admin, inbox):
    open_confirmation(admin, f"{PAUSE}?prefix=a&seconds=600")[1]()
    assert re.search(r"a in \d+ min Resume", text_of(admin.get(url("pausedprefix"))))
    _, resume = open_confirmation(admin, f"{RESUME}?prefix=a")
    testing.advance(600)
    assert admin.get(url("pausedprefix")).context["cl"].result_count == 0
    assert "Nothing was changed" in resume()


@pytest.mark.parametrize(
    ("query", "words"),
    [("prefix=a+b", "whitespace"), ("prefix=a&seconds=x", "seconds"), ("prefix=a*", "wildcards")],
)
def test_a_doubtful_pause_is_explained(admin, query, words):
    (message,) = said(admin.get(f"{PAUSE}?{query}", follow=True))
    assert words in message


def test_a_schedule_that_was_changed_since_is_not_removed(admin, inbox):
    inbox.schedule("a", "digest", b"old", cron="@yearly")
    _, confirm = open_confirmation(admin, *links_in(admin.get(page_url()), "Remove"))
    inbox.schedule("a", "digest", b"new", cron="@yearly")
    assert "Nothing was changed. The schedule has been changed" in confirm()
    assert "was removed" in open_confirmation(admin, page_url("unschedule", name="digest"))[1]()
    assert list(inbox.list_schedules()) == []


def test_erasing_removes_the_event_of_an_identity_that_has_nothing_else(admin, store, inbox):
    inbox.schedule("a", "secret", b"", cron="@yearly")
    open_confirmation(admin, page_url("unschedule", name="secret"))[1]()
    assert store.erase("a")
    assert [each.kind for each in store.list_events()] == ["record_deleted"]


def test_retry_all_takes_the_failed_messages_of_the_filtered_list_in_order(
    admin, store, inbox, monkeypatch
):
    monkeypatch.setattr(retry_all, "AT_ONCE", 2)
    fail_all(store, "acme:1", "acme:2", "globex:1", names="zyx")
    listing = admin.get(url("inboxmessage"), {"q": "acme", "o": "1"})
    question, confirm = open_confirmation(admin, *links_in(listing, r"Retry all failed \(6\)"))
    assert "Retry all 6 failed messages of this list? That concerns 2 agents." in question
    inbox.cancel("acme:2", "y")
    fail_all(store, "acme:later")
    assert "5 messages were put back" in confirm()
    inbox.handler("")(append)
    inbox.drain()
    saved = [state_of(store, each) for each in ("acme:1", "acme:2", "globex:1", "acme:later")]
    assert saved == [b"zyx", b"zx", None, None]


def test_retry_all_says_how_many_are_left_when_its_time_is_up(admin, store, monkeypatch):
    monkeypatch.setattr(retry_all, "TIME_LIMIT", 0)
    fail_all(store, "a", names="xyz")
    after = open_confirmation(admin, RETRY_ALL)[1]()
    for words in ("1 message was put back", "not get to the other 2", "Retry all failed (2)"):
        assert words in after


@pytest.mark.parametrize("filters", ["state=nonsense", "prefix=%00", "q=nobody", "state=due&p=9"])
def test_retry_all_refuses_a_list_that_is_invalid_or_has_no_failure(admin, store, filters):
    fail_all(store, "a")
    page = admin.get(RETRY_ALL, {"_changelist_filters": filters}, follow=True)
    assert re.search("not valid|no failed message", said(page)[0])
