"""A snapshot's bytes as lines to read. However large or odd they are, the work is bounded."""

import codecs
import json
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from django.utils.translation import gettext as _

MOST_BYTES = 8 * 1024 * 1024
LARGEST_PARSED = 2 * 1024 * 1024
TOKENS_SAMPLED = 1000
PATIENCE = 2
LONGEST_LINE = 1000
DEEPEST_INDENT = 40

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.?)*+"?|\[\s*+]|{\s*+}|[][{},:]|[^][{},:"\s]++', re.S)
# Controls, marks that reorder text, and halves of a surrogate pair.
_INVISIBLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Readable:
    kind: str
    lines: list[str]
    is_cut: bool


def readable(data: bytes, *, most_lines: int, most_characters: int = 5 * MOST_BYTES) -> Readable:
    is_cut, deadline = len(data) > MOST_BYTES, time.monotonic() + PATIENCE
    kind, source = _lines_of(data[:MOST_BYTES], is_cut)
    lines: list[str] = []
    for line in _wrapped(source):
        most_characters -= len(line)
        if len(lines) == most_lines or most_characters < 0 or time.monotonic() > deadline:
            return Readable(kind, lines, True)
        lines.append(line)
    return Readable(kind, lines, is_cut)


def _lines_of(data: bytes, is_cut: bool) -> tuple[str, Iterable[str]]:
    try:
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(data, final=not is_cut)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        return _("hexadecimal"), _hex_lines(data)
    if _is_json(text):
        return "JSON", _json_lines(text)
    return _("text"), (line[0].rstrip("\r\n") for line in re.finditer(r".*\n|.+", text))


def _is_json(text: str) -> bool:
    if not re.match(r"\s*+[\[{]", text):
        return False
    if len(text) > LARGEST_PARSED:
        leading = (match[0] for match in islice(_JSON_TOKEN.finditer(text), TOKENS_SAMPLED))
        return all(token[0] in '"[]{},:' or _parses(token) for token in leading)
    return _parses(text)


def _parses(text: str) -> bool:
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True


def _json_lines(text: str) -> Iterator[str]:
    """From the tokens, because parsing would round numbers and drop repeated keys."""
    depth, line, length = 0, [""], 0
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token in ("]", "}") or length > LONGEST_LINE:
            yield "".join(line)
            depth -= token in ("]", "}")
            line, length = [_indent(depth)], 0
        line.append(": " if token == ":" else _unescaped(token))
        length += 1
        if token in ("[", "{", ","):
            yield "".join(line)
            depth += token != ","
            line, length = [_indent(depth)], 0
    yield "".join(line)


def _indent(depth: int) -> str:
    return "  " * min(depth, DEEPEST_INDENT)


def _unescaped(token: str) -> str:
    if "\\u" in token:
        with suppress(ValueError):
            return json.dumps(json.loads(token), ensure_ascii=False)
    return token


def _hex_lines(data: bytes) -> Iterator[str]:
    for start in range(0, len(data), 16):
        row = data[start : start + 16]
        printable = re.sub(rb"[^ -~]", b".", row).decode()
        yield f"{start:08x}  {row.hex(' '):47}  {printable}"


def _wrapped(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        for start in range(0, len(line) or 1, LONGEST_LINE):
            yield _INVISIBLE.sub(_escaped, line[start : start + LONGEST_LINE])


def _escaped(character: re.Match[str]) -> str:
    return f"\\u{ord(character[0]):04x}"
