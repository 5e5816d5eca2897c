"""Follows docs/quickstart.md in a new project, as far as its chat in Chromium."""

import re
import subprocess
import sys
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.contrib.pages import examples_in
from tests.support.chromium import log_in, page_on
from tests.support.servers import ROOT, environment, free_port, listening, run_python

pytestmark = pytest.mark.slow

SETTINGS, HANDLER, URLS, *_, API_SETTINGS = examples_in("quickstart.md")
[PAGE] = re.findall(r"```html\n(.*?)```", (ROOT / "docs/quickstart.md").read_text(), re.S)
FILES = {
    "settings.py": SETTINGS + API_SETTINGS,
    "chat.py": HANDLER,
    "urls.py": URLS,
    "chat.html": PAGE,
}
PROJECT = {"DJANGO_SETTINGS_MODULE": "mysite.settings", "PYTHONPATH": str(ROOT)}
CREATE_USER = "User.objects.create_user('ann', password='password')"
# So long that the reply never ends before the test stops it.
QUESTION = "<img src=x> " + "and so on " * 500


@pytest.fixture
def manage(tmp_path):
    """The new project's manage.py."""
    run_python("-m", "django", "startproject", "mysite", tmp_path)
    for name, addition in FILES.items():
        with (tmp_path / "mysite" / name).open("a") as file:
            file.write(addition)
    run_python(manage := tmp_path / "manage.py", "migrate", **PROJECT)
    run_python(manage, "shell", "-c", CREATE_USER, **PROJECT)
    return manage


@pytest.fixture
def page(manage):
    port = free_port()
    serve = [sys.executable, manage, "runserver", "--noreload", f"127.0.0.1:{port}"]
    with listening(serve, port, **PROJECT), page_on() as page:
        log_in(page, f"http://127.0.0.1:{port}/", "ann", "password")
        yield page


@pytest.fixture
def start_worker(manage):
    command = [sys.executable, manage, "continuity_worker", "mysite.chat.inbox"]
    with ExitStack() as stack:

        def start_worker():
            worker = stack.enter_context(subprocess.Popen(command, env=environment(**PROJECT)))
            stack.callback(worker.kill)
            return worker

        yield start_worker


def test_a_reply_streams_through_a_reload_and_a_kill_until_it_is_stopped(start_worker, page):
    first, reply = start_worker(), page.locator("#reply")
    page.get_by_label("Your message").fill(QUESTION)
    page.get_by_role("button", name="Send").click()
    expect(reply).to_contain_text("You wrote: <img src=x> and")
    page.reload()
    expect(reply).to_contain_text("You wrote: <img src=x> and")

    first.kill()
    reply.evaluate("(reply) => reply.append('DEAD')")
    start_worker()
    expect(reply).not_to_contain_text("DEAD")
    expect(reply).to_contain_text("You wrote: <img src=x> and")

    page.get_by_role("button", name="Stop").click()
    whole = page.evaluate("fetch('/chat/ai-sdk/first/stream').then((each) => each.text())")
    assert whole.endswith('{"type":"finish"}\n\ndata: [DONE]\n\n')
    assert page.locator("img").count() == 0
