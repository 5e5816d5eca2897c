"""The simple statements of every save and load: compiled once where we can, else by the ORM."""

import django
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model

from continuity.db.rows.plain import Rows

# Compiling uses Django's private classes. Add a version only once the suite has passed on it.
TESTED_DJANGO_VERSIONS = frozenset({(5, 2), (6, 0), (6, 1)})


def rows_of(model: type[Model], connection: BaseDatabaseWrapper, for_update: bool = False) -> Rows:
    if django.VERSION[:2] not in TESTED_DJANGO_VERSIONS:
        return Rows(model, connection, for_update)
    # Not imported sooner, because another version may lack the classes that it imports.
    from continuity.db.rows.compiled import CompiledRows

    return CompiledRows(model, connection, for_update)
