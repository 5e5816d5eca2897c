"""Parses and writes JSON without changing it: numbers keep their spelling, and no key is lost."""

import json
import re
from collections import Counter
from collections.abc import Iterator

import msgspec

MOST_BYTES = 16 * 1024 * 1024
# Size alone does not bound memory: a parsed value takes up to 70 times the room of its text.
MOST_VALUES = 500_000


class TooLargeToParse(ValueError):
    """Too many bytes or values, or nested too deeply."""


class Verbatim(msgspec.Struct, frozen=True, gc=False):
    """Text to write as it is, such as a number that a float would round."""

    text: str


class DistinctKey(str):
    """Equals no other key, so that a dict can hold the same name twice."""

    __slots__ = ()
    __hash__ = object.__hash__
    __eq__ = object.__eq__


def fields_from(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(fields := dict(pairs)) == len(pairs):
        return fields
    counts = Counter(key for key, _ in pairs)
    return {DistinctKey(key) if counts[key] > 1 else key: value for key, value in pairs}


_decode = json.JSONDecoder(
    parse_int=Verbatim, parse_float=Verbatim, parse_constant=Verbatim, object_pairs_hook=fields_from
).decode
_encode = json.JSONEncoder(ensure_ascii=False).encode


def count_values(data: bytes) -> int:
    """An upper bound. A line break in a string counts, because it is shown as a further line."""
    return sum(map(data.count, (b",", b"[", b"{", b"\\n", b"\\u000a", b"\\u000A")))


def parse(data: bytes) -> list[object]:
    """The one value of a document, or each value of JSON Lines. Raises ValueError otherwise."""
    if len(data) > MOST_BYTES or count_values(data) > MOST_VALUES:
        raise TooLargeToParse
    text = data.decode("utf-8-sig")
    try:
        try:
            return [_decode(text)]
        except json.JSONDecodeError:
            return [_json_line(line[0]) for line in re.finditer(r"\S.*", text)]
    except RecursionError:
        raise TooLargeToParse from None


def _json_line(line: str) -> object:
    if not line.startswith(("[", "{")):
        raise ValueError("not an array or an object")
    return _decode(line)


def write(value: object) -> bytes:
    return b"".join(encoded(text) for _, text, _ in lines(value))


def encoded(text: str) -> bytes:
    """UTF-8 cannot hold half of a surrogate pair, so that becomes its escape again."""
    return text.encode(errors="backslashreplace")


def lines(value: object) -> Iterator[tuple[int, str, object]]:
    """The lines of json.dumps(indent=...), which cannot write a Verbatim or very deep values.

    Yields each line's depth, its text, and the value that starts there.
    """
    stack = [(0, "", value, "")]
    while stack:
        depth, key, value, comma = stack.pop()
        if not (value and isinstance(value, dict | list)):
            text = value.text if isinstance(value, Verbatim) else _encode(value)
            yield depth, key + text + comma, value
            continue
        if isinstance(value, dict):
            brackets, members = "{}", [(f"{_encode(name)}: ", each) for name, each in value.items()]
        else:
            brackets, members = "[]", [("", each) for each in value]
        yield depth, key + brackets[0], value
        stack += (depth, "", Verbatim(brackets[1]), comma), (depth + 1, *members.pop(), "")
        stack += ((depth + 1, *member, ",") for member in reversed(members))
