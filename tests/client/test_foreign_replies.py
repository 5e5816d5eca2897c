"""A reply from a proxy or another server is never taken for success, or for "nothing stored"."""

import itertools
import pickle
import re
from dataclasses import replace

import pytest

from continuity.client import ContinuityClient
from continuity.errors import (
    ContinuityError,
    Corruption,
    InvalidRequest,
    LengthRequired,
    TooLarge,
    Unavailable,
)
from tests.support.calls import acquire, bind, nothing_changes, refused, resolve, save
from tests.support.proxy import (
    Partial,
    alter_reply,
    alter_request,
    answer,
    cut_reply,
    drop_reply,
    forward,
)
from tests.support.servers import api_url

OK = b"HTTP/1.1 200 OK\r\n"
LATER_ERROR = b'{"code": "quota_used_up", "detail": "No room is left.", "quota": 5}'
FOREIGN = {
    "404 page": answer(404),
    "404 JSON": answer(404, b'{"detail": "Not found."}'),
    "404 of a route": answer(404, b'{"code": "not_found", "detail": "No route."}'),
    "404 of another session": answer(
        404, b'{"code": "not_found", "detail": "", "session_id": "t"}'
    ),
    "502 page": answer(502),
    "200 page": answer(200),
    "200 empty": answer(200, b""),
    "200 other JSON": answer(200, b'{"results": {}, "next": null, "deleted": "no"}'),
    "login redirect": answer(302, Location="/login/"),
    "not HTTP": lambda proxy, request: Partial(request.head),
    "echo in the headers": lambda proxy, request: Partial(b"HTTP/1.1 200 OK\r\n" + request.head),
    "absurd length": lambda proxy, request: Partial(OK + b"Content-Length: %d\r\n\r\n" % 10**20),
    "absurd chunk": lambda proxy, request: Partial(
        OK + b"Transfer-Encoding: chunked\r\n\r\n-5\r\n"
    ),
}
CALLS = [
    lambda client: client.load_session_snapshot("s"),
    lambda client: client.delete_session_snapshot_if_current_revision("s", "sha256:0"),
    lambda client: client.delete_continuity_record("a", fencing_token=1),
    lambda client: client.release_leases([]),
    lambda client: list(client.list_records()),
    lambda client: client.max_fencing_token(),
    resolve,
    acquire,
    save,
    bind,
]


@pytest.mark.parametrize("reply", FOREIGN)
def test_a_foreign_reply_raises_and_no_redirect_is_followed(
    connect, proxy, api_token, caplog, reply
):
    client = connect(proxy.port, retries=0)
    proxy.on("", itertools.repeat(FOREIGN[reply]))
    for call in CALLS:
        with pytest.raises(ContinuityError) as caught:
            call(client)
        assert api_token not in repr(caught.value) + caplog.text
    assert len(proxy.requests) == len(CALLS)


@pytest.mark.parametrize("change", ["/elsewhere/", "/api/continuity/v1/", "/admin/", "/"])
def test_a_wrong_base_url_raises(port_of, api_token, change):
    url = api_url(port_of("gunicorn")).replace("/api/continuity/", change)
    with ContinuityClient(url, api_token) as client, pytest.raises(ContinuityError):
        client.load_session_snapshot("s")


def cut_without_a_length(proxy, request):
    return Partial(re.sub(rb"Content-Length: \d+\r\n", b"", forward(proxy, request))[:-1])


@pytest.mark.parametrize("cut", [cut_reply, cut_without_a_length])
def test_a_truncated_snapshot_is_fetched_again_or_raises(remote, proxy, store, cut):
    save(store)
    proxy.on("", [cut, forward, cut, cut, cut])
    assert remote.load_session_snapshot("s").data == b"state"
    with pytest.raises(ContinuityError):
        remote.load_session_snapshot("s")


def test_bytes_damaged_on_their_way_out_are_corruption(remote, proxy, store):
    save(store)
    proxy.on("", [alter_reply(lambda reply: reply[:-1] + b"X")])
    with refused(Corruption):
        remote.load_session_snapshot("s")


def test_bytes_damaged_on_their_way_in_are_not_stored(remote, proxy):
    proxy.on("", [alter_request(lambda request: replace(request, body=b"STATE"))])
    with refused(InvalidRequest) as caught:
        save(remote)
    assert list(caught.value.fields) == ["revision"]


def test_a_proxy_that_chunks_the_body_erases_nothing(remote, proxy, store):
    def chunked(request):
        head = request.head.replace(b"Content-Length: 5", b"Transfer-Encoding: chunked")
        return replace(request, head=head, body=b"5\r\nstate\r\n0\r\n\r\n")

    save(store, 0)
    proxy.on("", [alter_request(chunked)])
    with refused(LengthRequired):
        save(remote)


def test_a_proxys_body_limit_is_too_large(remote, proxy):
    proxy.on("", [answer(413)])
    with refused(TooLarge, limit=4):
        save(remote)


def test_a_next_link_cannot_lead_the_client_elsewhere(remote, proxy):
    elsewhere = b'{"results": [], "next": "http://127.0.0.1:1/stolen/?cursor=cD1h"}'
    proxy.on("", [answer(200, elsewhere)])
    with nothing_changes():
        assert list(remote.list_records()) == []
    assert proxy.count(r"/v1/records/\?.*cursor=cD1h") == 1


@pytest.mark.parametrize(
    ("status", "attempts", "outcome_unknown"),
    [(409, 1, False), (422, 1, False), (429, 3, False), (500, 1, True), (503, 3, True)],
)
def test_a_later_servers_error_keeps_its_code(remote, proxy, status, attempts, outcome_unknown):
    proxy.on("", itertools.repeat(answer(status, LATER_ERROR)))
    with pytest.raises(ContinuityError) as caught:
        save(remote)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (type(error), error.code, error.status) == (ContinuityError, "quota_used_up", status)
        assert (str(error), error.outcome_unknown) == ("No room is left.", outcome_unknown)
    assert len(proxy.requests) == attempts


def test_an_unknown_refusal_of_a_retry_leaves_the_first_attempt_in_doubt(remote, proxy):
    proxy.on("", [drop_reply, answer(409, LATER_ERROR)])
    with pytest.raises(ContinuityError) as caught:
        save(remote)
    assert (caught.value.code, caught.value.outcome_unknown) == ("quota_used_up", True)


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (409, b'{"code": "quota_used_up"}'),
        (409, b'{"code": 409, "detail": "Conflict"}'),
        (409, b'{"code": "Not a code", "detail": "Conflict"}'),
        (409, b'{"code": "not_found", "detail": "", "session_id": "s"}'),
        (302, LATER_ERROR),
        (504, LATER_ERROR),
    ],
)
def test_what_only_resembles_an_error_is_foreign(connect, proxy, status, body):
    proxy.on("", [answer(status, body)])
    with pytest.raises(Unavailable, match="not Continuity's"):
        connect(proxy.port, retries=0).load_session_snapshot("s")


def test_a_crash_page_points_to_the_log(connect, proxy):
    proxy.on("", [answer(500)])
    with pytest.raises(Unavailable, match="log of the server"):
        resolve(connect(proxy.port, retries=0))
