"""A request takes memory in proportion to what its route may validly hold."""

import json

import pytest
from django.test import Client
from rest_framework.authentication import SessionAuthentication

from continuity.api.base import StoreView
from tests.factories import AccessGrantFactory, UserFactory
from tests.support.api import BASE, RECORD, Caller, error_of
from tests.support.memory import measured

MB = 10**6
TOO_LARGE = (413, "too_large")
BATCH_ROUTES = ["leases/acquire/", "leases/renew/", "leases/release/", "resolve/"]
ITEMS = [b"[]", b"{}", b"0", b"1.5", b'"ab"', b'{"a":0}', b"[[[[[[[[]]]]]]]]", b'"\\\\",[]']


def list_of(item, size=10 * MB):
    return b'{"identities":[' + (item + b",") * (size // (len(item) + 1)) + b"0]}"


@pytest.fixture(autouse=True)
def loaded(api):
    """The first request imports the views and builds the schema."""
    api.post("resolve/", identities=[])


def assert_refused_unparsed(api, route, body):
    reply, peak = measured(api.send, "POST", route, body)
    assert error_of(reply) == TOO_LARGE
    assert "keys and values" in reply.json()["detail"]
    assert peak < 4 * len(body)


@pytest.mark.parametrize("item", ITEMS, ids=bytes.decode)
def test_a_long_list_of_small_values_is_refused_unparsed(api, item):
    assert_refused_unparsed(api, "resolve/", list_of(item))


@pytest.mark.parametrize("route", BATCH_ROUTES)
def test_many_unknown_fields_are_refused_unparsed_on_each_batch_route(api, route):
    assert_refused_unparsed(api, route, b"{%b}" % b",".join(b'"%d":0' % n for n in range(800_000)))


def test_another_encoding_hides_no_values(api):
    # In UTF-16, one byte of this character is a quotation mark.
    text = '["\u2200",' + "[]," * MB + "0]"
    assert_refused_unparsed(api, "resolve/", text.encode("utf-16"))


def test_a_sessions_csrf_check_reads_within_the_same_limits(monkeypatch):
    monkeypatch.setattr(StoreView, "authentication_classes", [SessionAuthentication])
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(UserFactory())
    browser.cookies["csrftoken"] = "a" * 32
    reply = browser.post(f"{BASE}resolve/", list_of(b"[]"), "application/json")
    assert error_of(reply) == TOO_LARGE


@pytest.mark.parametrize(
    ("method", "route", "fields"),
    [
        ("POST", "leases/revoke/", {"identity": "a", "fencing_token": 1}),
        ("PUT", "records/a/", RECORD),
    ],
)
def test_a_route_without_a_batch_takes_64_kib(api, method, route, fields):
    body = json.dumps(fields | {"ignored": [[]] * 10_000}).encode().ljust(64 * 1024)
    assert api.send(method, route, body).status_code == 200
    reply = api.send(method, route, body + b" ")
    assert (error_of(reply), reply.json()["limit"]) == (TOO_LARGE, 64 * 1024)


@pytest.mark.parametrize(
    "content_type", ["application/x-www-form-urlencoded", "multipart/form-data; boundary=a"]
)
def test_a_form_is_not_read(api, content_type):
    body = b"a=1&" * MB
    reply, peak = measured(api.send, "POST", "resolve/", body, content_type)
    assert error_of(reply) == (415, "unsupported_media_type")
    assert peak < 1.5 * len(body)


def test_a_refusal_does_not_grow_with_the_number_of_bad_items(api):
    assert len(api.post("resolve/", identities=["a b"] * 50_000).content) < 1000
    outsider = Caller(AccessGrantFactory(prefix="b").user)
    reply = outsider.post("leases/renew/", grants=[{"identity": "a", "fencing_token": 1}] * 20_000)
    assert reply.json()["identities"] == ["a"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_punctuation_inside_an_identity_is_not_counted(api, encoding):
    identities = [f"{n:04}" + '[{,"\\' * 50 for n in range(5000)]
    reply = api.send("POST", "resolve/", json.dumps({"identities": identities}).encode(encoding))
    assert list(reply.json()["results"]) == identities


def test_a_full_batch_of_whole_grants_may_be_escaped_indented_and_repeated(api):
    grant = {"fencing_token": 2**53 - 1, "holder": "worker", "ttl_ms": 1000, "status": "acquired"}
    grants = [{"identity": f"{n:04}" + "é" * 125, **grant} for n in range(5000)]
    body = json.dumps({"grants": grants * 2}, indent=2).encode()
    assert len(api.send("POST", "leases/renew/", body).json()["results"]) == 5000
