import base64

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.api import BASE, error_of
from tests.support.calls import acquire, bind, expire, fill, save

ROUTES = ["records/", "leases/", "snapshots/"]


def listed(reply):
    return [row["identity"] for row in reply.json()["results"]]


def test_ten_thousand_rows_are_paged_with_two_queries_each_and_no_payload(api):
    keys = fill(10_000)
    for route in ROUTES:
        assert listed(api.get(route)) == keys[:100]
        with CaptureQueriesContext(connection) as captured:
            assert listed(api.get(route, page_size=5000)) == keys[:1000]
        assert len(captured) == 2
        assert "payload" not in captured[1]["sql"]


@pytest.mark.parametrize("route", ROUTES)
def test_next_leads_through_every_row_once(api, store, route):
    keys = sorted(["a", "A", "b&c=d", "a+b", "支援", "%", "#"])
    for key in keys:
        acquire(store, key)
        bind(store, identity=key, session_id=key)
        save(store, identity=key, session=key)
    reply = api.get(route, page_size=2)
    seen = listed(reply)
    while following := reply.json()["next"]:
        reply = api.send("GET", following.partition(BASE)[2])
        seen += listed(reply)
    assert seen == keys


def test_filters(api, store):
    for key, holder in (("team_a:1", "one"), ("TEAM_A:1", "one "), ("teamXa:1", "two")):
        acquire(store, key, holder)
        bind(store, identity=key, session_id=f"of-{key}")
        save(store, identity=key, session=f"of-{key}")
    expire("teamXa:1")
    assert listed(api.get("leases/", prefix="team_a:")) == ["team_a:1"]
    assert listed(api.get("leases/", holder="one ")) == ["TEAM_A:1"]
    assert listed(api.get("leases/", live="false")) == ["teamXa:1"]
    assert listed(api.get("leases/", live="True", prefix="team")) == ["team_a:1"]
    assert len(listed(api.get("records/", prefix=""))) == 3
    assert listed(api.get("records/", session_id="of-team_a:1")) == ["team_a:1"]
    assert listed(api.get("snapshots/", identity="TEAM_A:1")) == ["TEAM_A:1"]
    assert listed(api.get("snapshots/", session_id="of-teamXa:1")) == ["teamXa:1"]


@pytest.mark.parametrize(
    ("route", "name", "value"),
    [
        ("records/", "prefix", "a\x00"),
        ("records/", "session_id", ""),
        ("snapshots/", "identity", "a "),
        ("leases/", "holder", "a\x00"),
        ("leases/", "live", "maybe"),
        ("leases/", "page_size", "0"),
        ("leases/", "page_size", "many"),
        ("leases/", "cursor", "é"),
        ("leases/", "cursor", base64.b64encode(b"p=%00")),
        ("leases/", "cursor", base64.b64encode(b"o=x")),
    ],
)
def test_a_bad_parameter_is_named(api, route, name, value):
    assert error_of(api.get(route, **{name: value})) == (400, "invalid_request", name)
