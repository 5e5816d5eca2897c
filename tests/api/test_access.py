import base64
import json
from functools import partial
from types import SimpleNamespace

import pytest
from django.contrib.auth import get_user_model
from rest_framework.authentication import (
    BaseAuthentication,
    BasicAuthentication,
    SessionAuthentication,
    TokenAuthentication,
)

from continuity.api.base import StoreView
from continuity.inbox import Inbox
from continuity.models import AccessGrant
from continuity.protocol.wire import PRIVATE
from tests.factories import AccessGrantFactory, UserFactory
from tests.support.api import Caller, error_of, result_of
from tests.support.calls import acquire, bind, nothing_changes, save
from tests.support.databases import scalar

pytestmark = [
    pytest.mark.by_database,
    pytest.mark.by_driver,
    pytest.mark.by_version,
    pytest.mark.on_lowest,
]

LEVELS = ["monitor", "send", "read", "write", "operate"]
FORBIDDEN = (403, "forbidden")


def grant(identity):
    return {"identity": identity, "fencing_token": 1}


# Each call's session has the name of its identity.
CALLS = {
    "resolve": ("read", lambda api, key: api.post("resolve/", identities=["team_a:0", key])),
    "get record": ("read", lambda api, key: api.get(f"records/{key}/")),
    "load": ("read", lambda api, key: api.get(f"snapshots/{key}/")),
    "load current": ("read", lambda api, key: api.get(f"current/{key}/")),
    "list history": ("read", lambda api, key: api.get(f"snapshots/{key}/history/")),
    "load entry": ("read", lambda api, key: api.get(f"snapshots/{key}/history/1/")),
    "list events": ("read", lambda api, key: api.get("events/", identity=key)),
    "list snapshots": ("read", lambda api, key: api.get("snapshots/", identity=key)),
    "list schedules": ("read", lambda api, key: api.get("schedules/", identity=key)),
    "schedule": (
        "write",
        lambda api, key: api.send("PUT", f"schedules/{key}/n/", query={"cron": "@daily"}),
    ),
    "unschedule": ("write", lambda api, key: api.delete(f"schedules/{key}/n/")),
    "acquire": (
        "write",
        lambda api, key: api.post("leases/acquire/", identities=["team_a:0", key], holder="me"),
    ),
    "renew": ("write", lambda api, key: api.post("leases/renew/", grants=[grant(key)])),
    "release": ("write", lambda api, key: api.post("leases/release/", grants=[grant(key)])),
    "join": (
        "write",
        lambda api, key: api.private("waiting/join/", identity=key, holder="me"),
    ),
    "leave": (
        "write",
        lambda api, key: api.private("waiting/leave/", identity=key, holder="me"),
    ),
    "stalled": (
        "write",
        lambda api, key: api.private("waiting/stalled/", identity=key),
    ),
    "upsert": ("write", lambda api, key: api.bind(key, session_id=key)),
    "delete record": ("write", lambda api, key: api.delete(f"records/{key}/", fencing_token=1)),
    "save": ("write", lambda api, key: api.save(session=key, identity=key, checkpoint_version=2)),
    "delete snapshot": (
        "write",
        lambda api, key: api.delete(f"snapshots/{key}/", revision="sha256:0", fencing_token=1),
    ),
    "revoke": ("operate", lambda api, key: api.post("leases/revoke/", **grant(key))),
    "erase": ("operate", lambda api, key: api.post("erase/", identity=key)),
}
OUTSIDE = ["teamXa:1", "TEAM_A:1", "team_a"]


def caller(level, prefix="team_a:"):
    return Caller(AccessGrantFactory(prefix=prefix, level=level).user)


def basic(name):
    return "Basic " + base64.b64encode(f"{name}:password".encode()).decode()


def authenticate_with(monkeypatch, find_user):
    class HostsOwn(BaseAuthentication):
        def authenticate(self, request):
            return find_user(), None

    monkeypatch.setattr(StoreView, "authentication_classes", [HostsOwn])


@pytest.fixture(autouse=True)
def agents(store):
    for key in ["team_a:1", *OUTSIDE]:
        acquire(store, key)
        bind(store, identity=key, session_id=key)
        save(store, identity=key, session=key)


@pytest.mark.parametrize("name", CALLS)
def test_a_call_needs_its_level_on_its_identities(name):
    needed, call = CALLS[name]
    with nothing_changes():
        assert error_of(call(Caller(), "team_a:1")) == (401, "not_authenticated")
        assert error_of(call(Caller(UserFactory(is_staff=True)), "team_a:1")) == FORBIDDEN
        for level in LEVELS[: LEVELS.index(needed)]:
            assert error_of(call(caller(level), "team_a:1")) == FORBIDDEN
        for key in OUTSIDE:
            assert error_of(call(caller("operate"), key)) == FORBIDDEN
    assert call(caller(needed), "team_a:1").status_code in (200, 204)
    assert call(caller("operate"), "team_a:1").status_code in (200, 204, 409)


@pytest.mark.parametrize("route", ["records/", "leases/", "snapshots/", "schedules/"])
def test_lists_show_only_what_the_caller_may_read(store, route):
    for key in ["team_a:1", *OUTSIDE]:
        Inbox(store).schedule(key, "n", b"", cron="@daily")
    assert Caller().get(route)["WWW-Authenticate"] == "Token"
    assert error_of(Caller(UserFactory()).get(route)) == FORBIDDEN
    assert [row["identity"] for row in caller("read").get(route).json()["results"]] == ["team_a:1"]
    assert len(caller("read", prefix="").get(route).json()["results"]) == 4


@pytest.mark.parametrize(
    ("method", "route"),
    [
        ("PUT", "schedules/team_a:1/n/?cron=@daily"),
        ("POST", f"{PRIVATE}turns/team_a:1/m/end/"),
        ("POST", f"{PRIVATE}turns/end/"),
    ],
)
def test_a_request_without_write_access_is_refused_before_its_body_is_read(method, route):
    # The test client fails any read beyond the one byte that is really there.
    for level in ("send", "read"):
        assert error_of(caller(level).send(method, route, b"x", CONTENT_LENGTH="9")) == FORBIDDEN


def test_a_poll_says_nothing_of_the_identities_that_the_caller_may_not_read():
    def forbidden(level, **asked):
        return [state == "forbidden" for state in result_of(caller(level).poll(**asked))["states"]]

    keys, outside = ["team_a:1", *OUTSIDE], [True] * len(OUTSIDE)
    waiters = [f"{key}/me" for key in keys]
    assert error_of(Caller(UserFactory()).poll(version=keys, queue=waiters)) == FORBIDDEN
    assert forbidden("read", version=keys) == forbidden("write", queue=waiters) == [False, *outside]
    assert all(forbidden("read", queue=waiters))


def test_each_grant_has_its_own_level():
    user = AccessGrantFactory(prefix="", level="read").user
    AccessGrantFactory(user=user, prefix="TEAM", level="write")
    assert Caller(user).bind("TEAM_A:1", session_id="new").status_code == 200
    assert error_of(Caller(user).bind("team_a:1", session_id="newer")) == FORBIDDEN


def test_a_user_may_have_very_many_grants():
    user = UserFactory()
    prefixes = [f"team_a:{n}" for n in range(1500)]
    AccessGrant.objects.bulk_create(
        AccessGrant(user=user, prefix=p, level="read") for p in prefixes
    )
    assert len(Caller(user).get("records/").json()["results"]) == 1


def test_fencing_needs_an_empty_prefix():
    assert error_of(caller("operate").get("fencing/")) == FORBIDDEN
    assert caller("read", prefix="").get("fencing/").status_code == 200


def test_a_foreign_session_is_forbidden_even_without_a_snapshot_and_its_owner_is_not_named(
    store,
):
    bind(store, identity="secret", session_id="bound-only")
    api = caller("write")
    for reply in (
        api.get("snapshots/bound-only/"),
        api.delete("snapshots/bound-only/", revision=""),
    ):
        assert error_of(reply) == FORBIDDEN
        assert "secret" not in json.dumps(reply.json())
    assert error_of(api.get("snapshots/nobodys/")) == (404, "not_found")


def test_a_reader_cannot_even_try_to_delete():
    assert error_of(caller("read").delete("snapshots/nobodys/", revision="")) == FORBIDDEN


def test_a_refused_renewal_names_the_identities_at_fault():
    reply = caller("write").post("leases/renew/", grants=[*map(grant, ["team_a:1", *OUTSIDE])])
    assert (error_of(reply), reply.json()["identities"]) == (FORBIDDEN, OUTSIDE)


def test_a_withdrawn_grant_stops_the_next_call():
    given = AccessGrantFactory()
    api = Caller(given.user)
    assert api.get("records/").status_code == 200
    given.delete()
    assert error_of(api.get("records/")) == FORBIDDEN


def test_an_inactive_superuser_is_not_let_in():
    reply = Caller(UserFactory(superuser=True, is_active=False)).get("records/")
    assert error_of(reply) == (401, "not_authenticated")


def test_drfs_default_authentication_refuses_with_401_and_a_challenge(monkeypatch):
    defaults = [SessionAuthentication, BasicAuthentication]
    monkeypatch.setattr(StoreView, "authentication_classes", defaults)
    for meta in ({}, {"HTTP_AUTHORIZATION": basic("a\x00b")}):
        reply = Caller().send("GET", "records/", **meta)
        assert error_of(reply) == (401, "not_authenticated")
        assert reply["WWW-Authenticate"].startswith("Basic")


@pytest.mark.parametrize("kind", [TokenAuthentication, type("Own", (TokenAuthentication,), {})])
def test_a_token_with_nul_is_not_valid(monkeypatch, kind):
    monkeypatch.setattr(StoreView, "authentication_classes", [kind])
    reply = Caller().send("GET", "records/", HTTP_AUTHORIZATION="Token a\x00b")
    assert error_of(reply) == (401, "not_authenticated")


def test_a_name_that_cannot_be_encoded_is_not_valid(monkeypatch):
    """A JSON web token can carry one."""
    authenticate_with(monkeypatch, lambda: get_user_model().objects.get(username="\ud800"))
    assert error_of(Caller().get("records/")) == (401, "not_authenticated")


@pytest.mark.only_on("mysql")
def test_a_name_outside_the_columns_character_set_is_not_valid(monkeypatch):
    monkeypatch.setattr(StoreView, "authentication_classes", [BasicAuthentication])
    column = "ALTER TABLE auth_user MODIFY username varchar(150) {} NOT NULL"
    scalar(column.format("CHARACTER SET utf8mb3"))
    try:
        reply = Caller().send("GET", "records/", HTTP_AUTHORIZATION=basic("\N{ROBOT FACE}"))
    finally:
        scalar(column.format(""))
    assert error_of(reply) == (401, "not_authenticated")


def test_a_bug_in_the_hosts_authentication_is_not_blamed_on_the_caller(monkeypatch):
    authenticate_with(monkeypatch, lambda: int("a bug"))
    with pytest.raises(ValueError, match="a bug"):
        Caller().get("records/")


@pytest.mark.parametrize("key", [{}, {"pk": None}, {"pk": "a name"}], ids=str)
def test_a_user_with_no_key_in_the_user_table_has_no_grant(monkeypatch, key):
    AccessGrantFactory()
    authenticate_with(monkeypatch, lambda: SimpleNamespace(is_authenticated=True, **key))
    assert error_of(Caller().get("records/")) == FORBIDDEN


def test_a_made_up_user_gets_in_as_a_superuser_or_by_its_key(monkeypatch):
    for known_by in ({"is_superuser": True}, {"pk": str(AccessGrantFactory().user.pk)}):
        authenticate_with(monkeypatch, partial(SimpleNamespace, is_authenticated=True, **known_by))
        assert Caller().get("records/").status_code == 200
