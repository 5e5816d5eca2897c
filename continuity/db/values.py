"""Rows become frozen values on their way out of the store."""

from collections.abc import Iterator
from dataclasses import fields
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from django.db.models import QuerySet

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

V = TypeVar("V", bound="DataclassInstance")


@cache
def field_names(kind: type["DataclassInstance"]) -> tuple[str, ...]:
    return tuple(field.name for field in fields(kind))


def as_values(kind: type[V], rows: QuerySet[Any]) -> Iterator[V]:
    """Selects only the columns that the value has, so never a payload."""
    return (kind(*row) for row in rows.values_list(*field_names(kind)))


def first_value(kind: type[V], rows: QuerySet[Any]) -> V | None:
    return next(as_values(kind, rows[:1]), None)


def narrowed(kind: type[V], value: object) -> V:
    return kind(*(getattr(value, name) for name in field_names(kind)))
