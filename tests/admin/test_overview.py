import re
from datetime import UTC, datetime, timedelta

import pytest

from continuity import testing
from continuity.inbox import Inbox
from continuity.models import InboxMessage, PausedPrefix
from project import samples
from project.samples.workers import let_pass as backdate
from tests.support.admin import links_in, page_url, said, shown, staff_with, text_of, url
from tests.support.ageing import DAY, let_pass
from tests.support.calls import acquire, nothing_changes
from tests.support.inbox import fail, send
from tests.support.stored import run

pytestmark = pytest.mark.by_database


def figures(page):
    return {str(e["label"]): e for e in (*page.context["troubles"], *page.context["totals"])}


def test_the_overview_reports_no_trouble_after_ordinary_work(admin, store):
    acquire(store)
    send(Inbox(store), "now")
    send(Inbox(store), "tomorrow", delay=86400)
    assert "Nothing is wrong" in text_of(admin.get(url("overview")))


def listed_for_each_figure(admin):
    listed = {}
    for label, figure in figures(admin.get(url("overview"))).items():
        rows = admin.get(figure["url"]).context["cl"].result_list
        listed[label] = [getattr(row, "identity", row.pk).removeprefix("sample:") for row in rows]
        assert len(rows) == figure["count"]
    return listed


def test_the_samples_have_each_trouble_and_keep_it_and_each_figure_leads_to_its_list(admin):
    samples.load()
    with nothing_changes():
        samples.load()
    run("verify")
    assert "9 figures need a look" in text_of(admin.get(url("overview")))
    listed, agents = listed_for_each_figure(admin), shown(admin.get(url("continuityrecord")))
    for identity in agents:
        assert identity in text_of(admin.get(page_url(identity=identity)))
        backdate(identity, timedelta(minutes=40))
    assert listed_for_each_figure(admin) == listed
    assert len(listed.pop("Agents")) == 16
    assert listed == {
        "Failing messages": ["summaries"],
        "Failed messages": ["refunds"] * 3,
        "Late messages": ["import:acme", "summaries", "support"],
        "Paused prefixes": ["import:"],
        "Late schedules": ["reports"],
        "Held but idle": ["langgraph:sample", "returns", "support"],
        "Abandoned leases": ["research"],
        "Recent takeovers": ["support"],
        "Recent refusals": ["support"],
        "Live leases": ["langgraph:sample", "billing", "returns", "support"],
        "Agents with waiters": ["support"],
        "Due messages": ["import:acme", "summaries", "support"],
        "Running messages": ["returns"],
        "Retrying messages": [],
        "Timers": ["orders"],
    }
    let_pass(DAY)
    assert figures(admin.get(url("overview")))["Recent takeovers"]["count"] == 0


def test_handlers_that_keep_failing_are_trouble_from_the_first_page_to_their_error(admin, store):
    inbox = Inbox(store)
    inbox.handler("")(fail)
    assert said(admin.get("/admin/")) == []
    for identity in "abcde":
        send(inbox, "m", identity=identity)
    for _ in range(6):
        testing.advance(60)
        inbox.drain()
    for address in ("/admin/", "/admin/continuity/"):
        first = admin.get(address)
        assert text_of(first).count("Agents need a look. Failing messages: 5") == 1
    [ours] = [app for app in first.context["app_list"] if app["app_label"] == "continuity"]
    assert ours["models"][0]["admin_url"] == url("overview")
    overview = admin.get(*links_in(first, "need a look"))
    assert (said(overview), figures(overview)["Timers"]["count"]) == ([], 0)
    failing = admin.get(figures(overview)["Failing messages"]["url"])
    assert len(re.findall("m ValueError: boom . keeps failing", text_of(failing))) == 5


def test_the_first_page_tells_only_those_who_may_see_agents(client, store):
    Inbox(store).pause("a")
    client.force_login(staff_with("view_lease"))
    assert said(client.get("/admin/")) == []


def test_the_first_page_opens_although_the_store_cannot_be_read(admin, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(PausedPrefix._meta, "db_table", "not_migrated")
        assert "Site administration" in text_of(admin.get("/admin/"))
    assert "could not look for trouble" in caplog.text


def test_a_message_between_attempts_is_no_timer_and_becomes_late(admin, store):
    def counts():
        found = figures(admin.get(url("overview")))
        labels = "Retrying messages", "Late messages", "Due messages", "Timers"
        return [found[label]["count"] for label in labels]

    inbox = Inbox(store)
    inbox.handler("a")(fail)
    send(inbox, "m")
    inbox.drain()
    InboxMessage.objects.update(retry_at=datetime.now(UTC) + 2 * DAY)
    assert counts() == [1, 0, 0, 0]
    assert "1 retrying" in text_of(admin.get(url("continuityrecord")))
    assert "Timers and next attempts" in text_of(admin.get(page_url()))
    let_pass(DAY)
    assert counts() == [1, 1, 0, 0]


def test_the_overview_needs_the_permission_to_view_agents(client, store):
    for permission, status in (("view_lease", 403), ("view_continuityrecord", 200)):
        client.force_login(staff_with(permission))
        for model in ("overview", "inboxmessage"):
            assert client.get(url(model)).status_code == status
