"""The store's values as JSON."""

from dataclasses import is_dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec

from continuity.protocol import codec


def as_json(value: object, kind: Any = None) -> Any:
    """Of a dataclass it gives only the fields of `kind`, even if the value is of a subclass."""
    if is_dataclass(kind):
        value = {each.name: getattr(value, each.name) for each in codec.fields_of(kind)}
    return _with_instants(msgspec.to_builtins(value, builtin_types=[datetime]))


def _with_instants(value: Any) -> Any:
    """The API's times have exactly three decimals, where msgspec would give six or none."""
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    if isinstance(value, dict):
        return {name: _with_instants(each) for name, each in value.items()}
    return list(map(_with_instants, value)) if isinstance(value, list) else value
