"""An operation or its result as a body: one line of JSON, and then the bytes whose sizes it gives.

Only the types that the annotations name are ever built from a body.
"""

import io
import json
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from continuity.contrib.langgraph.operations import SaverOperation
from continuity.protocol import validation

JSON_NAMES = {
    str: "a string",
    int: "an integer",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
    NoneType: "null",
}


def encode(value: object) -> bytes:
    def stand_in(each: object) -> object:
        if isinstance(each, bytes | bytearray):
            blobs.append(each)
            return len(each)
        if is_dataclass(each):
            return vars(each)
        raise validation.invalid("checkpoint", f"has a {type(each).__name__} as a name or version")

    blobs: list[bytes | bytearray] = []
    line = json.dumps(value, default=stand_in, separators=(",", ":"))
    return b"".join([line.encode(), b"\n", *blobs])


def decode(kind: Any, body: bytes, parse: Callable[[bytes], Any] = json.loads) -> Any:
    """Raises InvalidRequest, naming the field, for a body that does not fit the kind."""
    stream = io.BytesIO(body)
    value = _read(kind, parse(stream.readline()), "body", stream)
    if stream.read(1):
        raise validation.invalid("body", "has more bytes than its first line accounts for")
    return value


@cache
def result_of(operation: type[SaverOperation[Any]]) -> Any:
    # A class with no type arguments of its own inherits this.
    (base,) = operation.__orig_bases__  # type: ignore[attr-defined]
    return get_args(base)[0] or NoneType


@cache
def _fields_of(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind, include_extras=True)
    return {each.name: hints[each.name] for each in fields(kind)}


def _read(kind: Any, given: Any, field: str, blobs: io.BytesIO) -> Any:
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Annotated:
        inner[1](value := _read(inner[0], given, field, blobs), field)
        return value
    if origin in (Union, UnionType):
        return _read(type(given) if type(given) in inner else inner[0], given, field, blobs)
    if kind is bytes:
        if len(data := blobs.read(size := validation.number(given, field))) != size:
            raise validation.invalid(field, "is longer than the rest of the body")
        return data
    expected: Any = dict if is_dataclass(kind) else list if origin is tuple else origin or kind
    if type(given) is not expected:
        raise validation.invalid(field, f"must be {JSON_NAMES[expected]}")
    if origin is list:
        return [_read(inner[0], each, field, blobs) for each in given]
    if origin is dict:
        return {name: _read(inner[1], each, field, blobs) for name, each in given.items()}
    if origin is tuple:
        if len(given) != len(inner):
            raise validation.invalid(field, f"must have {len(inner)} items")
        return tuple(_read(*pair, field, blobs) for pair in zip(inner, given, strict=True))
    if expected is dict:
        wanted = _fields_of(kind).items()
        return kind(**{name: _read(each, given.get(name), name, blobs) for name, each in wanted})
    return given
