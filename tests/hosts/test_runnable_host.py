"""project/ admits whom DRF's own token class would, and keeps connections only under WSGI."""

import pytest
from rest_framework import authentication
from rest_framework.exceptions import AuthenticationFailed

from project.authentication import TokenAuthentication
from tests.factories import TokenFactory, UserFactory
from tests.support.servers import run_python


def outcome(kind, key):
    try:
        return kind().authenticate_credentials(key)[0]
    except AuthenticationFailed as refusal:
        return str(refusal)


def test_tokens_are_judged_as_drf_judges_them(db):
    first, second = TokenFactory(user=UserFactory()), TokenFactory(user=UserFactory())
    inactive, deleted = TokenFactory(user=UserFactory(is_active=False)), TokenFactory()
    keys = [first.key, second.key, inactive.key, deleted.key, first.key[:-1], "", "%", "' OR ''='"]
    assert outcome(TokenAuthentication, deleted.key) == deleted.user
    deleted.delete()
    outcomes = [outcome(TokenAuthentication, key) for key in keys]
    assert outcomes == [outcome(authentication.TokenAuthentication, key) for key in keys]
    assert [each for each in outcomes if not isinstance(each, str)] == [first.user, second.user]


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize(("module", "seconds"), [("wsgi", 600), ("asgi", 0)])
def test_how_long_connections_are_kept(module, seconds):
    kept = "from django.db import connection; print(connection.settings_dict['CONN_MAX_AGE'])"
    done = run_python(
        "-c", f"import project.{module}; {kept}", DJANGO_SETTINGS_MODULE="project.settings"
    )
    assert int(done.stdout) == seconds
