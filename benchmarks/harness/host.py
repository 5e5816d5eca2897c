"""Sets Django up on the database in DATABASE_URL, or on a temporary SQLite file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import django
from django.core.management import call_command
from django.db import connection


@contextmanager
def migrated(*, always_sqlite: bool = False, scratch: bool = False) -> Iterator[Path]:
    """Yields where the SQLite file is. `scratch` makes and drops a test database instead."""
    with TemporaryDirectory() as directory:
        path = Path(directory, "store.sqlite3")
        if always_sqlite or not os.environ.get("DATABASE_URL"):
            os.environ["DATABASE_URL"] = f"sqlite:///{path}"
        os.environ["DJANGO_SETTINGS_MODULE"] = "project.settings"
        django.setup()
        if not scratch:
            call_command("migrate", verbosity=0)
            yield path
            return
        name = connection.settings_dict["NAME"]
        if connection.vendor == "sqlite":
            connection.settings_dict["TEST"]["NAME"] = str(path)
        connection.creation.create_test_db(verbosity=0, autoclobber=True)
        try:
            yield path
        finally:
            connection.creation.destroy_test_db(name, verbosity=0)


def api_token() -> str:
    from django.contrib.auth.models import User
    from rest_framework.authtoken.models import Token

    from continuity.models import AccessGrant

    # A superuser would be spared the query for its grants.
    user = User.objects.create_user("worker")
    AccessGrant.objects.create(user=user, prefix="", level="write")
    return str(Token.objects.create(user=user).key)
