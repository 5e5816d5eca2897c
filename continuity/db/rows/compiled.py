"""Querysets that the ORM compiles once for each shape, and that then only take new values.

Building and compiling a queryset takes longer than the database does to run it.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper
from django.db.models import BinaryField, Expression, Field, QuerySet, Value
from django.db.models.sql import InsertQuery, UpdateQuery
from django.db.models.sql.compiler import SQLCompiler
from django.db.transaction import mark_for_rollback_on_error

from continuity.db.dialects import dialect_of
from continuity.db.rows.plain import Rows


class _Slot(Expression):
    """A placeholder in the compiled parameters, which the value at `position` replaces."""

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


class CompiledRows(Rows):
    def values_list(self, *columns: str | Expression) -> list[list[Any]]:
        def compile_select() -> _Statement:
            compiler = self._compiler(self._queryset_with_slots().values_list(*columns).query)
            sql, params = compiler.as_sql()
            return _Statement(sql, params, [expression for expression, *_ in compiler.select])

        connection, statement = self.connection, self._once(compile_select, columns)
        with self._cursor_for(statement) as cursor:
            cursor.execute(statement.sql, statement.bind([*self.lookups.values()], connection))
            rows = [list(row) for row in cursor.fetchall()]
        for position, column in enumerate(statement.selected):
            backends = connection.ops.get_db_converters(column)
            for convert in (*backends, *column.get_db_converters(connection)):
                for row in rows:
                    row[position] = convert(row[position], column, connection)
        return rows

    def update(self, **values: object) -> int:
        def compile_update() -> _Statement:
            query: Any = self._queryset_with_slots().query.chain(UpdateQuery)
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
        rows = self.model, self.for_update, self.skip_locked, tuple(self.lookups), self.conditions
        if (shape := (database, rows, compile_it.__name__, columns)) not in _statements:
            _statements[shape] = compile_it()
        return _statements[shape]

    def _queryset_with_slots(self) -> QuerySet[Any]:
        return self._queryset(self._slots(self.lookups, after=0))

    def _compiler(self, query: Any) -> Any:
        return query.get_compiler(connection=self.connection)

    def _slots(self, names: Mapping[str, object], after: int) -> dict[str, _Slot]:
        return {name: _Slot(at, self._column(name)) for at, name in enumerate(names, after)}

    def _column(self, lookup: str) -> Any:
        name, meta = lookup.partition("__")[0], self.model._meta
        return meta.pk if name == "pk" else meta.get_field(name)
