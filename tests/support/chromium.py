"""Chromium, with nothing that would reach the network."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.concurrency import LONGEST_WAIT
from tests.support.servers import program

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}, "color_scheme": "light"},
    "phone": {"viewport": {"width": 390, "height": 844}, "color_scheme": "dark"},
}


@contextmanager
def page_on(screen="desktop"):
    with sync_playwright() as driver:
        expect.set_options(timeout=LONGEST_WAIT * 1000)
        browser = driver.chromium.launch(executable_path=program("chromium"), args=OFFLINE)
        context = browser.new_context(**SCREENS[screen])
        context.set_default_timeout(LONGEST_WAIT * 1000)
        yield context.new_page()
        browser.close()


def log_in(page, address, username, password):
    page.goto(address)
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Log in").click()
    # Until the page has loaded, it takes text but its script does not listen.
    page.wait_for_url(address)
