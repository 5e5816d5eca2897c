"""Columns, indexes and expressions that mean the same on every database.

Released migrations import this module, so it cannot move.
"""

import sys
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.sql.compiler import SQLCompiler

from continuity.db.dialects import dialect_of, family_of, is_supported
from continuity.db.instants import from_epoch_ms, to_epoch_ms
from continuity.protocol.validation import MAX_TEXT

if TYPE_CHECKING:
    TextBase = models.CharField[str, str]
    InstantBase = models.Field[Any, Any]
    LookupBase = models.Lookup[Sequence[str]]
    PayloadBase = models.BinaryField[bytes, bytes]
else:
    TextBase, InstantBase, LookupBase = models.CharField, models.Field, models.Lookup
    PayloadBase = models.BinaryField

SURROGATES = range(0xD800, 0xE000)


class ExactTextField(TextBase):
    """Text that is never folded, padded or trimmed, and sorts by code point."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs.setdefault("max_length", MAX_TEXT)
        super().__init__(*args, **kwargs)

    def db_type(self, connection: BaseDatabaseWrapper) -> str | None:
        return self._type_and_collation(connection)[0]

    def db_parameters(self, connection: BaseDatabaseWrapper) -> dict[str, str | None]:
        collation = self._type_and_collation(connection)[1]
        return {**super().db_parameters(connection), "collation": collation}

    def _type_and_collation(self, connection: BaseDatabaseWrapper) -> tuple[str | None, str | None]:
        """Separate, because bulk_create() on PostgreSQL appends "[]" to the type."""
        if not is_supported(connection):
            return super().db_type(connection), None
        definition = dialect_of(connection).exact_text_type(self.max_length or MAX_TEXT)
        column_type, _, collation = definition.partition(" COLLATE ")
        return column_type, collation.strip('"') or None

    def formfield(self, *args: Any, **kwargs: Any) -> Any:
        # Trimming would turn a mistyped prefix of " " into "", which covers every identity.
        return super().formfield(*args, **{"strip": False, **kwargs})


@ExactTextField.register_lookup
class HasPrefix(LookupBase):
    """Starts with any of the given prefixes. Uses ranges, because SQLite's LIKE ignores case."""

    lookup_name = "has_prefix"
    prepare_rhs = False

    def as_sql(
        self, compiler: SQLCompiler, connection: BaseDatabaseWrapper
    ) -> tuple[str, tuple[Any, ...]]:
        column, _ = self.process_lhs(compiler, connection)
        prefixes = [self.rhs] if isinstance(self.rhs, str) else list(self.rhs)
        return _any_prefix(column, prefixes)


def _any_prefix(column: str, prefixes: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    if not prefixes:
        return "1 = 0", ()
    if len(prefixes) > 1:
        # Halving keeps the expression shallow: SQLite refuses one that is 1,000 deep.
        middle = len(prefixes) // 2
        left, left_params = _any_prefix(column, prefixes[:middle])
        right, right_params = _any_prefix(column, prefixes[middle:])
        return f"({left} OR {right})", left_params + right_params
    if (end := first_text_after(prefixes[0])) is None:
        return f"{column} >= %s", (prefixes[0],)
    return f"({column} >= %s AND {column} < %s)", (prefixes[0], end)


def first_text_after(prefix: str) -> str | None:
    """The lowest text above everything that starts with the prefix, if there is one."""
    if not (stem := prefix.rstrip(chr(sys.maxunicode))):
        return None
    following = ord(stem[-1]) + 1
    return stem[:-1] + chr(SURROGATES.stop if following in SURROGATES else following)


class InstantField(InstantBase):
    """An aware datetime kept as milliseconds since 1970, out of reach of time zone settings."""

    def get_internal_type(self) -> str:
        return "BigIntegerField"

    def from_db_value(self, value: int | None, *args: object) -> datetime | None:
        return None if value is None else from_epoch_ms(value)

    def to_python(self, value: datetime | str | None) -> datetime | None:
        return datetime.fromisoformat(value) if isinstance(value, str) else value

    def get_prep_value(self, value: datetime | str | None) -> int | None:
        instant = self.to_python(value)
        return None if instant is None else to_epoch_ms(instant)


class PayloadField(PayloadBase):
    def select_format(self, compiler: SQLCompiler, sql: str, params: Any) -> tuple[str, Any]:
        return family_of(compiler.connection).as_bytes_sql.format(sql), params


class SparseIndex(models.Index):
    """Leaves out the rows whose first column is NULL, on a database that has partial indexes.

    Those rows then cost the index nothing, and SQLite's statistics do not take it for useless.
    An Index with a condition would do the same, but Django warns of that on MySQL.
    """

    def create_sql(self, model: Any, schema_editor: Any, using: str = "", **options: Any) -> Any:
        index = models.Index(fields=self.fields, name=self.name)
        if schema_editor.connection.features.supports_partial_indexes:
            index.condition = models.Q(**{f"{self.fields[0]}__isnull": False})
        return index.create_sql(model, schema_editor, using, **options)


class DatabaseNow(models.Expression):
    output_field = InstantField()

    def as_sql(
        self, compiler: SQLCompiler, connection: BaseDatabaseWrapper
    ) -> tuple[str, tuple[Any, ...]]:
        return dialect_of(connection).now_ms_sql, ()
