"""The database that a command works on, and the others that may have a store too."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from django.conf import settings
from django.core.management.base import CommandError
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model

from continuity.db.connections import connection_outside_pool
from continuity.db.dialects import family_of, is_supported
from continuity.models import Fence

# In seconds, for asking the other databases.
TIMEOUT = 5


def check_usable(alias: object, models: Iterable[type[Model]]) -> None:
    """The system checks only cover the alias that the settings choose."""
    if not isinstance(alias, str) or alias not in settings.DATABASES:
        known = ", ".join(map(repr, settings.DATABASES))
        raise CommandError(f"There is no database {alias!r}. DATABASES has {known}.")
    connection = connections[alias]
    if not is_supported(connection):
        raise CommandError(f"Continuity does not support the database {alias!r}.")
    if not connection.settings_dict["AUTOCOMMIT"]:
        raise CommandError(f"The database {alias!r} has AUTOCOMMIT off, so nothing would be kept.")
    if missing := {model._meta.db_table for model in models} - _tables(connection):
        raise CommandError(
            f"The database {alias!r} has no table {min(missing)}. "
            f"If it is the right one, run migrate --database {alias}."
        )


def other_stores(own_alias: str) -> Iterator[str]:
    """A sentence for each other alias that has our tables, or that could not be asked in time."""

    def ask(alias: str) -> None:
        try:
            findings[alias] = _describe_store(alias)
        except Exception as error:  # Another app's backend may raise anything.
            findings[alias] = f"could not be checked for a store: {' '.join(str(error).split())}"

    others = [alias for alias in settings.DATABASES if alias != own_alias]
    findings = dict.fromkeys(others, f"could not be checked for a store in {TIMEOUT} s.")
    # Daemon threads, because a silent server can make a driver hang despite its timeouts.
    threads = [threading.Thread(target=ask, args=[alias], daemon=True) for alias in others]
    for thread in threads:
        thread.start()
    give_up_at = time.monotonic() + TIMEOUT
    for thread in threads:
        thread.join(give_up_at - time.monotonic())
    return (f"The database {alias!r} {found}" for alias, found in findings.items() if found)


def _describe_store(alias: str) -> str:
    """Empty if the database has none of our tables."""
    # Django's pool would go on trying to connect after the command has ended.
    connection = connection_outside_pool(alias)
    if not is_supported(connection) or _is_missing_file(connection):
        return ""
    timeouts = dict.fromkeys(family_of(connection).timeout_options, TIMEOUT)
    connection.settings_dict["OPTIONS"].update(timeouts)
    with closing(connection):
        if Fence._meta.db_table not in _tables(connection):
            return ""
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT 1 FROM {Fence._meta.db_table} LIMIT 1")
            if cursor.fetchone() is None:
                return "has Continuity's tables too, but they are empty."
    return f"has a store too, which this run did not cover. Run it with --database {alias}."


def _is_missing_file(connection: BaseDatabaseWrapper) -> bool:
    """Whether the database is a missing SQLite file, which connecting would create."""
    name = str(connection.settings_dict["NAME"])
    return (
        family_of(connection).is_embedded
        and not name.startswith("file:")
        and not Path(name).exists()
    )


def _tables(connection: BaseDatabaseWrapper) -> set[str]:
    return set(connection.introspection.table_names(include_views=True))
