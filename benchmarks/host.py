"""Sets Django up on the database in DATABASE_URL, or on a temporary SQLite file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import django
from django.core.management import call_command


@contextmanager
def migrated(*, always_sqlite: bool = False) -> Iterator[Path]:
    """Yields where the SQLite file is, if there is one."""
    with TemporaryDirectory() as directory:
        path = Path(directory, "store.sqlite3")
        if always_sqlite or not os.environ.get("DATABASE_URL"):
            os.environ["DATABASE_URL"] = f"sqlite:///{path}"
        os.environ["DJANGO_SETTINGS_MODULE"] = "project.settings"
        django.setup()
        call_command("migrate", verbosity=0)
        yield path
