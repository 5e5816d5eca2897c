"""Types for the fields of operations. Each has the rule by which the API validates the field."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Annotated, Any

import msgspec

from continuity.protocol import validation
from continuity.types import Tokens

# A revision that is cut to this length still matches no snapshot, and fits in a URL.
LONGER_THAN_ANY_REVISION = 100
# In a query, the "+" of a time's offset arrives as a space unless it was percent-encoded.
_UNENCODED_PLUS = re.compile(r" (?=[0-9]{2}:?[0-9]{2}\Z)")


@dataclass(frozen=True, eq=False)
class Rule:
    check: Callable[[Any, Any], Any]
    """Is given what was sent and the field's name. Returns the value, or raises InvalidRequest."""
    schema: Mapping[str, Any] = field(default_factory=dict)
    """For OpenAPI. Private routes need none."""
    dump: Callable[[Any], object] = lambda value: value
    """What the client sends for a field of the operation itself."""
    sent_as: str | None = None
    """The field's name in a request, if that differs."""
    is_batch: bool = False
    """Whether `check` is given MAX_BATCH in place of the name."""


def between(lowest: int, highest: int = validation.MAX_NUMBER) -> Rule:
    check = partial(validation.number, lowest=lowest, highest=highest)
    return Rule(check, {"type": "integer", "minimum": lowest, "maximum": highest})


def _as_grants(tokens: Tokens) -> list[dict[str, object]]:
    return [
        {"identity": identity, "fencing_token": token}
        for identity, presented in tokens.items()
        for token in presented
    ]


def _read_due_time(given: object, name: str) -> datetime:
    if isinstance(given, str):
        given = _UNENCODED_PLUS.sub("+", given)
    try:
        return validation.due_time(msgspec.convert(given, datetime), name)
    except msgspec.ValidationError:
        raise validation.invalid(name, "must be a time such as 2030-01-31T09:00:00Z") from None


_TEXT = {"type": "string", "maxLength": validation.MAX_TEXT}
_DUE_TIME = {
    "type": "string",
    "format": "date-time",
    "description": "With `Z` or an offset. A time in the past means now.",
}
BOOLEAN = Rule(validation.boolean, {"type": "boolean"})
NUMBER = Rule(validation.number, {**between(0).schema, "format": "int64"})
HOLDER = Rule(validation.holder, {**_TEXT, "minLength": 1})
KEY = Rule(
    validation.key,
    {
        **HOLDER.schema,
        "pattern": r"^[^\s/\x00-\x1f\x7f-\x9f]+$",
        "description": "At most 255 bytes of UTF-8, and not `.` or `..`.",
    },
)
REVISION = Rule(
    validation.revision,
    {"type": "string", "description": "`sha256:` and the hex digest of the bytes."},
    dump=lambda revision: revision[:LONGER_THAN_ANY_REVISION],
)
_GRANT = {
    "type": "object",
    "properties": {"identity": KEY.schema, "fencing_token": NUMBER.schema},
    "required": ["identity", "fencing_token"],
}
_GRANTS = Rule(
    validation.grants, {"type": "array", "items": _GRANT}, _as_grants, "grants", is_batch=True
)
_IDENTITIES = Rule(validation.identities, {"type": "array", "items": KEY.schema}, is_batch=True)

Identity = Annotated[str, KEY]
SessionId = Annotated[str, KEY]
MessageId = Annotated[str, KEY]
Name = Annotated[str, KEY]
DueTime = Annotated[datetime, Rule(_read_due_time, _DUE_TIME, msgspec.to_builtins)]
Holder = Annotated[str, HOLDER]
Prefix = Annotated[str, Rule(validation.prefix, _TEXT)]
Revision = Annotated[str, REVISION]
TtlMs = Annotated[int, between(validation.MIN_TTL_MS, validation.MAX_TTL_MS)]
LockWaitMs = Annotated[int, between(0, validation.MAX_TTL_MS)]
WaitMs = Annotated[int, between(0, validation.MAX_LONG_POLL_MS)]
# Counts an attempt's steps from 1.
StepPosition = Annotated[int, between(1, 10**9)]
Identities = Annotated[Sequence[str], _IDENTITIES]
Grants = Annotated[Tokens, _GRANTS]

DEFAULT_RULES: dict[object, Rule] = {bool: BOOLEAN, int: NUMBER}
"""By type, for a field that names no rule."""
RULES_BY_NAME = {
    **dict.fromkeys(("identity", "session_id", "message_id", "agent_runtime_id"), KEY),
    "holder": HOLDER,
    "identities": _IDENTITIES,
    "revision": REVISION,
}
"""For the fields of the public values and errors, whose annotations are plain."""
