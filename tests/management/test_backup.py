"""The manual's commands for a backup and a restore, run as they are written."""

import os
import re
import subprocess
from contextlib import contextmanager

import pytest
from django.db import connection

from tests.support.calls import acquire, bind, save
from tests.support.connecting import connecting_with
from tests.support.databases import scalar
from tests.support.servers import ROOT, program
from tests.support.stored import contents, noise

pytestmark = [pytest.mark.by_database, pytest.mark.slow]


def documented_commands():
    row = {"postgresql": "PostgreSQL", "mysql": "MariaDB", "sqlite": "SQLite"}[connection.vendor]
    section = (ROOT / "docs/deployment.md").read_text().partition("## Backup and restore")[2]
    return re.findall("`(.*?)`", re.search(rf"^\| {row} \|.*", section, re.M)[0])


def run(command, database, home):
    given = connection.settings_dict
    login = {name: str(given[name]) for name in ("HOST", "PORT", "USER", "PASSWORD") if given[name]}
    options = "".join(f"{name.lower()} = {value}\n" for name, value in login.items())
    (home / ".my.cnf").write_text(f"[client]\n{options}")
    program(command.split()[0])
    subprocess.run(
        re.sub(r"\b(NAME|DB)\b", database, command),
        shell=True,
        check=True,
        cwd=home,
        env=os.environ | {f"PG{name}": value for name, value in login.items()} | {"HOME": home},
    )


@contextmanager
def empty_database(directory):
    if connection.vendor == "sqlite":
        yield str(directory / "empty.sqlite3")
        return
    scalar(f"CREATE DATABASE {(name := connection.settings_dict['NAME'] + '_restored')}")
    try:
        yield name
    finally:
        scalar(f"DROP DATABASE {name}")


def test_a_backup_restores_into_an_empty_database_and_over_a_used_one(store, tmp_path):
    back_up, restore = documented_commands()
    acquire(store)
    bind(store)
    save(store, data=noise(100_000))
    run(back_up, connection.settings_dict["NAME"], tmp_path)
    backed_up = contents(store)
    with empty_database(tmp_path) as name, connecting_with(NAME=name):
        for _ in range(2):
            run(restore, name, tmp_path)
            assert contents(store) == backed_up
            save(store, 2, data=b"later")
