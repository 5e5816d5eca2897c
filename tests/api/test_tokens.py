"""TokenWithGrants reads a token's user and grants in one query, and judges tokens as DRF does."""

import pytest
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed

from continuity.api.base import StoreView
from continuity.api.tokens import TokenWithGrants
from tests.factories import AccessGrantFactory, TokenFactory, UserFactory
from tests.support.api import Caller, error_of

pytestmark = [pytest.mark.by_database, pytest.mark.by_version]


def outcome(kind, key):
    try:
        user, token = kind().authenticate_credentials(key)
    except AuthenticationFailed as refusal:
        return str(refusal)
    return [
        {field.name: getattr(row, field.name) for field in row._meta.concrete_fields}
        for row in (user, token)
    ]


def test_tokens_are_judged_as_drf_judges_them(db):
    plain, granted = TokenFactory(user=UserFactory()), TokenFactory(user=UserFactory())
    for prefix in ("a", "b"):
        AccessGrantFactory(user=granted.user, prefix=prefix)
    inactive, deleted = TokenFactory(user=UserFactory(is_active=False)), TokenFactory()
    keys = [plain.key, granted.key, inactive.key, deleted.key, plain.key[:-1], "", "%", "' OR ''='"]
    assert outcome(TokenWithGrants, deleted.key)[1]["user"] == deleted.user
    deleted.delete()
    outcomes = [outcome(TokenWithGrants, key) for key in keys]
    assert outcomes == [outcome(TokenAuthentication, key) for key in keys]
    assert [isinstance(each, str) for each in outcomes] == [False] * 2 + [True] * 6


@pytest.mark.parametrize("kind", [TokenAuthentication, TokenWithGrants])
def test_a_withdrawn_grant_counts_from_the_next_request(store, monkeypatch, kind):
    monkeypatch.setattr(StoreView, "authentication_classes", [kind])
    kept = AccessGrantFactory(prefix="a", level="read")
    withdrawn = AccessGrantFactory(user=kept.user, prefix="b", level="read")
    api = Caller(kept.user)
    assert error_of(api.get("records/b/")) == (404, "not_found")
    withdrawn.delete()
    assert error_of(api.get("records/b/")) == (403, "forbidden")
    assert error_of(api.get("records/a/")) == (404, "not_found")


@pytest.mark.django_db
@pytest.mark.parametrize("base", [TokenAuthentication, TokenWithGrants])
def test_a_projects_subclass_can_refuse_a_token(monkeypatch, base):
    class Expiring(base):
        def authenticate_credentials(self, key):
            raise AuthenticationFailed("Expired.")

    monkeypatch.setattr(StoreView, "authentication_classes", [Expiring])
    assert Caller(AccessGrantFactory().user).get("records/").json()["detail"] == "Expired."


def test_a_subclass_that_returns_another_user_gets_that_users_grants(store, monkeypatch):
    other = AccessGrantFactory(prefix="b", level="read").user

    class Impersonating(TokenWithGrants):
        def authenticate_credentials(self, key):
            return other, super().authenticate_credentials(key)[1]

    monkeypatch.setattr(StoreView, "authentication_classes", [Impersonating])
    api = Caller(AccessGrantFactory(prefix="a", level="read").user)
    assert error_of(api.get("records/a/")) == (403, "forbidden")
    assert error_of(api.get("records/b/")) == (404, "not_found")


def test_the_api_uses_the_class_that_the_project_lists(store, monkeypatch):
    monkeypatch.setattr(StoreView, "authentication_classes", [TokenAuthentication])
    request = Caller(AccessGrantFactory().user).get("records/").renderer_context["request"]
    assert type(request.successful_authenticator) is TokenAuthentication


def test_a_token_with_nul_is_refused(store):
    reply = Caller().send("GET", "records/", HTTP_AUTHORIZATION="Token a\x00b")
    assert error_of(reply) == (401, "not_authenticated")
