"""The system check for libraries that are newer than tested. docs/deployment.md describes it."""

from collections.abc import Iterator

from django.core import checks
from django.db import connections

from continuity.checks.settings import check_settings
from continuity.db.routing import may_hold_the_store
from continuity.versions import TESTED, untested_version


def check_versions(**kwargs: object) -> list[checks.CheckMessage]:
    if check_settings():
        return []  # The database is unknown until the settings are valid.
    used = {"django", "asgiref", *_database_libraries_in_use()}
    return [
        checks.Warning(
            f"{name} {installed} is newer than Continuity has been tested with. Continuity uses "
            f"private parts of {name}, which may have changed.",
            hint=f"Upgrade django-continuity, or install '{name}<{major}.{minor + 1}'.",
            id="continuity.W107",
        )
        for name, (_, (major, minor)) in TESTED.items()
        if name.lower() in used and (installed := untested_version(name))
    ]


def _database_libraries_in_use() -> Iterator[str]:
    for alias in filter(may_hold_the_store, connections):
        connection = connections[alias]
        if driver := getattr(connection, "Database", None):
            yield getattr(driver, "__name__", "")
        if connection.settings_dict["OPTIONS"].get("pool") and connection.vendor == "postgresql":
            yield "psycopg-pool"
