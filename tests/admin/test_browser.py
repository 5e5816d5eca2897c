"""An incident, in Chromium against a real server."""

import json
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from continuity.errors import StaleFencingToken
from tests.factories import UserFactory
from tests.support.concurrency import PATIENCE

# The pages are the same on every database, and the other admin tests run on each.
pytestmark = pytest.mark.only_on("sqlite")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture
def chromium():
    if not (program := shutil.which("chromium")):
        assert not os.environ.get("CI"), "CI must install chromium"
        pytest.skip("chromium is not installed")
    return program


def test_an_operator_finds_a_stuck_agent_reads_the_diff_and_restores(chromium, connect, port_of):
    operator = UserFactory(superuser=True, username="operator")
    operator.set_password("password")
    operator.save()
    client, site = connect(port_of("gunicorn")), f"http://127.0.0.1:{port_of('gunicorn')}"
    good, bad = (json.dumps({"customer": name}).encode() for name in ("Mara", "<unknown>"))
    with client.hold("billing:main"):
        pass

    with client.hold("support:main", holder="pod-7", ttl=600) as stuck, sync_playwright() as driver:
        stuck.save(good)
        stuck.save(bad)
        expect.set_options(timeout=PATIENCE * 1000)
        browser = driver.chromium.launch(executable_path=chromium, args=OFFLINE)
        page, fetched, failed = browser.new_page(color_scheme="dark"), [], []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("request", lambda request: fetched.append(request.url))
        page.on("response", lambda reply: reply.status < 400 or failed.append(reply.url))

        page.goto(f"{site}/admin/")
        page.get_by_label("Username").fill("operator")
        page.get_by_label("Password").fill("password")
        page.get_by_role("button", name="Log in").click()
        page.get_by_role("link", name="Records").click()
        page.locator("#changelist-filter").get_by_role("link", name="live").click()
        expect(page.locator("#result_list tbody tr")).to_have_count(1)
        page.get_by_role("link", name="support:main").click()
        expect(page.locator("#lease")).to_contain_text("pod-7")
        expect(page.get_by_role("img", name="Size over time")).to_be_visible()

        page.get_by_role("link", name="Changes").click()
        expect(page.locator(".diff .removed")).to_contain_text('"customer": "Mara"')
        expect(page.locator(".diff .added")).to_contain_text('"customer": "<unknown>"')
        page.locator("#entry-1").get_by_role("link", name="Restore").click()
        expect(page.locator("#content")).to_contain_text("The lease of pod-7")
        page.get_by_role("button", name="Yes").click()
        expect(page.locator(".messagelist")).to_contain_text("restored as version 3")

        with pytest.raises(StaleFencingToken):
            stuck.save(bad)
        page.reload()
        expect(page.locator("#events tbody tr").first).to_contain_text("Write refused")
        browser.close()

    assert all(each.startswith(site) for each in fetched)
    assert [each for each in failed if "favicon" not in each] == []
    with client.hold("support:main") as successor:
        assert successor.load() == good
