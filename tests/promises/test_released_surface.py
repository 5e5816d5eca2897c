"""All that a release made public is still offered.

test_public_surface.py ties today's docs/reference.md to the code, and this ties it to each release.
"""

import inspect

import pytest
from django.core.management import call_command, get_commands, load_command_class
from django.core.management.base import SystemCheckError

from continuity import types
from tests.promises.compatibility import broken, parse
from tests.promises.releases import RELEASES, frozen
from tests.promises.test_public_surface import promised

pytestmark = pytest.mark.by_database

# Both in 0.3.0, whose changelog has the upgrade steps.
MADE_PRIVATE = " v1/turns/", " v1/waiting/"
REMOVED_SETTINGS = ["STORE_CHANGES"]
LISTS = [(release, heading) for release in RELEASES for heading in frozen(release, "public")]


@pytest.mark.parametrize(("release", "heading"), LISTS)
def test_nothing_released_is_gone_or_changed(release, heading):
    released = frozen(release, "public")[heading]
    kept = [each for each in released if not any(route in each for route in MADE_PRIVATE)]
    gone = broken(heading, kept, promised()[heading])
    assert gone == [each for each in released if each in REMOVED_SETTINGS]


@pytest.mark.parametrize("value", [True, False])
@pytest.mark.parametrize("name", REMOVED_SETTINGS)
def test_the_check_says_to_delete_a_removed_setting(settings, name, value):
    settings.CONTINUITY = {name: value}
    with pytest.raises(SystemCheckError, match=f"(?s)E002.*{name}.*removed this key, so delete it"):
        call_command("check")


@pytest.mark.parametrize("release", RELEASES)
def test_no_value_needs_a_new_field(release):
    for value in (parse("Values", text) for text in frozen(release, "public")["Values"]):
        parameters = inspect.signature(getattr(types, value.name)).parameters.values()
        assert {each.name for each in parameters if each.default is each.empty} <= value.unordered


@pytest.mark.parametrize("release", RELEASES)
def test_no_command_needs_a_new_argument(release):
    for command in (parse("Commands", text) for text in frozen(release, "public")["Commands"]):
        today = load_command_class(get_commands()[command.name], command.name)
        actions = today.create_parser("manage.py", command.name)._actions
        required = {each.metavar or each.dest for each in actions if each.required}
        assert required <= set(command.ordered)


@pytest.mark.parametrize(
    ("heading", "released", "extended", "changed"),
    [
        (
            "Store and client",
            "f(a, b=1, *, c, d=2)",
            "f(a, b=1, e=0, *, g=0, c, d=2)",
            [
                "g(a, b=1, *, c, d=2)",
                "f",
                "f(z, b=1, *, c, d=2)",
                "f(a, /, b=1, *, c, d=2)",
                "f(a, e=0, b=1, *, c, d=2)",
                "f(a, *, b=1, c, d=2)",
                "f(a, b=0, *, c, d=2)",
                "f(a, b=1, *, c, d=None)",
                "f(a, b=1, *, c, d)",
                "f(a, b=1, *, c)",
                "f(a, b=1, *, c, d=2, e)",
            ],
        ),
        ("A turn", "f(a, b)", "f(a, b=None, *, c=None)", ["f(a, *, b=None)", "f(a, c=None)"]),
        ("A held agent", "lost", "lost", ["lost()", "gone"]),
        ("Values", "Record: a, b", "Record: a, b, c", ["Record: b, a", "Record: a, c, b"]),
        ("Values", "Busy: a, b", "Busy: c, b, a", ["Busy: a", "Busy"]),
        ("Errors", "Throttled", "Throttled: wait", ["Slowed"]),
        ("Routes", "GET PUT v1/a/", "GET POST PUT v1/a/", ["GET v1/a/", "GET PUT v2/a/"]),
        ("Commands", "c A B --x", "c A B --y --x", ["c A B", "c B A --x", "c A --x"]),
    ],
)
def test_only_additions_pass(heading, released, extended, changed):
    assert broken(heading, [released], [extended]) == []
    assert broken(heading, [released], changed) == [released]
