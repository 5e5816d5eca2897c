import pytest
from django.core.management import CommandError, call_command

from continuity.models import AccessGrant
from tests.factories import UserFactory


@pytest.fixture(autouse=True)
def robot(db):
    return UserFactory(username="robot")


def grants():
    return sorted(AccessGrant.objects.values_list("user__username", "prefix", "level"))


def test_a_grant_is_added_changed_and_withdrawn(capsys):
    call_command("continuity_grant", "robot", "team:", "operate")
    call_command("continuity_grant", "robot", "", "read")
    call_command("continuity_grant", "robot", "TEAM:", "read")
    call_command("continuity_grant", "robot", "team:", "write")
    call_command("continuity_grant", "robot", "TEAM:", "none")
    assert grants() == [("robot", "", "read"), ("robot", "team:", "write")]
    assert "'robot' has read access to every identity." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nobody", "team:", "read"], "no user with the username 'nobody'"),
        (["robot", "team a", "read"], "PREFIX must not contain whitespace"),
        (["robot", "team:", "admin"], "invalid choice"),
        (["robot", "team:", "none"], "has no grant"),
        (["robot", "team:", "send", "--store", "acme"], "'acme' is not an alias"),
    ],
)
def test_a_bad_argument_is_named_in_the_error(arguments, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("continuity_grant", *arguments)
    assert grants() == []


def test_a_star_in_a_prefix_gets_a_warning(capsys):
    call_command("continuity_grant", "robot", "triage:*", "read")
    assert "You may have meant 'triage:'." in capsys.readouterr().err
