"""Querysets that the ORM compiles once for each shape, and that then only take new values.

Building and compiling a queryset takes longer than the database does to run it.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db import InterfaceError
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper
from django.db.models import BinaryField, Expression, Field, Model, QuerySet, Value
from django.db.models.sql import InsertQuery, UpdateQuery
from django.db.models.sql.compiler import SQLCompiler
from django.db.transaction import mark_for_rollback_on_error

from continuity.db.dialects import dialect_of


def expect_own_answer(fits_the_query: bool) -> None:
    """After an interrupt in any query, the host's too, PyMySQL can be one reply behind."""
    if not fits_the_query:
        raise InterfaceError("The connection gave the answer to another query.")


class _Slot(Expression):
    """Stands in the compiled parameters for the value at that position."""

    def __init__(self, position: int, column: "Field[Any, Any]") -> None:
        super().__init__(column)
        self.position = position

    def as_sql(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> tuple[str, Any]:
        if isinstance(self.output_field, BinaryField):
            # MySQL's placeholder for bytes is not a plain one.
            return compiler.compile(Value(b"", self.output_field))[0], (self,)
        return "%s", (self,)


@dataclass(frozen=True)
class _Statement:
    sql: str
    params: Sequence[object]
    selected: Sequence[Any] = ()

    def bind(self, values: Sequence[object], connection: BaseDatabaseWrapper) -> list[Any]:
        return [
            each.output_field.get_db_prep_save(values[each.position], connection)
            if isinstance(each, _Slot)
            else each
            for each in self.params
        ]


_statements: dict[Hashable, _Statement] = {}


@dataclass(frozen=True)
class CompiledRows:
    """As the QuerySet methods of the same names, for the model's own columns.

    Values cannot be expressions, and a lookup cannot be for None or for a list.
    """

    model: type[Model]
    connection: BaseDatabaseWrapper
    for_update: bool = False
    skip_locked: bool = False
    lookups: Mapping[str, object] = field(default_factory=dict)

    def filter(self, **lookups: object) -> "CompiledRows":
        both = {**self.lookups, **lookups}
        return CompiledRows(self.model, self.connection, self.for_update, self.skip_locked, both)

    def select_for_update(self, *, skip_locked: bool = False) -> "CompiledRows":
        return CompiledRows(self.model, self.connection, True, skip_locked, self.lookups)

    def values_list(self, *columns: str | Expression) -> list[list[Any]]:
        def compile_select() -> _Statement:
            compiler = self._compiler(self._queryset().values_list(*columns).query)
            sql, params = compiler.as_sql()
            return _Statement(sql, params, [expression for expression, *_ in compiler.select])

        connection, statement = self.connection, self._once(compile_select, columns)
        with self._cursor_for(statement) as cursor:
            cursor.execute(statement.sql, statement.bind([*self.lookups.values()], connection))
            rows = [list(row) for row in cursor.fetchall()]
        self._check_answer(columns, rows)
        for position, column in enumerate(statement.selected):
            backends = connection.ops.get_db_converters(column)
            for convert in (*backends, *column.get_db_converters(connection)):
                for row in rows:
                    row[position] = convert(row[position], column, connection)
        return rows

    def update(self, **values: object) -> int:
        def compile_update() -> _Statement:
            query: Any = self._queryset().query.chain(UpdateQuery)
            query.add_update_values(self._slots(values, after=len(self.lookups)))
            return _Statement(*self._compiler(query).as_sql())

        return self._change(compile_update, values)

    def create(self, **values: object) -> None:
        def compile_insert() -> _Statement:
            query: Any = InsertQuery(self.model)
            slots = self._slots(values, after=len(self.lookups))
            query.insert_values([self._column(name) for name in values], [self.model(**slots)])
            return _Statement(*self._compiler(query).as_sql()[0])

        self._change(compile_insert, values)

    def _check_answer(self, columns: Sequence[object], rows: Sequence[Sequence[object]]) -> None:
        key = self.model._meta.pk.attname
        for row in rows:
            fits = len(row) == len(columns)
            if fits and "pk" in self.lookups and key in columns:
                fits = row[columns.index(key)] == self.lookups["pk"]
            expect_own_answer(fits)

    def _cursor_for(self, select: _Statement) -> CursorWrapper:
        if any(isinstance(each.output_field, BinaryField) for each in select.selected):
            return dialect_of(self.connection).cursor_for_reading_bytes()
        return self.connection.cursor()

    def _change(self, compile_it: Callable[[], _Statement], values: Mapping[str, object]) -> int:
        statement = self._once(compile_it, tuple(values))
        params = statement.bind([*self.lookups.values(), *values.values()], self.connection)
        with mark_for_rollback_on_error(self.connection.alias), self.connection.cursor() as cursor:
            cursor.execute(statement.sql, params)
            return int(cursor.rowcount)

    def _once(self, compile_it: Callable[[], _Statement], columns: Hashable) -> _Statement:
        database = self.connection.alias, self.connection.vendor
        rows = self.model, self.for_update, self.skip_locked, tuple(self.lookups)
        if (shape := (database, rows, compile_it.__name__, columns)) not in _statements:
            _statements[shape] = compile_it()
        return _statements[shape]

    def _queryset(self) -> QuerySet[Any]:
        rows: QuerySet[Any] = QuerySet(self.model).filter(**self._slots(self.lookups, after=0))
        return rows.select_for_update(skip_locked=self.skip_locked) if self.for_update else rows

    def _compiler(self, query: Any) -> Any:
        return query.get_compiler(connection=self.connection)

    def _slots(self, names: Mapping[str, object], after: int) -> dict[str, _Slot]:
        return {name: _Slot(at, self._column(name)) for at, name in enumerate(names, after)}

    def _column(self, lookup: str) -> Any:
        name, meta = lookup.partition("__")[0], self.model._meta
        return meta.pk if name == "pk" else meta.get_field(name)
