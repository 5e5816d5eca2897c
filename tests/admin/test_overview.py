from datetime import UTC, datetime

import pytest

from continuity.inbox import Inbox
from continuity.models import InboxMessage
from project import samples
from tests.support.admin import page_url, shown, staff_with, text_of, url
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


def test_the_samples_have_each_trouble_and_each_figure_leads_to_its_list(admin):
    samples.load()
    with nothing_changes():
        samples.load()
    run("verify")
    page = admin.get(url("overview"))
    assert "6 figures need a look" in text_of(page)
    listed = {}
    for label, figure in figures(page).items():
        rows = admin.get(figure["url"]).context["cl"].result_list
        listed[label] = [row.identity.removeprefix("sample:") for row in rows]
        assert len(rows) == figure["count"]
    assert len(listed.pop("Agents")) == 13
    assert listed == {
        "Held but idle": ["langgraph:sample", "support"],
        "Abandoned leases": ["research"],
        "Recent takeovers": ["support"],
        "Recent refusals": ["support"],
        "Late messages": ["support"],
        "Failed messages": ["refunds"],
        "Live leases": ["langgraph:sample", "billing", "returns", "starting", "support"],
        "Agents with waiters": ["support"],
        "Due messages": ["newcomer", "support"],
        "Running messages": ["returns"],
        "Retrying messages": [],
        "Timers": ["refunds"],
    }
    for identity in shown(admin.get(url("continuityrecord"))):
        assert identity in text_of(admin.get(page_url(identity=identity)))
    let_pass(DAY)
    assert figures(admin.get(url("overview")))["Recent takeovers"]["count"] == 0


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
