"""Adds a release to this directory. Run it on SQLite, PostgreSQL and MariaDB in turn:

DATABASE_URL=<an empty database> python -m tests.promises.releases.freeze <the release's checkout>
"""

import json
import os
import re
import sys
from configparser import ConfigParser
from pathlib import Path
from unittest import mock

import django
from django.core.management import call_command
from django.db import connection
from django.test import override_settings

from tests.promises.releases import DIRECTORY, ENCRYPTED, dumps, migration_digests


def set_up_django_from(checkout):
    sys.path.insert(0, str(checkout))
    os.environ["DJANGO_SETTINGS_MODULE"] = "project.settings"
    django.setup()
    assert Path(sys.modules["continuity"].__file__).is_relative_to(checkout)


def version_of(checkout):
    setup = ConfigParser()
    setup.read(checkout / "setup.cfg")
    return setup["metadata"]["version"]


def public_lists(checkout):
    page = (checkout / "docs/reference.md").read_text(encoding="utf-8")
    sections = re.findall(r"^##+ ([^\n]+)\n.*?```text\n(.*?)\n```", page, re.M | re.S)
    return {heading: re.split(r"\n| {2,}", block) for heading, block in sections}


def as_json(lists):
    """One item on each line."""

    def block(items):
        return ",\n".join(f"    {json.dumps(each, ensure_ascii=False)}" for each in items)

    blocks = ",\n".join(f'  "{name}": [\n{block(items)}\n  ]' for name, items in lists.items())
    return f"{{\n{blocks}\n}}\n"


def keep(path, text):
    if path.exists() and path.read_text(encoding="utf-8") != text:
        sys.exit(f"{path} is frozen.")
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")


def main(checkout):
    set_up_django_from(checkout)
    from tests.promises.releases import reading, writing

    if connection.introspection.table_names():
        sys.exit("The database is not empty.")
    call_command("migrate", verbosity=0)
    # A turn's holder has the machine's name.
    with mock.patch("socket.gethostname", return_value="host"):
        writing.fill()
    with override_settings(CONTINUITY=ENCRYPTED):
        read_back = reading.everything()
        call_command("continuity_verify")

    release = DIRECTORY / version_of(checkout)
    database = "mariadb" if getattr(connection, "mysql_is_mariadb", False) else connection.vendor
    keep(release / "public.json", as_json(public_lists(checkout)))
    keep(release / "migrations.json", json.dumps(migration_digests(checkout), indent=2) + "\n")
    keep(release / f"{database}.sql", dumps.dump())
    keep(release / f"{database}.json", as_json(read_back))
    if database == "sqlite":
        with override_settings(CONTINUITY=ENCRYPTED):
            call_command("continuity_export", release / "export.sqlite3")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not os.environ.get("DATABASE_URL"):
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
