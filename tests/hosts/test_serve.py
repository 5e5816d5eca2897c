import re
import subprocess
import sys
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

import pytest

from tests.support.servers import free_port, listening

pytestmark = [pytest.mark.by_version, pytest.mark.slow]


@pytest.mark.only_on("sqlite")
def test_the_printed_login_and_token_work_and_static_files_are_served(tmp_path):
    port = free_port()
    command = [sys.executable, "-m", "project.serve", "--port", port]
    database = f"sqlite:///{tmp_path}/db"
    with listening(command, port, stdout=subprocess.PIPE, DATABASE_URL=database) as server:
        with server.stdout as lines:
            printed = dict(re.split(r":\s+", next(lines).decode().strip()) for _ in range(6))
        browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())

        def fetch(url, form=None, **headers):
            with browser.open(Request(url, form and urlencode(form).encode(), headers)) as reply:
                return reply.read().decode()

        login = fetch(printed["Admin"])
        form = {
            "username": printed["Username"],
            "password": printed["Password"],
            "csrfmiddlewaretoken": re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', login)[1],
        }
        fetch(f"{printed['Admin']}login/?next=/admin/", form)
        assert all("Access grants" in fetch(printed["Admin"]) for _ in range(6))
        stylesheet = re.search(r'href="(/static/[^"]+\.css)"', login)[1]
        assert "body" in fetch(f"http://127.0.0.1:{port}{stylesheet}")
        assert all("swagger" in fetch(printed[each]) for each in ("API", "API docs"))
        reply = fetch(f"{printed['API']}v1/fencing/", Authorization=f"Token {printed['API token']}")
        assert reply == '{"max_fencing_token":0}'
