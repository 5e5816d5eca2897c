"""--database, in processes whose default database is not the one that the tests write to."""

import json
import socket

import pytest
from django.core.management import CommandError, call_command, get_commands
from django.db import connection

from continuity.models import AccessGrant
from tests.contrib.graphs import echo, log_of, long_chat
from tests.factories import UserFactory
from tests.support.calls import acquire, bind, save
from tests.support.databases import database_url
from tests.support.servers import free_port, run_python
from tests.support.stored import KEY, OTHER_KEY, contents, converse, loadable, turns, wipe

pytestmark = pytest.mark.slow

ARGUMENTS = {
    "continuity_export": ["file"],
    "continuity_grant": ["robot", "", "read"],
    "continuity_import": ["file"],
    "continuity_raise_floor": ["1"],
}
# A worker uses the database of its inbox's store.
COMMANDS = sorted(
    {name for name, app in get_commands().items() if app == "continuity"} - {"continuity_worker"}
)


def sqlite(path):
    return {"ENGINE": "django.db.backends.sqlite3", "NAME": str(path), "OPTIONS": {}}


@pytest.fixture
def manage(store, tmp_path):
    """The default database has no tables, so a query that strays there fails."""

    def manage(*arguments, check=True, continuity=None, **aliases):
        return run_python(
            *("manage.py", *arguments),
            check=check,
            DJANGO_SETTINGS_MODULE="tests.management.other_aliases",
            DATABASE_URL=database_url(),
            TEST_ALIASES=json.dumps({"default": sqlite(tmp_path / "default")} | aliases),
            TEST_CONTINUITY=json.dumps({"ENCRYPTION_KEYS": [KEY, OTHER_KEY]} | (continuity or {})),
        )

    return manage


def test_a_key_is_rotated_in_the_database_that_the_first_run_names(store, configure, manage):
    configure(ENCRYPTION_KEYS=[OTHER_KEY])
    converse(store, 3)
    log = long_chat(1)
    manage("migrate")
    for command in ("continuity_reencrypt", "continuity_verify"):
        assert "'other' has a store too" in manage(command).stderr
        assert manage(command, "--database", "other").stderr == (
            "The database 'default' has Continuity's tables too, but they are empty.\n"
        )
    configure(ENCRYPTION_KEYS=[KEY])
    assert (loadable(store), log_of(echo())) == (turns([1, 2, 3]), log)


def test_export_import_and_raise_floor_work_on_the_named_database(
    store, configure, manage, tmp_path
):
    configure(ENCRYPTION_KEYS=[KEY])
    acquire(store)
    converse(store, 3)
    before = contents(store)
    assert "1 live lease" in manage("continuity_export", tmp_path / "x", "--database=other").stderr
    wipe()
    manage("continuity_import", tmp_path / "x", "--database=other")
    assert contents(store) == before
    done = manage("continuity_raise_floor", 10**10, "--no-input", "--database=other")
    assert "raises 1 fence" in done.stdout
    assert store.max_fencing_token() == 10**10 + 1


def test_prune_works_on_the_named_database(store, manage):
    save(store, session="superseded")
    bind(store, generation=1)
    converse(store, 3, generation=1)
    prune = ["continuity_prune", "--keep=0", "--superseded-older-than=0s", "--events-older-than=0s"]
    for flags in (["--dry-run"], []):
        done = manage(*prune, *flags, "--database=other")
        assert "1 superseded session, 2 earlier versions, 1 event" in done.stdout
    assert loadable(store) == turns([3])


def test_a_grant_goes_beside_its_user_with_a_warning_if_the_api_looks_elsewhere(manage):
    UserFactory(username="robot")
    done = manage("continuity_grant", "robot", "team:", "write", "--database=other")
    assert "users' database, which here is 'default'" in done.stderr
    assert list(AccessGrant.objects.values_list("user__username", "level")) == [("robot", "write")]
    manage("continuity_grant", "robot", "team:", "none", "--database=other")
    assert not AccessGrant.objects.exists()


def server(engine, port, **options):
    address = {"HOST": "127.0.0.1", "PORT": port, "NAME": "x", "OPTIONS": options}
    return {"ENGINE": f"django.db.backends.{engine}", **address}


def test_aliases_that_cannot_be_reached_are_named_and_stop_nothing(manage, tmp_path):
    # It accepts connections, and never answers.
    with socket.create_server(("127.0.0.1", 0)) as silent:
        unreachable = {
            "refusing": server("postgresql", free_port()),
            "silent": server("postgresql", silent.getsockname()[1]),
            "pooled": server("postgresql", silent.getsockname()[1], pool=True),
            "garbage": sqlite(__file__),
        }
        if connection.vendor == "mysql":
            unreachable["silent mysql"] = server("mysql", silent.getsockname()[1])
        done = manage(
            "continuity_verify",
            continuity={"DATABASE": "other"},
            missing=sqlite(tmp_path / "missing"),
            **unreachable,
        )
    assert "nothing wrong" in done.stdout
    named = [line.partition(" could not be checked")[0] for line in done.stderr.splitlines()]
    assert named == [f"The database {alias!r}" for alias in unreachable]
    assert not (tmp_path / "missing").exists()


@pytest.mark.only_on("mysql")
def test_a_worker_does_not_wait_for_an_alias_that_it_does_not_use(manage):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        unused = server("mysql", silent.getsockname()[1])
        done = manage("continuity_worker", "nowhere.inbox", check=False, unused=unused)
    assert "No module named 'nowhere'" in done.stderr


@pytest.mark.parametrize(
    ("alias", "cause"),
    [("default", "run migrate --database default"), ("manual", "AUTOCOMMIT off")],
)
def test_an_alias_that_cannot_hold_a_store_is_refused(manage, alias, cause):
    done = manage(
        *("continuity_reencrypt", "--database", alias), check=False, manual={"AUTOCOMMIT": False}
    )
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (1, True, False)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("alias", ["nowhere", "", ["default"]])
def test_an_unknown_alias_is_refused(command, alias):
    with pytest.raises(CommandError, match=r"There is no database .* has 'default'"):
        call_command(command, *ARGUMENTS.get(command, []), database=alias)
