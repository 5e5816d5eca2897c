"""An import or an export that is killed leaves no decrypted file behind."""

import signal
import sqlite3
from contextlib import closing

import pytest

from tests.management.test_import_mobkit import fill
from tests.support.calls import save
from tests.support.concurrency import eventually
from tests.support.databases import database_url
from tests.support.servers import run_python
from tests.support.stored import noise, run, wipe

pytestmark = pytest.mark.slow

# At the first statement or opened SQLite file that has the given text, it counts the named files
# in TMPDIR and kills its own process group.
DYING = """
import os, pathlib, signal, sys, django
django.setup()
from django.core.management import call_command
from django.db import connection
moment, *command = sys.argv[1:]
os.setsid()

def die_at(text):
    if moment in str(text):
        files = pathlib.Path(os.environ["TMPDIR"]).rglob("*")
        print(sum(each.is_file() for each in files), flush=True)
        os.killpg(os.getpid(), signal.SIGKILL)

sys.addaudithook(lambda event, given: event == "sqlite3.connect" and die_at(given[0]))
with connection.execute_wrapper(lambda execute, sql, *more: die_at(sql) or execute(sql, *more)):
    call_command(*command)
"""


@pytest.fixture
def scratch(store, tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


def files_when_killed(scratch, moment, *command):
    host = {"DJANGO_SETTINGS_MODULE": "tests.settings", "DATABASE_URL": database_url()}
    done = run_python("-c", DYING, moment, *command, check=False, TMPDIR=str(scratch), **host)
    assert done.returncode == -signal.SIGKILL, done.stderr
    eventually(lambda: not any(scratch.iterdir()))
    return int(done.stdout)


def test_an_imports_working_copy_never_has_a_file_name(store, scratch, tmp_path):
    save(store, data=noise(5_000_000))  # More than SQLite keeps in memory.
    run("export", tmp_path / "export")
    wipe()
    assert files_when_killed(scratch, "INSERT", "continuity_import", tmp_path / "export") == 0


@pytest.mark.parametrize(("moment", "files"), [("continuity-import-", 2), ("INSERT", 0)])
def test_a_file_with_a_log_has_a_named_copy_only_while_that_is_applied(
    scratch, tmp_path, moment, files
):
    with closing(sqlite3.connect(tmp_path / "db")) as file:
        file.execute("PRAGMA journal_mode = WAL")
        fill(file)
        assert files_when_killed(scratch, moment, "continuity_import", tmp_path / "db") == files


def test_an_unfinished_export_is_removed(store, scratch):
    save(store)
    assert files_when_killed(scratch, "auditevent", "continuity_export", scratch / "export") > 0
