"""Pydantic AI's values as a step's arguments: JSON that is the same in every attempt."""

import dataclasses
import hashlib
import math
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai import messages as parts
from pydantic_ai.durable_exec import ModelRequestContextProjection
from pydantic_ai.messages import ModelMessage
from pydantic_core import to_jsonable_python

# The agent computes these again in each attempt, so they may contain the time of day.
INSTRUCTIONS = (
    parts.SystemPromptPart,
    parts.InstructionBaselinePart,
    parts.InstructionCapabilityPart,
    parts.InstructionDeltaPart,
    parts.ModelSettingsDeltaPart,
    parts.StatePart,
    parts.ToolAvailabilityDeltaPart,
)
# The fields with a part's content. The others are times, generated ids and provider metadata.
PART_FIELDS = ("part_kind", "tool_name", "args", "content", "outcome", "transcript", "audio")


def conversation(messages: Iterable[ModelMessage]) -> list[Any]:
    return [
        as_argument(part)
        for message in messages
        for part in message.parts
        if not isinstance(part, INSTRUCTIONS)
    ]


def as_argument(value: Any) -> Any:
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else {"float": repr(value)}
        case bytes():
            return {"sha256": hashlib.sha256(value).hexdigest()}
        case Mapping():
            return {str(key): as_argument(each) for key, each in value.items()}
        case list() | tuple():
            return [as_argument(each) for each in value]
        case set() | frozenset():
            # A set's order differs from one process to the next.
            return sorted(map(as_argument, value), key=repr)
        case RunContext():
            return None
        case ModelRequestContextProjection():
            return conversation(value.messages)
        case parts.ModelRequest() | parts.ModelResponse():
            return conversation([value])
        case parts.TextContent():
            return value.content
    if not dataclasses.is_dataclass(value):
        return as_argument(to_jsonable_python(value, bytes_mode="base64", serialize_unknown=True))
    names = [field.name for field in dataclasses.fields(value)]
    if "part_kind" in names:
        names = [name for name in names if name in PART_FIELDS]
    return {name: as_argument(getattr(value, name)) for name in names}
