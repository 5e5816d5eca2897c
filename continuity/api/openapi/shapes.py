"""Requests and replies as serializers, which exist only for drf-spectacular to describe."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any, Literal, get_args, get_origin

from drf_spectacular.utils import PolymorphicProxySerializer, inline_serializer
from rest_framework import serializers

from continuity.api.openapi import examples
from continuity.api.rendering import STATS_HELP
from continuity.protocol.arguments import BOOLEAN, NUMBER
from continuity.protocol.codec import Field, fields_of, is_object
from continuity.protocol.operations import Acquire, BoundGrant, Renew, Resolve
from continuity.protocol.wire import carried_names
from continuity.types import Busy, Event, LeaseGrant, Record, Stats

# A component is named after its class, apart from these.
_NAMES = {
    "DeleteSnapshot": "Delete",
    "HighestFence": "Fencing",
    "LeaseInfo": "Lease",
    "UpsertRecord": "Record",
}
_DESCRIPTIONS = {Stats: STATS_HELP, Event: {"kind": "Later releases may add kinds."}}
_SCHEMAS: dict[object, Mapping[str, Any]] = {
    bool: BOOLEAN.schema,
    int: {**NUMBER.schema, "example": 1},
    str: {"type": "string"},
    bytes: {"type": "string", "format": "byte"},
    datetime: {"type": "string", "format": "date-time"},
    Any: {},
}


class SchemaField(serializers.Field[Any, Any, Any, Any]):
    def __init__(self, schema: Mapping[str, Any], **options: Any) -> None:
        super().__init__(**options)
        self.json_schema = schema


def _schema_of(kind: Any) -> Mapping[str, Any]:
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Literal:
        return {"type": "string", "enum": list(inner)}
    if origin is list:
        return {"type": "array", "items": _schema_of(inner[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema_of(inner[1])}
    return _SCHEMAS[kind]


def field_schema(field: Field) -> dict[str, Any]:
    return dict(field.rule.schema or _schema_of(field.kind))


def name_of(kind: type) -> str:
    return _NAMES.get(kind.__name__, kind.__name__)


def shape(name: str, /, **fields: Any) -> Any:
    """The prefix keeps our components apart from a host's own "Record" or "Lease"."""
    return inline_serializer(f"Continuity{name}", fields)


def serializer_fields(fields: Iterable[Field], texts: Mapping[str, str] = {}) -> dict[str, Any]:
    def describe(field: Field) -> Any:
        options = {"required": field.is_required, "allow_null": field.is_nullable}
        if is_object(field.kind):
            return serializer_for(field.kind)(**options)
        if item := _object_in_list(field.kind):
            return serializer_for(item)(many=True, **options)
        schema = field_schema(field) | examples.of(field)
        return SchemaField(schema, help_text=texts.get(field.name), **options)

    return {field.name: describe(field) for field in fields}


@cache
def serializer_for(kind: Any) -> Any:
    """The class for a value of continuity.types."""
    fields = serializer_fields(fields_of(kind), _DESCRIPTIONS.get(kind, {}))
    return type(shape(name_of(kind), **fields))


def _object_in_list(kind: Any) -> Any:
    """The X of `list[X]`, if that is a dataclass."""
    return get_args(kind)[0] if get_origin(kind) is list and is_object(get_args(kind)[0]) else None


def serializer_field(kind: Any) -> Any:
    if item := _object_in_list(kind):
        return serializer_for(item)(many=True)
    return serializer_for(kind)() if is_object(kind) else SchemaField(_schema_of(kind))


def page_of(item: type) -> Any:
    results, link = serializer_for(item)(many=True), serializers.URLField(allow_null=True)
    return shape(f"{name_of(item)}Page", results=results, next=link)


def _tagged(name: str, tag: str, value: str, fields: Iterable[Field] = (), **more: Any) -> Any:
    constant = SchemaField({"type": "string", "enum": [value]})
    return shape(name, **{**serializer_fields(fields), **more, tag: constant})


def _one_of(name: str, tag: str, options: dict[str, Any]) -> Any:
    return PolymorphicProxySerializer(f"Continuity{name}", options, resource_type_field_name=tag)


@cache
def _entry(status: str, kind: Any = None) -> Any:
    """An identity's result, which lacks the identity. Its record and snapshot may be missing."""
    fields = [
        replace(field, is_required=not is_object(field.kind), is_nullable=False)
        for field in (fields_of(kind) if kind else ())
        if field.name != "identity"
    ]
    return _tagged(status.title(), "status", status, fields)


def _by_identity(name: str, tag: str, **cases: Any) -> Any:
    return serializers.DictField(child=_one_of(f"{name}Result", tag, cases))


RESULTS_BY_IDENTITY = {
    Acquire: _by_identity(
        "Acquire",
        "status",
        acquired=_entry("acquired", BoundGrant),
        held=_entry("held", Busy),
        skipped=_entry("skipped"),
    ),
    Renew: _by_identity(
        "Renew",
        "status",
        renewed=_entry("renewed", LeaseGrant),
        lost=_entry("lost"),
        skipped=_entry("skipped"),
    ),
    Resolve: _by_identity(
        "Resolve",
        "state",
        ready=_tagged("Ready", "state", "ready", record=serializer_for(Record)()),
        uninitialized=_tagged("Uninitialized", "state", "uninitialized"),
    ),
}


@cache
def _error(kind: Any) -> Any:
    # A reply leaves out a field whose default is None, and never has null for it.
    fields = [
        replace(
            field,
            is_required=field.default is not None,
            is_nullable=field.is_nullable and field.is_required,
        )
        for field in fields_of(kind)
        if field.name in carried_names(kind)
    ]
    return _tagged(kind.__name__, "code", kind.code, fields)


def error_replies(operation: str, kinds: Iterable[Any]) -> dict[int, Any]:
    by_status: dict[int, dict[str, Any]] = {}
    for kind in kinds:
        by_status.setdefault(kind.status, {})[kind.code] = _error(kind)
    return {
        status: _one_of(f"{operation}{'Refusal' if status < 500 else 'Failure'}", "code", options)
        if len(options) > 1
        else next(iter(options.values()))
        for status, options in by_status.items()
    }
