"""`make chat`, as a person uses it in Chromium."""

import os
import re
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from examples.support.model import OFFERS, STORY
from tests.support.chromium import SCREENS, log_in, page_on
from tests.support.servers import free_port, listening

pytestmark = pytest.mark.slow


@pytest.fixture
def site(tmp_path):
    command = [sys.executable, "-m", "examples.support", "--port", port := free_port()]
    variables = {"SUPPORT_DATABASE": str(tmp_path / "db"), "MODEL": ""}
    with listening(command, port, stdout=subprocess.PIPE, **variables) as process:
        printed = [process.stdout.readline().decode().split()[-1] for _ in range(4)]
        yield SimpleNamespace(login=printed[:3], worker=int(printed[3]))
    process.stdout.close()


@pytest.fixture(params=SCREENS)
def page(request, site):
    fetched, errors = [], []
    with page_on(request.param) as page:
        page.on("request", lambda request: fetched.append(request.url))
        page.on("pageerror", lambda error: errors.append(error.message))
        log_in(page, *site.login)
        yield page
        assert page.locator("main").evaluate("main => main.scrollWidth <= innerWidth")
    assert (errors, [each for each in fetched if not each.startswith(site.login[0])]) == ([], [])


def write(page, text):
    page.get_by_label("Your message").fill(text)
    page.keyboard.press("Enter")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def replies(page):
    return page.locator(".assistant > p")


def test_a_reply_streams_through_a_reload_a_second_message_a_kill_and_a_stop(site, page):
    whole = re.compile(f"^({'|'.join(map(re.escape, OFFERS))})$")
    button(page, "Hello!").click()
    expect(replies(page)).to_have_count(1)
    page.reload()
    write(page, markup := f"<img src=x> {'w' * 200}")
    expect(page.locator(".user > p")).to_have_text(["Hello!", markup])
    expect(replies(page)).to_have_count(2)
    os.kill(site.worker, signal.SIGKILL)
    expect(replies(page)).to_have_text([whole, whole])
    expect(button(page, "Stop")).to_be_hidden()
    roles = page.locator("article").evaluate_all("all => all.map(each => each.className)")
    assert (roles, page.locator("img").count()) == (["user", "assistant"] * 2, 0)

    write(page, "Tell me a story")
    expect(replies(page)).to_have_count(3)
    button(page, "Stop").click()
    expect(button(page, "Stop")).to_be_hidden()
    said = replies(page).all_text_contents()
    assert STORY.startswith(said[-1])
    assert said[-1] != STORY
    page.reload()
    expect(replies(page)).to_have_text(said)
    expect(replies(page).last).to_be_in_viewport()


def test_a_refund_is_corrected_approved_after_a_reload_and_followed_up(site, page):
    cards = page.locator(".tool")
    write(page, "Refund order 66")
    expect(button(page, "Approve")).to_be_visible()
    write(page, "No sorry, order 67")
    expect(cards).to_have_text([re.compile("66Not approved"), re.compile("67.*Approve")])
    page.reload()
    button(page, "Approve").click()
    expect(cards.last).to_contain_text("receipt 1 for order 67")
    expect(replies(page).last).to_contain_text("has your refund arrived?")
    expect(replies(page).last).to_be_in_viewport()

    write(page, "Refund order 67")
    expect(replies(page).last).to_contain_text("refunded already, so I have not paid it again.")
    page.get_by_role("button", name="Log out").click()
    page.goto(site.login[0])
    expect(button(page, "Log in")).to_be_visible()
