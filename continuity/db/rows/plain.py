"""A few QuerySet methods, through Django's public API."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Expression, Model, QuerySet


@dataclass(frozen=True)
class Rows:
    """As the QuerySet methods of the same names, for the model's own columns.

    Values cannot be expressions, and a lookup cannot be for None or for a list.
    """

    model: type[Model]
    connection: BaseDatabaseWrapper
    for_update: bool = False
    skip_locked: bool = False
    lookups: Mapping[str, object] = field(default_factory=dict)
    conditions: tuple[Expression, ...] = ()
    """Module constants, because each new one would be compiled and kept."""

    def filter(self, *conditions: Expression, **lookups: object) -> Self:
        both = {**self.lookups, **lookups}, self.conditions + conditions
        return type(self)(self.model, self.connection, self.for_update, self.skip_locked, *both)

    def select_for_update(self, *, skip_locked: bool = False) -> Self:
        same = self.lookups, self.conditions
        return type(self)(self.model, self.connection, True, skip_locked, *same)

    def values_list(self, *columns: str | Expression) -> list[list[Any]]:
        return [list(row) for row in self._queryset(self.lookups).values_list(*columns)]

    def update(self, **values: object) -> int:
        return self._queryset(self.lookups).update(**values)

    def create(self, **values: object) -> None:
        self._queryset({}).create(**values)

    def _queryset(self, lookups: Mapping[str, object]) -> QuerySet[Any]:
        rows: QuerySet[Any] = QuerySet(self.model, using=self.connection.alias)
        rows = rows.filter(*self.conditions, **lookups)
        return rows.select_for_update(skip_locked=self.skip_locked) if self.for_update else rows
