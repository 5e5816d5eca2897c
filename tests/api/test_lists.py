import base64

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from continuity.inbox import Inbox
from tests.support.api import BASE, error_of
from tests.support.calls import acquire, bind, expire, fill, save

pytestmark = [pytest.mark.by_database, pytest.mark.on_lowest]

ROUTES = ["records/", "leases/", "snapshots/"]


def listed(reply):
    return [row["identity"] for row in reply.json()["results"]]


def test_ten_thousand_rows_are_paged_with_two_queries_each_and_no_payload(api):
    keys = fill(10_000)
    for route in ROUTES:
        assert listed(api.get(route)) == keys[:100]
        with CaptureQueriesContext(connection) as captured:
            assert listed(api.get(route, page_size=5000)) == keys[:1000]
        sent = [query["sql"] for query in captured]
        assert len(sent) == 2
        assert "payload" not in sent[1]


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


@pytest.mark.parametrize("page_size", [1, 2])
def test_next_leads_through_every_schedule_once(api, store, page_size):
    keys = sorted(["a", "A", "a+b", "b&c=d", "支援", "%", "#"])
    expected = [(identity, name) for identity in keys[2:5] for name in keys]
    for identity, name in reversed(expected):
        Inbox(store).schedule(identity, name, b"", cron="@daily")
    seen, following = [], f"{BASE}schedules/?page_size={page_size}"
    while following:
        page = api.send("GET", following.partition(BASE)[2]).json()
        seen += [(row["identity"], row["name"]) for row in page["results"]]
        following = page["next"]
    assert seen == expected
    assert listed(api.get("schedules/", identity="a")) == ["a"] * len(keys)
    assert listed(api.get("schedules/", prefix="a+")) == ["a+b"] * len(keys)


@pytest.mark.parametrize(
    ("route", "column"), [("snapshots/s/history/", "entry"), ("events/", "fencing_token")]
)
@pytest.mark.parametrize("page_size", [1, 2, 6])
def test_history_and_events_are_paged_newest_first(api, store, route, column, page_size):
    for version in range(1, 7):
        save(store, version, token=acquire(store).fencing_token)
    seen, following = [], f"{BASE}{route}?page_size={page_size}"
    while following:
        page = api.send("GET", following.partition(BASE)[2]).json()
        seen.append([row[column] for row in page["results"]])
        following = page["next"]
    assert seen == [list(range(at, at - page_size, -1)) for at in range(6, 0, -page_size)]


def test_a_missing_entry_names_its_session_and_a_bad_one_its_field(api, store):
    save(store)
    missing = api.get("snapshots/s/history/2/")
    assert (missing.status_code, missing.json()["session_id"]) == (404, "s")
    for entry in ("-1", "1.0", "x", "9" * 30, ""):
        assert error_of(api.get(f"snapshots/s/history/{entry}/")) == (
            400,
            "invalid_request",
            "entry",
        )


def test_each_filter_narrows_its_list(api, store):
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
        ("schedules/", "identity", "a "),
        ("schedules/", "cursor", base64.b64encode(b"p=a")),
        ("schedules/", "cursor", base64.b64encode(b"p=a/%00")),
        ("events/", "kind", "a\x00"),
        ("events/", "cursor", base64.b64encode(b"p=x")),
        ("events/", "cursor", base64.b64encode(b"p=" + b"9" * 30)),
        ("snapshots/s/history/", "cursor", base64.b64encode(b"p=-1")),
        ("snapshots/s/history/", "page_size", "0"),
        ("leases/", "cursor", base64.b64encode(b"p=%00")),
        ("leases/", "cursor", base64.b64encode(b"o=x")),
    ],
)
def test_a_bad_parameter_is_named(api, route, name, value):
    assert error_of(api.get(route, **{name: value})) == (400, "invalid_request", name)
