"""Querysets that the ORM compiles once for each shape, and that then only take new values.

Building and compiling a queryset takes longer than the database does to run it.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from types import NoneType
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import (
    BinaryField,
    BooleanField,
    CharField,
    Expression,
    Field,
    IntegerField,
    Value,
)
from django.db.models.expressions import Combinable
from django.db.models.sql import InsertQuery, UpdateQuery
from django.db.models.sql.compiler import SQLCompiler

from continuity.db.dialects import dialect_of
from continuity.db.dialects.base import Dialect
from continuity.db.row_counts import expect_rows
from continuity.db.rows.plain import Rows

MAX_SHAPES = 1000
# Stands for the placeholders of an IN list, so that lists of all lengths share one shape.
LIST = "<list>"
# Values that need no preparing, which would take five calls each.
PLAIN_TYPES = {CharField: str, IntegerField: int, BooleanField: bool}


class _Slot(Expression):
    """A placeholder in the compiled parameters, which the value at `position` replaces."""

    def __init__(self, position: int, column: "Field[Any, Any]", is_list: bool) -> None:
        super().__init__(column)
        self.position = position
        self.is_list = is_list
        self.column = column
        plain = [kind for of, kind in PLAIN_TYPES.items() if isinstance(column, of)]
        self.plain_types = {NoneType, *plain}

    def as_sql(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> tuple[str, Any]:
        if self.is_list:
            return f"({LIST})", (self,)
        if isinstance(self.output_field, BinaryField):
            # MySQL's placeholder for bytes is not a plain one.
            return compiler.compile(Value(b"", self.output_field))[0], (self,)
        return "%s", (self,)


@dataclass(frozen=True)
class _Statement:
    sql: str
    params: Sequence[object]
    converted: Sequence[tuple[int, Any, Sequence[Any]]] = ()
    """Each selected column that has converters: its position, its expression, and its field's."""
    reads_bytes: bool = False

    def bind(self, values: Sequence[Any], connection: BaseDatabaseWrapper) -> tuple[str, list[Any]]:
        sql, params = self.sql, []
        for param in self.params:
            if type(param) is not _Slot:
                params.append(param)
                continue
            value, plain = values[param.position], param.plain_types
            if param.is_list:
                sql = sql.replace(LIST, ", ".join(["%s"] * len(value)), 1)
                prepare = param.column.get_db_prep_save
                params += [v if type(v) in plain else prepare(v, connection) for v in value]
            elif type(value) in plain:
                params.append(value)
            else:
                params.append(param.column.get_db_prep_save(value, connection))
        return sql, params


_statements: dict[Hashable, _Statement] = {}


class CompiledRows(Rows):
    def values_list(self, *columns: str | Expression) -> list[list[Any]]:
        def compile_select() -> _Statement:
            compiler = self._compiler(self._select(self._lookups_with_slots(), columns).query)
            sql, params = compiler.as_sql()
            selected = [expression for expression, *_ in compiler.select]
            converted = [
                (at, each, own)
                for at, each in enumerate(selected)
                if (own := each.get_db_converters(connection)) or backends(each)
            ]
            has_bytes = any(isinstance(each.output_field, BinaryField) for each in selected)
            # The cursor for bytes must not send much, and a list can be long.
            return _Statement(sql, params, converted, has_bytes and LIST not in sql)

        if self._has_empty_list():
            return []
        # The backend's converters belong to this thread's connection, so they are not kept.
        connection, backends = self.connection, self.connection.ops.get_db_converters
        statement = self._once(compile_select, columns)
        if statement.reads_bytes:
            cursor = self._dialect.cursor_for_reading_bytes()
        else:
            cursor = connection.cursor()
        with cursor:
            cursor.execute(*statement.bind([*self.lookups.values()], connection))
            rows = [list(row) for row in cursor.fetchall()]
        for position, column, own in statement.converted if rows else ():
            for convert in (*backends(column), *own):
                for row in rows:
                    row[position] = convert(row[position], column, connection)
        return rows

    def update(self, **values: object) -> int:
        return 0 if self._has_empty_list() else self._dialect.change(*self._update(values))

    def update_exactly(self, count: int, /, **values: object) -> None:
        if self._has_empty_list():
            expect_rows(0, count)
        else:
            self._dialect.defer(*self._update(values), rows=count)

    def _update(self, values: Mapping[str, object]) -> tuple[str, list[Any]]:
        def compile_update() -> _Statement:
            query: Any = self._queryset(self._lookups_with_slots()).query.chain(UpdateQuery)
            query.add_update_values(self._slots(values, len(self.lookups)) | expressions)
            return _Statement(*self._compiler(query).as_sql())

        expressions = {name: each for name, each in values.items() if isinstance(each, Combinable)}
        statement = self._once(compile_update, (*values, *expressions.items()))
        return statement.bind([*self.lookups.values(), *values.values()], self.connection)

    def _insert(self, rows: Sequence[Mapping[str, object]]) -> None:
        def compile_insert() -> _Statement:
            query: Any = InsertQuery(self.model)
            new = self.model(**self._slots(names, 0))
            query.insert_values([self._column(name) for name in names], [new])
            return _Statement(*self._compiler(query).as_sql()[0])

        names, connection, params = rows[0], self.connection, []
        one_row = self._once(compile_insert, tuple(names))
        for row in rows:
            params += one_row.bind([row[name] for name in names], connection)[1]
        another_row = f", {one_row.sql.partition(' VALUES ')[2]}"
        self._dialect.defer(one_row.sql + another_row * (len(rows) - 1), params)

    @property
    def _dialect(self) -> Dialect:
        return self.dialect or dialect_of(self.connection)

    def _once(self, compile_it: Callable[[], _Statement], columns: Hashable) -> _Statement:
        shape = (
            (self.connection.alias, self.connection.vendor, self.model),
            (*self.lookups, *self._constant_lookups().items(), *self.conditions),
            (self.for_update, self.skip_locked, self.ordering, self.limit),
            (compile_it.__name__, columns),
        )
        if (statement := _statements.get(shape)) is None:
            if len(_statements) >= MAX_SHAPES:
                _statements.clear()
            statement = _statements[shape] = compile_it()
        return statement

    def _has_empty_list(self) -> bool:
        """If so, no row can match, and a queryset would send no query either."""
        return any(name.endswith("__in") and not value for name, value in self.lookups.items())

    def _constant_lookups(self) -> dict[str, object]:
        """The lookups whose value changes the SQL."""
        return {
            name: value
            for name, value in self.lookups.items()
            if value is None or isinstance(value, Combinable) or "__isnull" in name
        }

    def _lookups_with_slots(self) -> dict[str, object]:
        return self._slots(self.lookups, 0) | self._constant_lookups()

    def _slots(self, names: Mapping[str, object], start: int) -> dict[str, object]:
        return {
            name: _Slot(position, self._column(name), name.endswith("__in"))
            for position, name in enumerate(names, start)
        }

    def _column(self, lookup: str) -> Any:
        name, meta = lookup.partition("__")[0], self.model._meta
        return meta.pk if name == "pk" else meta.get_field(name)

    def _compiler(self, query: Any) -> Any:
        return query.get_compiler(connection=self.connection)
