"""Schemathesis against a real server: no server error, and no reply outside the schema."""

import pytest

from tests.support.calls import acquire, bind, save
from tests.support.concurrency import LONGEST_WAIT
from tests.support.databases import database_url
from tests.support.servers import app_server, run_python

pytestmark = pytest.mark.slow

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]


def test_generated_requests_get_replies_that_match_the_schema(store, api_token, tmp_path):
    # "0" is the key that it tries first.
    acquire(store, "0")
    bind(store, identity="0", session_id="0")
    save(store, identity="0", session="0")
    # gunicorn would answer a long URL, and a long poll would outlast Schemathesis's patience.
    any_url = "--limit-request-line", 0
    with app_server("gunicorn", database_url(), *any_url, MAX_LONG_POLLS=0) as port:
        done = run_python(
            *("-m", "schemathesis.cli", "run", f"http://127.0.0.1:{port}/api/schema/"),
            *("--header", f"Authorization: Token {api_token}", "--checks", ",".join(CHECKS)),
            *("--phases", "coverage,fuzzing", "--seed", 1, "--max-examples", 20),
            *("--max-redirects", 0, "--generation-database", "none"),
            *("--suppress-health-check", "all", "--no-color"),
            cwd=tmp_path,
            timeout=10 * LONGEST_WAIT,
            no_proxy="*",
        )
    assert "Tested: 40" in done.stdout
