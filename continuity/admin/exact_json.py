"""Parses and writes small pieces of JSON, with each number as it was spelled."""

import json
from dataclasses import dataclass

MOST_BYTES = 16 * 1024 * 1024
# A parsed value takes up to 70 times the room of its text.
MOST_VALUES = 20_000


@dataclass(frozen=True)
class Number:
    spelled: str


def parse(data: bytes, span: slice) -> object:
    """Raises ValueError for what is too large, too deep or no JSON, or would lose a key."""
    if span.stop - span.start > MOST_BYTES:
        raise ValueError("too large")
    piece = data[span]
    if sum(map(piece.count, b",[{")) > MOST_VALUES:
        raise ValueError("too many values")
    try:
        return json.loads(
            piece.decode(), parse_int=Number, parse_float=Number, object_pairs_hook=_all_of
        )
    except RecursionError:
        raise ValueError("too deep") from None


def write(value: object) -> str:
    match value:
        case Number(spelled):
            return spelled
        case dict():
            return "{" + ",".join(f"{write(key)}:{write(value[key])}" for key in value) + "}"
        case list():
            return "[" + ",".join(map(write, value)) + "]"
    return json.dumps(value)


def _all_of(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return fields
