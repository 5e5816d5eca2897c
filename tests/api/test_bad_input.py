"""Bad input gets a JSON error that names its cause, and changes nothing."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rest_framework.throttling import UserRateThrottle

from continuity.api.base import StoreView
from tests.support.api import RECORD, SAVE, error_of, segment
from tests.support.calls import nothing_changes, save

pytestmark = pytest.mark.by_version

BAD_KEYS = ["", ".", "..", "a ", "a/b", "a\x00", "a\n", "x" * 256]
GRANTS = [{"identity": "a", "fencing_token": 1}]
BODIES = {
    ("POST", "leases/acquire/"): {"identities": ["a"], "holder": "worker", "ttl_ms": 1000},
    ("POST", "leases/renew/"): {"grants": GRANTS, "ttl_ms": 1000, "lock_wait_ms": 0},
    ("POST", "leases/release/"): {"grants": GRANTS},
    ("POST", "leases/revoke/"): GRANTS[0],
    ("POST", "resolve/"): {"identities": ["a"]},
    ("PUT", "records/a/"): RECORD,
}
QUERIES = {
    ("PUT", "snapshots/s/"): SAVE,
    ("DELETE", "records/a/"): {"fencing_token": 1},
    ("DELETE", "snapshots/s/"): {"revision": "sha256:0", "fencing_token": 1},
}


def invalid(field):
    return (400, "invalid_request", field)


@pytest.fixture(autouse=True)
def a_snapshot_that_must_survive(store):
    save(store, 0, token=0)
    with nothing_changes():
        yield


def spoiled(name, good):
    """Wrong values for a field that `good` is right for."""
    if isinstance(good, int):
        return [2**53, -1, 1.5, True, "1", [1], float("nan")]
    if name == "holder":
        return ["", "a\x00", "\ud800", "x" * 256, 5, None]
    if isinstance(good, str):
        return [*BAD_KEYS, "\ud800", 5, None]
    (item,) = good
    if isinstance(item, dict):
        items = [item | {key: bad} for key in item for bad in spoiled(key, item[key])] + [{}, "a"]
    else:
        items = spoiled("identity", item)
    return ["a", {"a": 1}, None, *([item, bad] for bad in items)]


@pytest.mark.parametrize(("method", "route"), BODIES)
def test_a_bad_field_of_a_body_is_named(api, method, route):
    good = BODIES[method, route]
    for name, value in good.items():
        bodies = [good | {name: bad} for bad in spoiled(name, value)]
        if not name.endswith("_ms"):
            bodies.append({key: good[key] for key in good if key != name})
        for body in bodies:
            assert error_of(api.send(method, route, json.dumps(body).encode())) == invalid(name), (
                body
            )


@pytest.mark.parametrize("ttl_ms", [99, 86_400_001])
def test_a_ttl_out_of_range_is_refused(api, ttl_ms):
    reply = api.post("leases/acquire/", identities=["a"], holder="worker", ttl_ms=ttl_ms)
    assert error_of(reply) == invalid("ttl_ms")


@pytest.mark.parametrize(("method", "route"), QUERIES)
def test_a_bad_query_parameter_is_named(api, method, route):
    good = QUERIES[method, route]
    numbers = [2**53, -1, 1.5, "true", "", " 1", "+1", "1_0", "\u0661", "9" * 5000]
    for name, value in good.items():
        wrong = numbers if isinstance(value, int) else BAD_KEYS if name == "identity" else []
        for bad in [*wrong, b"\xff", [value, value]]:
            assert error_of(api.send(method, route, query=good | {name: bad})) == invalid(name), bad


BAD_TIMES = ["", "soon", "1900000000", "2030-01-31", "2030-01-31T09:00:00", "2030-01-31 09:00"]
BAD_TIMES += ["2030-02-30T09:00:00Z", "2030-01-31T09:00:00+25:00", "9999-12-31T23:59:59-23:59"]
BAD_CRONS = ["", "* * * *", "60 * * * *", "0 0 30 2 *", "0 0 */31 * 1#5", "@reboot", "٣ * * * *"]
BAD_CRONS += ["* * * * \x00", "*/0 * * * *", "0," * 128 + "0 * * * *"]
BAD_ZONES = ["", "Mars/Olympus", "Europe", "europe/berlin", "../UTC", "localtime", "UTC\x00"]


@pytest.mark.parametrize(
    ("route", "name", "values"),
    [
        ("inbox/a/m/", "name", BAD_KEYS),
        ("inbox/a/m/", "at", BAD_TIMES),
        ("schedules/a/n/", "cron", BAD_CRONS),
        ("schedules/a/n/", "tz", BAD_ZONES),
    ],
    ids=["name", "at", "cron", "tz"],
)
def test_a_bad_name_time_expression_or_zone_is_named(api, route, name, values):
    for bad in [*values, b"\xff"]:
        reply = api.send("PUT", route, query={"cron": "@daily", name: bad})
        assert error_of(reply) == invalid(name), bad
    assert api.get("inbox/").json()["results"] == []


def test_a_send_with_both_a_time_and_a_delay_is_refused(api):
    reply = api.send("PUT", "inbox/a/m/", query={"at": "2030-01-31T09:00:00Z", "delay_ms": 1})
    assert error_of(reply) == invalid("at")


@pytest.mark.parametrize("route", ["PUT schedules", "DELETE schedules", "DELETE named"])
def test_a_bad_name_in_the_path_is_named(api, route):
    method, path = route.split()
    # A slash makes it another route.
    for key in (each for each in BAD_KEYS if "/" not in each):
        reply = api.send(method, f"{path}/a/{segment(key)}/", query={"cron": "@daily"})
        assert error_of(reply) == invalid("name")


def test_missing_parameters_are_all_named(api):
    assert error_of(api.send("PUT", "snapshots/s/")) == (400, "invalid_request", *SAVE)
    assert error_of(api.send("PUT", "schedules/a/n/")) == invalid("cron")
    assert error_of(api.delete("records/a/")) == invalid("fencing_token")
    assert error_of(api.delete("snapshots/s/")) == invalid("revision")


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE"])
def test_a_bad_key_in_the_path_is_named(api, method):
    query = SAVE | {"revision": "sha256:0"}
    for key in BAD_KEYS:
        assert error_of(api.send(method, f"records/{segment(key)}/")) == invalid("identity")
        reply = api.send(method, f"snapshots/{segment(key)}/", query=query)
        assert error_of(reply) == invalid("session_id")


@pytest.mark.parametrize(
    "body",
    [b"{", b"[]", b"null", b'"text"', b"\xff\xfe\xfd", b"[" * 100_000, b"9" * 5000],
    ids=lambda body: repr(body[:8]),
)
def test_a_body_that_is_not_a_json_object_is_refused(api, body):
    assert error_of(api.send("POST", "resolve/", body)) == invalid("body")


def test_a_fence_cannot_be_passed_off_as_a_token(api):
    fetched = {key: RECORD[key] for key in RECORD if key != "fencing_token"} | {"fence": 1}
    reply = api.send("PUT", "records/a/", json.dumps(fetched).encode())
    assert error_of(reply) == invalid("fencing_token")


def test_bytes_that_differ_from_their_revision_are_refused(api):
    assert error_of(api.save(revision="sha256:" + "0" * 64)) == invalid("revision")


def test_a_body_needs_a_valid_content_length(api):
    assert error_of(api.save(meta={"CONTENT_LENGTH": ""})) == (411, "length_required")
    assert error_of(api.save(meta={"CONTENT_LENGTH": "-1"})) == invalid("Content-Length")


def test_limits_are_judged_before_the_body_is_read(api, configure):
    configure(MAX_BATCH=2)
    # The test client fails any read beyond the few bytes that are really there.
    snapshot = api.save(meta={"CONTENT_LENGTH": str(64 * 2**20 + 1)})
    assert (error_of(snapshot), snapshot.json()["limit"]) == ((413, "too_large"), 64 * 2**20)
    schedule = api.send("PUT", "schedules/a/n/?cron=@daily", b"x", CONTENT_LENGTH=str(2**20 + 1))
    assert (error_of(schedule), schedule.json()["limit"]) == ((413, "too_large"), 2**20)
    assert error_of(api.send("POST", "resolve/", b"{}", CONTENT_LENGTH="3000000"))[0] == 413
    assert api.post("resolve/", identities=["a", "b", "c"]).json()["limit"] == 2


def test_a_full_batch_may_pass_djangos_upload_limit(api):
    identities = [f"{n:04}" + "é" * 125 for n in range(5000)]
    assert len(json.dumps(identities)) > 3_000_000
    assert list(api.post("resolve/", identities=identities).json()["results"]) == identities


def test_drfs_and_djangos_refusals_have_the_same_shape(api):
    not_allowed = api.get("leases/acquire/")
    assert (error_of(not_allowed), not_allowed["Allow"]) == (
        (405, "method_not_allowed"),
        "POST, OPTIONS",
    )
    for content_type in ("text/plain", "multipart/form-data", "application/x-www-form-urlencoded"):
        reply = api.send("POST", "resolve/", b"identities=a", content_type)
        assert error_of(reply) == (415, "unsupported_media_type")
    crowded = api.get("records/", **{f"p{n}": 1 for n in range(2000)})
    assert error_of(crowded) == (400, "invalid_request")


def test_the_hosts_throttle_applies(api, monkeypatch):
    class OneAMinute(UserRateThrottle):
        rate = "1/min"

    monkeypatch.setattr(StoreView, "throttle_classes", [OneAMinute])
    assert api.get("fencing/").status_code == 200
    throttled = api.get("fencing/")
    assert error_of(throttled) == (429, "throttled")
    assert 0 < int(throttled["Retry-After"]) <= 60


@pytest.mark.parametrize("route", ["", "nothing/", "snapshots/s", "records"])
def test_a_wrong_route_names_no_key(api, route):
    for method in ("GET", "POST"):
        reply = api.send(method, route)
        assert (reply.status_code, set(reply.json())) == (404, {"code", "detail"})


def test_the_accept_header_is_ignored(api):
    for accept in ("text/html", "application/octet-stream", "application/json; indent=x"):
        assert api.send("GET", "snapshots/s/", HTTP_ACCEPT=accept).content == b"state"
        reply = api.send("GET", "records/a/", query={"format": "api"}, HTTP_ACCEPT=accept)
        assert error_of(reply) == (404, "not_found")


any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(identities=any_json, grant=st.fixed_dictionaries(dict.fromkeys(GRANTS[0], any_json)))
def test_no_json_body_causes_a_server_error(api, identities, grant):
    assert api.post("resolve/", identities=identities).status_code in (200, 400)
    assert api.post("leases/renew/", grants=[grant]).status_code in (200, 400)


WATCH = {"kind": "version", "key": "a"}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"subscriptions": {"a": 1}}, (400, "invalid_request", "subscriptions")),
        ({"subscriptions": [{"kind": "queue", "key": 1}]}, (400, "invalid_request", "key")),
        ({"subscriptions": [{**WATCH, "seen": 1}]}, (400, "invalid_request", "seen")),
        ({"subscriptions": [{**WATCH, "kind": "other"}]}, (400, "invalid_request", "kind")),
        ({"subscriptions": [{**WATCH, "kind": "queue"}]}, (400, "invalid_request", "holder")),
        ({"subscriptions": [{**WATCH, "key": "a/b"}]}, (400, "invalid_request", "identity")),
        ({"subscriptions": [{**WATCH, "key": "a\x00"}]}, (400, "invalid_request", "identity")),
        ({"subscriptions": [], "wait_ms": 25_001}, (400, "invalid_request", "wait_ms")),
        ({"subscriptions": [WATCH] * 1001}, (413, "too_large")),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_poll_is_refused_by_its_field(api, body, expected):
    assert error_of(api.private("waiting/poll/", **body)) == expected
