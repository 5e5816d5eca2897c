"""Turns operations into requests and back, by the annotations of their fields.

msgspec encodes, parses and checks types. This module adds the rules of `arguments`, and errors that
name their fields. Only the types that the annotations name are ever built from a request.
"""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, is_dataclass, replace
from functools import cache, partial
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints

import msgspec

from continuity.errors import InvalidRequest
from continuity.protocol import validation
from continuity.protocol.arguments import DEFAULT_RULES, RULES_BY_NAME, Rule
from continuity.protocol.routes import PublicRoute, Route

MSGPACK = "application/msgpack"
_PUBLIC_MODULES = "continuity.types", "continuity.errors"


@dataclass(frozen=True)
class Field:
    name: str
    """In a request."""
    attribute: str
    kind: Any
    """Its type, without its rule and without `| None`."""
    rule: Rule
    is_nullable: bool
    is_required: bool
    default: object = MISSING
    within: "Field | None" = None
    """The operation's field that this is a part of, if a request has the parts side by side."""


def is_object(kind: object) -> bool:
    """Whether the type is a dataclass, and so is sent as an object with its fields."""
    return isinstance(kind, type) and is_dataclass(kind)


@cache
def fields_of(kind: Any) -> Sequence[Field]:
    """Of a dataclass."""

    def describe(field: dataclasses.Field[Any]) -> Field:
        inner, rule, is_nullable = _unwrap(hints[field.name])
        if is_public and inner is not int:
            rule = RULES_BY_NAME.get(field.name, rule)
        is_required = field.default is MISSING and field.default_factory is MISSING
        name = rule.sent_as or field.name
        return Field(name, field.name, inner, rule, is_nullable, is_required, field.default)

    hints = get_type_hints(kind, include_extras=True)
    is_public = any(base.__module__ in _PUBLIC_MODULES for base in kind.__mro__)
    return tuple(map(describe, dataclasses.fields(kind)))


@cache
def request_fields(kind: Any, route: Route) -> Sequence[Field]:
    """A request's fields. A public route flattens a nested value, such as a Record."""
    found: list[Field] = []
    for field in fields_of(kind):
        if isinstance(route, PublicRoute) and is_object(field.kind):
            found += (replace(part, within=field) for part in fields_of(field.kind))
        elif field.attribute not in route.omits:
            found.append(field)
    return tuple(found)


@cache
def result_type(operation: Any) -> Any:
    """The X of `Operation[X]`."""
    bases = (base for kind in operation.__mro__ for base in vars(kind).get("__orig_bases__", ()))
    given = (each for base in bases for each in get_args(base) if not isinstance(each, TypeVar))
    return next(given) or NoneType


def dump_fields(fields: Iterable[Field], operation: object) -> dict[str, Any]:
    """Leaves out the fields that have their defaults."""
    dumped = {}
    for field in fields:
        owner = getattr(operation, field.within.attribute) if field.within else operation
        if (value := getattr(owner, field.attribute)) != field.default:
            dumped[field.name] = None if value is None else field.rule.dump(value)
    return dumped


def read_fields(
    fields: Iterable[Field], given: Mapping[str, Any], max_batch: int = 0
) -> dict[str, Any]:
    """The values by attribute. The error names every bad field."""
    values, problems = {}, {}
    for field in fields:
        try:
            if field.name in given:
                values[field.attribute] = _read_field(field, given[field.name], max_batch)
            elif field.is_required:
                raise validation.invalid(field.name, "is required")
        except InvalidRequest as error:
            problems.update(error.fields)
    if problems:
        detail = " ".join(f"{name} {messages[0]}." for name, messages in problems.items())
        raise InvalidRequest(detail, fields=problems)
    return values


def _read_field(field: Field, given: object, max_batch: int) -> object:
    if given is not None:
        return field.rule.check(given, max_batch if field.rule.is_batch else field.name)
    if not field.is_nullable:
        raise validation.invalid(field.name, "must not be null")
    return None


def read(kind: Any, given: object, name: str) -> Any:
    """Validates a part of a request as that type, with the rules at any depth in it."""
    _, rule, is_nullable = _unwrap(kind)
    return None if given is None and is_nullable else rule.check(given, name)


def list_of(kind: Any) -> Rule:
    """For a list of at most MAX_INBOX_BATCH items."""
    return Rule(partial(validation.list_of, partial(read, kind)))


@cache
def _unwrap(hint: Any) -> tuple[Any, Rule, bool]:
    """An annotation's plain type, its rule, and whether it allows None."""
    origin, inner = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType) and inner[1:] == (NoneType,):
        return *_unwrap(inner[0])[:2], True
    if origin is Annotated:
        return inner[0], inner[1], False
    return hint, DEFAULT_RULES.get(hint) or Rule(partial(_read_by_type, hint)), False


def _read_by_type(kind: Any, given: object, name: str) -> Any:
    if is_object(kind):
        return kind(**read_fields(fields_of(kind), _convert(dict, given, name)))
    origin, inner = get_origin(kind), get_args(kind)
    if origin in (list, Sequence):
        return [read(inner[0], each, name) for each in _convert(list, given, name)]
    if origin in (dict, Mapping):
        items = _convert(dict, given, name).items()
        return {read(inner[0], key, name): read(inner[1], each, name) for key, each in items}
    if origin is tuple:
        pairs = zip(inner, _convert(kind, given, name), strict=True)
        return tuple(read(item_kind, each, name) for item_kind, each in pairs)
    return _convert(kind, given, name)


def _convert(kind: Any, given: object, name: str) -> Any:
    try:
        return msgspec.convert(given, kind, builtin_types=[bytes])
    except msgspec.ValidationError as error:
        raise validation.invalid(name, f"has the wrong type: {error}") from None


def pack(value: object) -> bytes:
    """As msgpack."""
    try:
        return msgspec.msgpack.encode(value, enc_hook=_as_base_type)
    except (TypeError, OverflowError, UnicodeEncodeError) as error:
        raise validation.invalid("body", f"cannot be encoded: {error}") from None


def _as_base_type(value: object) -> object:
    """msgspec refuses subclasses, which LangGraph's callers may use as names and versions."""
    if isinstance(value, str):
        return str.__str__(value)
    for base in (int, float):
        if isinstance(value, base):
            return base(value)
    raise TypeError(f"it has a {type(value).__name__}")
