"""A few QuerySet methods, through Django's public API."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Expression, Model, Q, QuerySet

from continuity.db.dialects.base import Dialect
from continuity.db.row_counts import expect_rows

# Keeps an INSERT of small rows below MySQL's max_allowed_packet.
INSERTS_AT_ONCE = 100


@dataclass
class Rows:
    """The QuerySet methods of the same names, for the model's own columns.

    A compiled statement takes new plain values and new lists for `__in`. Everything else is part
    of its shape: conditions, expressions, the limit, and lookups for None or with `__isnull`.
    So keep values that vary out of conditions and expressions, and make those module constants.

    Writes that return nothing may be deferred: see Dialect.defer().
    """

    model: type[Model]
    connection: BaseDatabaseWrapper
    for_update: bool = False
    dialect: Dialect | None = None
    """The attempt's own, without which nothing is deferred."""
    skip_locked: bool = False
    lookups: Mapping[str, Any] = field(default_factory=dict)
    conditions: tuple[Expression | Q, ...] = ()
    ordering: tuple[str, ...] = ()
    limit: int | None = None

    def filter(self, *conditions: Expression | Q, **lookups: object) -> Self:
        return self._with(
            conditions=self.conditions + conditions, lookups={**self.lookups, **lookups}
        )

    def select_for_update(self, *, skip_locked: bool = False) -> Self:
        """Waits for locked rows on a database that cannot skip them."""
        can_skip = skip_locked and self.connection.features.has_select_for_update_skip_locked
        return self._with(for_update=True, skip_locked=can_skip)

    def without_lock(self) -> Self:
        return self._with(for_update=False, skip_locked=False)

    def order_by(self, *columns: str) -> Self:
        return self._with(ordering=columns)

    def __getitem__(self, first: "slice[None, int, None]") -> Self:
        return self._with(limit=first.stop)

    def values_list(self, *columns: str | Expression) -> list[list[Any]]:
        return [list(row) for row in self._select(self.lookups, columns)]

    def update(self, **values: object) -> int:
        return self._queryset(self.lookups).update(**values)

    def update_exactly(self, count: int, /, **values: object) -> None:
        """Raises unless that many rows match. The error may come from a later statement."""
        expect_rows(self.update(**values), count)

    def create(self, **values: object) -> None:
        self._insert([values])

    def create_many(self, rows: Sequence[Mapping[str, object]]) -> None:
        """Like bulk_create(). Every row names the same columns."""
        for start in range(0, len(rows), INSERTS_AT_ONCE):
            self._insert(rows[start : start + INSERTS_AT_ONCE])

    def _insert(self, rows: Sequence[Mapping[str, object]]) -> None:
        self._queryset({}).bulk_create([self.model(**values) for values in rows])

    def _select(
        self, lookups: Mapping[str, object], columns: Sequence[str | Expression]
    ) -> QuerySet[Any, Any]:
        rows = self._queryset(lookups).order_by(*self.ordering)
        return rows.values_list(*columns)[: self.limit]

    def _queryset(self, lookups: Mapping[str, object]) -> QuerySet[Any]:
        rows: QuerySet[Any] = QuerySet(self.model, using=self.connection.alias)
        rows = rows.filter(*self.conditions, **lookups)
        return rows.select_for_update(skip_locked=self.skip_locked) if self.for_update else rows

    def _with(self, **changes: Any) -> Self:
        # Several times quicker than dataclasses.replace().
        changed = object.__new__(type(self))
        changed.__dict__ = self.__dict__ | changes
        return changed
