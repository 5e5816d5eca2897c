"""Frequent statements: compiled once on a tested Django version, and otherwise by the ORM."""

from functools import cache

import django
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model

from continuity.db.dialects.base import Dialect
from continuity.db.rows.plain import Rows
from continuity.versions import TESTED


def rows_of(
    model: type[Model],
    connection: BaseDatabaseWrapper,
    for_update: bool = False,
    dialect: Dialect | None = None,
) -> Rows:
    return _kind_for(django.VERSION[:2])(model, connection, for_update, dialect)


@cache
def _kind_for(django_version: tuple[int, int]) -> type[Rows]:
    # Compiling uses Django's private classes.
    _, newest = TESTED["Django"]
    if django_version > newest:
        return Rows
    # Not imported sooner, because another version may lack the classes that it imports.
    from continuity.db.rows.compiled import CompiledRows

    return CompiledRows
