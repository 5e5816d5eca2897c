"""Who may read an event stream, and that it stops when they no longer may."""

import threading
from base64 import b64encode
from contextlib import closing
from contextvars import ContextVar
from itertools import islice
from types import SimpleNamespace

import pytest
from django.contrib.auth import get_user_model, hashers
from django.contrib.sessions.models import Session
from django.db import OperationalError
from rest_framework.authentication import (
    BaseAuthentication,
    BasicAuthentication,
    SessionAuthentication,
    TokenAuthentication,
)
from rest_framework.authtoken.models import Token

from continuity.api import event_reader, event_stream, reauthentication
from continuity.api.base import StoreView
from continuity.api.tokens import TokenWithGrants
from continuity.errors import Unavailable
from continuity.inbox import Inbox
from continuity.models import AccessGrant
from continuity.protocol.cursors import Cursor
from tests.factories import AccessGrantFactory, TokenFactory
from tests.support.api import BASE, Caller, error_of
from tests.support.event_streams import ROUTE, THREADED, running_turn, values_in

pytestmark = [pytest.mark.by_version, pytest.mark.on_lowest]

FORBIDDEN = (403, "forbidden")
users = get_user_model().objects
WITHDRAWALS = {
    "grant removed": lambda: AccessGrant.objects.all().delete(),
    "grant moved": lambda: AccessGrant.objects.update(prefix="b"),
    "grant lowered": lambda: AccessGrant.objects.update(level="send"),
    "user deactivated": lambda: users.update(is_active=False),
    "user deleted": lambda: users.all().delete(),
    "token deleted": lambda: Token.objects.all().delete(),
    "session deleted": lambda: Session.objects.all().delete(),
    "password changed": lambda: users.update(password=hashers.make_password("new")),
    "user renamed": lambda: users.update(username="new"),
}
CASES = [
    *(("token with grants", each) for each in ["grant removed", "grant moved", "grant lowered"]),
    *(("token with grants", each) for each in ["user deactivated", "token deleted"]),
    ("token", "token deleted"),
    *(("session", each) for each in ["session deleted", "password changed", "user deactivated"]),
    *(("basic", each) for each in ["password changed", "user renamed", "user deactivated"]),
    *(("remembered user", each) for each in ["user deactivated", "user deleted"]),
]


@pytest.fixture(autouse=True)
def quick_heartbeat(monkeypatch):
    monkeypatch.setattr(event_reader, "HEARTBEAT", 0.02)


@pytest.fixture
def open_with(client, store, monkeypatch):
    """open_with("session") is the stream of a user who may read, and has logged in that way."""

    class Remembering(BaseAuthentication):
        def authenticate(self, request):
            return user, None

    def open_with(way):
        token, basic = f"Token {TokenFactory(user=user).key}", b64encode(b"ann:old").decode()
        classes, header = {
            # DRF puts the token's user where SessionAuthentication would find it the next time.
            "token": ([SessionAuthentication, TokenAuthentication], token),
            "token with grants": ([TokenWithGrants], token),
            "session": ([SessionAuthentication], ""),
            "basic": ([SessionAuthentication, BasicAuthentication], f"Basic {basic}"),
            "remembered user": ([Remembering], ""),
        }[way]
        monkeypatch.setattr(StoreView, "authentication_classes", classes)
        if way == "session":
            client.force_login(user)
        return closing(client.get(BASE + ROUTE, HTTP_AUTHORIZATION=header, **THREADED))

    known_by = {"user__username": "ann", "user__password": hashers.make_password("old")}
    user = AccessGrantFactory(prefix="a", level="read", **known_by).user
    Inbox(store).send("a", b"", message_id="m")
    return open_with


def stays_open(writes):
    return list(islice(writes, 3)) == [event_stream.KEEP_ALIVE] * 3


def rest_of(writes):
    """Of a stream that should close. Comments are left out, and their number is bounded."""
    return [each for each in islice(writes, 20) if each != event_stream.KEEP_ALIVE]


def answer(store):
    (inbox := Inbox(store)).handler("a")(lambda turn: turn.emit("secret"))
    inbox.drain()


@pytest.mark.parametrize(("way", "withdrawal"), CASES)
def test_a_stream_closes_when_its_readers_access_is_withdrawn(open_with, way, withdrawal):
    with open_with(way) as reply:
        writes = iter(reply)
        assert stays_open(writes)
        WITHDRAWALS[withdrawal]()
        [last] = rest_of(writes)
    assert last.split()[1] in (b"forbidden", b"not_authenticated")


@pytest.mark.by_database
def test_a_stream_that_is_never_idle_closes_too(store, open_with, monkeypatch):
    monkeypatch.setattr(event_reader, "HEARTBEAT", 0.5)
    with running_turn(store) as tell, open_with("token") as reply:
        values = values_in(reply)
        for number in range(500):
            if number == 3:
                Token.objects.all().delete()
            tell("more")
            if next(values, None) is None:
                break
    assert 3 <= number < 499


def test_nothing_is_read_while_the_readers_access_cannot_be_checked(store, open_with, monkeypatch):
    def unreachable(*arguments):
        raise Unavailable("Away.") from OperationalError()

    with open_with("token") as reply, monkeypatch.context() as outage:
        writes = iter(reply)
        assert stays_open(writes)
        outage.setattr(TokenAuthentication, "authenticate", unreachable)
        assert stays_open(writes)
        answer(store)
        assert next(writes) == event_stream.KEEP_ALIVE
        outage.undo()
        assert list(values_in(writes)) == [b"secret", "done"]


def test_a_password_is_not_hashed_again_for_each_check(open_with, monkeypatch):
    with open_with("basic") as reply:
        monkeypatch.delattr(hashers.MD5PasswordHasher, "verify")
        assert stays_open(iter(reply))


@pytest.mark.parametrize("kept_in", ["context variable", "thread-local"])
def test_a_check_never_looks_for_the_user_in_another_tenants_database(
    open_with, monkeypatch, kept_in
):
    variable, local = ContextVar("tenant", default="other"), threading.local()
    tenant = {
        "context variable": SimpleNamespace(get=variable.get, set=variable.set),
        "thread-local": SimpleNamespace(
            get=lambda: getattr(local, "name", "other"),
            set=lambda name: vars(local).update(name=name),
        ),
    }[kept_in]
    monkeypatch.setattr(reauthentication, "grants_alias", tenant.get)
    tenant.set("default")
    with open_with("token") as reply:
        tenant.set("other")
        closed = [b": not_authenticated\nretry: 1000\n"]
        assert rest_of(reply) == ([] if kept_in == "context variable" else closed)


@pytest.mark.by_database
def test_the_level_send_reads_only_its_own_message(store):
    own, other = (Caller(AccessGrantFactory(level="send").user) for _ in range(2))
    own.send("PUT", "inbox/a/m/", b"hi")
    reply = own.send("GET", ROUTE, **THREADED)
    writes = iter(reply)
    assert stays_open(writes)
    answer(store)
    assert list(values_in(writes)) == [b"secret", "done"]
    assert error_of(other.get(ROUTE)) == FORBIDDEN


def test_a_caller_without_a_grant_on_the_identity_learns_nothing(store):
    outsider = Caller(AccessGrantFactory(prefix="b", level="operate").user)
    assert error_of(Caller().get(ROUTE)) == (401, "not_authenticated")
    assert error_of(outsider.get(ROUTE)) == FORBIDDEN
    assert error_of(outsider.get(ROUTE, after=Cursor(is_end=True).dump("a"))) == FORBIDDEN
