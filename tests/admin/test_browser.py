"""The admin in Chromium against a real server, on a desktop and on a phone."""

import json
import os
import shutil
from contextlib import contextmanager

import pytest
from django.conf import settings
from playwright.sync_api import expect, sync_playwright

from continuity.errors import StaleFencingToken
from project import samples
from tests.factories import UserFactory
from tests.support.admin import page_url, url
from tests.support.ageing import HOUR, let_pass
from tests.support.calls import acquire
from tests.support.concurrency import PATIENCE

pytestmark = pytest.mark.only_on("sqlite", "postgresql")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}, "color_scheme": "light"},
    "phone": {"viewport": {"width": 390, "height": 844}, "color_scheme": "dark"},
}
# Each element of the page's content that is cut off, or lies beyond the edge of the screen.
OUT_OF_VIEW = """() => [...document.querySelectorAll("#content, #content *")].filter((each) =>
    each.getBoundingClientRect().right > document.documentElement.clientWidth + 1 ||
    (getComputedStyle(each).overflowX !== "visible" && !each.closest(".visually-hidden, svg") &&
        each.scrollWidth > each.clientWidth + 1)
).map((each) => each.outerHTML.slice(0, 80))"""


@pytest.fixture
def chromium():
    if not (program := shutil.which("chromium")):
        assert not os.environ.get("CI"), "CI must install chromium"
        pytest.skip("chromium is not installed")
    return program


@pytest.fixture(params=SCREENS)
def browsing(request, chromium, port_of, admin):
    """Django refuses queries in a thread where Playwright runs, so a test enters this late."""
    site = f"http://127.0.0.1:{port_of('gunicorn')}"
    login = admin.cookies[settings.SESSION_COOKIE_NAME]

    @contextmanager
    def browsing():
        with sync_playwright() as driver:
            expect.set_options(timeout=PATIENCE * 1000)
            browser = driver.chromium.launch(executable_path=chromium, args=OFFLINE)
            page, fetched, failed = (
                browser.new_page(base_url=site, **SCREENS[request.param]),
                [],
                [],
            )
            page.context.add_cookies([{"name": login.key, "value": login.value, "url": site}])
            page.set_default_timeout(PATIENCE * 1000)
            page.on("request", lambda request: fetched.append(request.url))
            page.on("response", lambda reply: reply.status < 400 or failed.append(reply.url))
            page.on("pageerror", lambda error: failed.append(error.message))
            yield page
            browser.close()
        assert all(each.startswith(site) for each in fetched)
        assert [each for each in failed if "favicon" not in each] == []

    return browsing


def test_an_operator_finds_a_stuck_agent_reads_the_diff_and_restores(browsing, connect, port_of):
    operator = UserFactory(superuser=True, username="night-shift")
    operator.set_password("password")
    operator.save()
    client = connect(port_of("gunicorn"))
    good, bad = (json.dumps({"customer": name}).encode() for name in ("Mara", "<unknown>"))
    with (
        client.hold("billing:main") as healthy,
        client.hold("support:main", holder="pod-7", ttl=600) as stuck,
    ):
        stuck.save(good)
        stuck.save(bad)
        let_pass(HOUR)
        healthy.save(good)
        with browsing() as page:
            page.context.clear_cookies()
            page.goto("/admin/")
            page.get_by_label("Username").fill("night-shift")
            page.get_by_label("Password").fill("password")
            page.get_by_role("button", name="Log in").click()
            page.get_by_role("link", name="Overview").click()
            page.get_by_role("link", name="1 Held but idle").click()
            expect(page.locator("#result_list tbody tr")).to_have_count(1)
            page.get_by_role("link", name="support:main").click()
            expect(page.locator("#lease")).to_contain_text("pod-7")

            page.locator("figure svg .jump").click()
            expect(page.locator(".diff .removed")).to_contain_text('"customer": "Mara"')
            expect(page.locator(".diff .added")).to_contain_text('"customer": "<unknown>"')
            page.locator("#entry-1").get_by_role("link", name="Restore").click()
            expect(page.locator("#content")).to_contain_text("The lease of pod-7")
            # The first click of two, whose answer the browser drops.
            page.evaluate("""() => fetch("", {method: "POST", redirect: "manual",
                body: new FormData(document.querySelector("#content form"))}).then(() => {})""")
            page.get_by_role("button", name="Yes").click()
            expect(page.locator(".messagelist li")).to_have_text(
                ["Entry 1 was restored as version 3."]
            )

            with pytest.raises(StaleFencingToken):
                stuck.save(bad)
            page.reload()
            expect(page.locator("#events tbody tr").first).to_contain_text("Write refused")

    with client.hold("support:main") as successor:
        assert (successor.load(), successor.record.checkpoint_version) == (good, 3)


def test_nothing_is_out_of_view_and_a_failed_message_is_retried(browsing, store):
    samples.load()
    long_name = "customer:" + "0123456789abcdef" * 8
    acquire(store, long_name, "w" * 100)
    lists = "overview", "continuityrecord", "lease", "sessionsnapshot", "auditevent", "inboxmessage"
    addresses = [
        *map(url, lists),
        *(page_url(identity=each) for each in (long_name, "sample:support", "sample:refunds")),
        page_url("revoke", long_name),
        page_url("message", "sample:refunds", id="refund-1042"),
    ]
    with browsing() as page:
        for address in addresses:
            page.goto(address)
            assert page.evaluate(OUT_OF_VIEW) == [], address
        page.get_by_role("link", name="Retry").click()
        assert page.evaluate(OUT_OF_VIEW) == []
        page.get_by_role("button", name="Yes").click()
        expect(page.locator("#waiting")).to_contain_text("refund-1042")
