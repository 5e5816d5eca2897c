"""The admin in Chromium against a real server, on a desktop and on a phone."""

import json
import os
import shutil
from contextlib import ExitStack, contextmanager

import pytest
from django.conf import settings
from playwright.sync_api import expect, sync_playwright

from continuity.errors import StaleFencingToken
from project import samples
from tests.factories import UserFactory
from tests.support.admin import page_url, url
from tests.support.ageing import HOUR, let_pass
from tests.support.calls import acquire, save
from tests.support.chromium import OFFLINE, SCREENS
from tests.support.concurrency import LONGEST_WAIT

pytestmark = pytest.mark.only_on("sqlite", "postgresql")
# Each element of the page's content that is cut off, or lies beyond the edge of the screen.
# The summary of a folded part is cut on purpose.
OUT_OF_VIEW = """() => [...document.querySelectorAll("#content, #content *")].filter((each) =>
    !each.closest("details:not([open]) > summary *") && (
    each.getBoundingClientRect().right > document.documentElement.clientWidth + 1 ||
    (getComputedStyle(each).overflowX !== "visible" && each.scrollWidth > each.clientWidth + 1 &&
        !each.closest(".visually-hidden, svg, details:not([open]) > summary")))
).map((each) => each.outerHTML.slice(0, 80))"""
# Each label of one word that takes more than one line.
SPLIT_LABELS = """() => [...document.querySelectorAll("table:not(:has(thead)) th")].filter((th) => {
    const text = document.createRange();
    text.selectNodeContents(th);
    return !th.textContent.includes(" ") && text.getClientRects().length > 1;
}).map((th) => th.textContent)"""


@pytest.fixture
def chromium():
    if not (program := shutil.which("chromium")):
        assert not os.environ.get("CI"), "CI must install chromium"
        pytest.skip("chromium is not installed")
    return program


@pytest.fixture
def browsing(chromium, port_of, admin):
    """Django refuses queries in a thread where Playwright runs, so a test enters this last."""
    site = f"http://127.0.0.1:{port_of('gunicorn')}"
    login = admin.cookies[settings.SESSION_COOKIE_NAME]
    fetched, failed = [], []

    def page_in(browser, screen):
        page = browser.new_page(base_url=site, **screen)
        page.context.add_cookies([{"name": login.key, "value": login.value, "url": site}])
        page.set_default_timeout(LONGEST_WAIT * 1000)
        page.on("request", lambda request: fetched.append(request.url))
        page.on("response", lambda reply: reply.status < 400 or failed.append(reply.url))
        page.on("pageerror", lambda error: failed.append(error.message))
        return page

    @contextmanager
    def browsing():
        """Yields a page for each screen, all in one browser."""
        with sync_playwright() as driver:
            expect.set_options(timeout=LONGEST_WAIT * 1000)
            browser = driver.chromium.launch(executable_path=chromium, args=OFFLINE)
            yield {name: page_in(browser, screen) for name, screen in SCREENS.items()}
            browser.close()
        assert all(each.startswith(site) for each in fetched)
        assert [each for each in failed if "favicon" not in each] == []

    return browsing


def log_in(page):
    page.context.clear_cookies()
    page.goto("/admin/")
    page.get_by_label("Username").fill("night-shift")
    page.get_by_label("Password").fill("password")
    page.get_by_role("button", name="Log in").click()


def restore_the_first_version(page):
    page.locator("figure svg .jump").click()
    expect(page.locator(".diff .removed")).to_contain_text('"customer": "Mara"')
    expect(page.locator(".diff .added")).to_contain_text('"customer": "<unknown>"')
    page.locator("#entry-1").get_by_role("link", name="Restore").click()
    expect(page.locator("#content")).to_contain_text("The lease of pod-7")
    # The first click of a double click. The browser drops its response.
    page.evaluate("""() => fetch("", {method: "POST", redirect: "manual",
        body: new FormData(document.querySelector("#content form"))}).then(() => {})""")
    page.get_by_role("button", name="Yes").click()
    expect(page.locator(".messagelist li")).to_have_text(["Entry 1 was restored as version 3."])


def test_an_operator_finds_a_stuck_agent_reads_the_diff_and_restores(browsing, connect, port_of):
    operator = UserFactory(superuser=True, username="night-shift")
    operator.set_password("password")
    operator.save()
    client = connect(port_of("gunicorn"))
    good, bad = (json.dumps({"customer": name}).encode() for name in ("Mara", "<unknown>"))
    with ExitStack() as holds:
        healthy, *stuck = (
            holds.enter_context(client.hold(identity, holder="pod-7", ttl=600))
            for identity in ("billing", *SCREENS)
        )
        for agent in stuck:
            agent.save(good)
            agent.save(bad)
        let_pass(HOUR)
        healthy.save(good)
        with browsing() as pages:
            for identity, page in pages.items():
                log_in(page)
                page.get_by_role("link", name="Agents need a look").click()
                page.get_by_role("link", name=f"{len(stuck)} Held but idle").click()
                expect(page.locator("#result_list tbody tr")).to_have_count(len(stuck))
                page.get_by_role("link", name=identity).click()
                expect(page.locator("#lease")).to_contain_text("pod-7")
                restore_the_first_version(page)
                with pytest.raises(StaleFencingToken):
                    stuck.pop(0).save(bad)
                page.reload()
                expect(page.locator("#events tbody tr").first).to_contain_text("Write refused")

    for identity in SCREENS:
        with client.hold(identity) as successor:
            assert (successor.load(), successor.record.checkpoint_version) == (good, 3)


def test_nothing_is_out_of_view_and_messages_are_retried_and_cancelled(browsing, store):
    samples.load()
    long_name = "customer:" + "0123456789abcdef" * 8
    acquire(store, long_name, "w" * 100)
    save(store, data=json.dumps([{"role": "user", "content": long_name}] * 60).encode())
    lists = "overview", "continuityrecord", "lease", "sessionsnapshot", "auditevent", "inboxmessage"
    addresses = [
        "/admin/",
        *map(url, (*lists, "cronschedule", "pausedprefix")),
        url("inboxmessage", "retry_all"),
        *(url("pausedprefix", "pause") + each for each in ("", f"?prefix={long_name}")),
        *(page_url("message", "sample:orders", id=f"chat-{each}") for each in (4101, 4102)),
        *(page_url(each, "sample:returns", id="chat-4112") for each in ("message", "stop")),
        page_url("message", "sample:summaries", id="summary-52"),
        page_url(identity="sample:orders"),
        *(page_url(identity=each) for each in (long_name, "sample:support", "sample:refunds")),
        page_url("revoke", long_name),
        *(page_url(each, "sample:refunds", id="refund-1042") for each in ("message", "cancel")),
        page_url("checkpoints", "langgraph:sample"),
        *(page_url("checkpoint", "langgraph:sample", show=each) for each in ("", "changes")),
        page_url("version", session="s", entry=1),
    ]
    actions = {"desktop": ("Retry", "#waiting"), "phone": ("Cancel", "#ended")}
    with browsing() as pages:
        for screen, page in pages.items():
            for address in addresses:
                page.goto(address)
                faults = page.evaluate(OUT_OF_VIEW) + page.evaluate(SPLIT_LABELS)
                assert faults == [], (screen, address)
            expect(page.locator("#message-60")).to_be_in_viewport()
            action, then_under = actions[screen]
            page.goto(page_url("message", "sample:refunds", id="refund-1042"))
            page.get_by_role("link", name=action).click()
            page.get_by_role("button", name="Yes").click()
            expect(page.locator(then_under)).to_contain_text("refund-1042")


def confirm(page, outcome):
    page.get_by_role("button", name="Yes").click()
    expect(page.locator(".messagelist li")).to_contain_text([outcome])


def from_the_first_page(page, figure):
    page.goto("/admin/")
    page.get_by_role("link", name="Agents need a look").click()
    page.get_by_role("link", name=figure).click()
    # On a phone, the filters come first.
    expect(page.locator("#result_list tbody tr").first).to_be_in_viewport()


def read_why_a_reply_was_slow(page):
    page.goto(page_url(identity="sample:orders"))
    page.locator("#ended").get_by_role("link", name="chat-4102").click()
    page.get_by_role("link", name="sample:orders/chat-4101").click()
    expect(page.locator(".timeline .attempt").first).to_contain_text("did not answer within 6 s")
    expect(page.locator(".timeline .step.bad")).to_contain_text(["left behind", "no result"])
    slow, quick = (each.bounding_box() for each in page.locator(".timeline .attempt rect").all())
    assert slow["width"] > quick["width"] > 0
    assert slow["x"] + slow["width"] < quick["x"]
    page.locator("#saved").get_by_role("link", name="Preview").click()
    expect(page.locator("#conversation")).to_contain_text("will come on Friday")


def pause_what_keeps_failing(page):
    from_the_first_page(page, "1 Failing messages")
    expect(page.locator("#result_list")).to_contain_text("the API key was revoked")
    page.goto(url("pausedprefix"))
    page.get_by_role("link", name="Pause a prefix").click()
    page.get_by_role("textbox", name="Prefix").fill("sample:summaries")
    page.get_by_label("How long").select_option(label="for an hour")
    page.get_by_role("button", name="Continue").click()
    confirm(page, "The prefix sample:summaries is paused.")
    from_the_first_page(page, "2 Paused prefixes")
    page.get_by_role("link", name="Resume").first.click()
    confirm(page, "The pause of sample:import: has ended.")


def stop_what_hangs(page):
    from_the_first_page(page, "1 Running messages")
    page.get_by_role("link", name="chat-4112").click()
    expect(page.locator(".timeline .step").last).to_contain_text("print_label running")
    expect(page.locator("pre").last).to_contain_text("Let me make you a return label")
    page.get_by_role("link", name="Stop").click()
    page.get_by_label("Cancel it at once").check()
    confirm(page, "message chat-4112 is cancelled")


@pytest.mark.parametrize("screen", SCREENS)
def test_an_operator_reads_a_turn_and_acts_on_each_trouble_of_the_inbox(browsing, store, screen):
    samples.load()
    with browsing() as pages:
        read_why_a_reply_was_slow(page := pages[screen])
        pause_what_keeps_failing(page)
        stop_what_hangs(page)
        from_the_first_page(page, "3 Failed messages")
        page.get_by_role("link", name="Retry all failed").click()
        confirm(page, "3 messages were put back in the queue.")
        from_the_first_page(page, "1 Late schedules")
        page.get_by_role("link", name="Remove").click()
        confirm(page, "The schedule hourly-report was removed.")
    assert [each.kind for each in store.list_events() if each.actor == "operator"][::-1] == [
        *("prefix_paused", "prefix_resumed", "step_abandoned", "message_stopped"),
        *["message_retried"] * 3,
        "schedule_removed",
    ]
