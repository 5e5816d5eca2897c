"""Follows docs/streaming-chat.md in a new project, as far as a chat in Chromium."""

import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.admin.test_browser import OFFLINE
from tests.contrib.pages import examples_in
from tests.support.concurrency import LONGEST_WAIT
from tests.support.servers import ROOT, environment, free_port, listening, program, run_python

pytestmark = pytest.mark.slow

SETTINGS, URLS, *_ = examples_in("streaming-chat.md")
PROJECT = {"DJANGO_SETTINGS_MODULE": "mysite.settings", "PYTHONPATH": str(ROOT)}
CREATE_USER = "User.objects.create_user('ann', password='password')"
# So long that the reply never ends before the test stops it.
QUESTION = "<img src=x> " + "and so on " * 500


@pytest.fixture
def manage(tmp_path):
    """The new project's manage.py."""
    run_python("-m", "django", "startproject", "mysite", tmp_path)
    for each in ROOT.glob("examples/event_stream.*"):
        shutil.copy(each, tmp_path / "mysite")
    for name, addition in {"settings.py": SETTINGS, "urls.py": URLS}.items():
        with (tmp_path / "mysite" / name).open("a") as file:
            file.write(addition)
    run_python(manage := tmp_path / "manage.py", "migrate", **PROJECT)
    run_python(manage, "shell", "-c", CREATE_USER, **PROJECT)
    return manage


@pytest.fixture
def page(manage):
    port = free_port()
    serve = [sys.executable, manage, "runserver", "--noreload", f"127.0.0.1:{port}"]
    with listening(serve, port, **PROJECT), sync_playwright() as driver:
        expect.set_options(timeout=LONGEST_WAIT * 1000)
        browser = driver.chromium.launch(executable_path=program("chromium"), args=OFFLINE)
        page = browser.new_page()
        page.set_default_timeout(LONGEST_WAIT * 1000)
        page.goto(f"http://127.0.0.1:{port}/")
        yield page
        browser.close()


@pytest.fixture
def start_worker(manage):
    command = [sys.executable, manage, "continuity_worker", "mysite.event_stream.inbox"]
    with ExitStack() as stack:

        def start_worker():
            worker = stack.enter_context(subprocess.Popen(command, env=environment(**PROJECT)))
            stack.callback(worker.kill)
            return worker

        yield start_worker


def test_a_reply_streams_through_a_kill_and_is_saved_as_the_page_shows_it(start_worker, page):
    first = start_worker()
    page.get_by_label("Username").fill("ann")
    page.get_by_label("Password").fill("password")
    page.get_by_role("button", name="Log in").click()
    page.get_by_label("Your message").fill(QUESTION)
    page.get_by_role("button", name="Send").click()
    reply = page.locator(".reply")
    expect(reply).to_contain_text("Question 1 was: <img src=x> and")

    first.kill()
    first.wait()
    reply.evaluate("(reply) => reply.append('DEAD')")
    start_worker()
    expect(reply).not_to_contain_text("DEAD")
    expect(reply).to_contain_text("Question 1 was: <img src=x> and")

    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("button", name="Stop")).to_have_count(0)
    streamed = reply.text_content()
    assert (page.locator("img").count(), len(streamed) < len(QUESTION)) == (0, True)
    page.reload()
    assert (page.locator("img").count(), reply.text_content()) == (0, streamed)
