"""Finds the lists of chat messages in a JSON document, without parsing the document.

It notes only where each message starts, so its memory does not depend on what they contain.
"""

import codecs
import re
from array import array
from contextlib import suppress
from dataclasses import dataclass

from continuity.admin import exact_json
from continuity.admin.content import JSON_STRING, shortened
from continuity.admin.reading import shapes

DEEPEST_LIST = 6
ITEMS_PROBED = 20
MOST_LISTS = 200
LONGEST_KEY = 200
# About three seconds. A step is a bracket, and looking at an item counts as several.
MOST_STEPS = 6_000_000
STEPS_PER_ITEM = 6
STEPS_PER_PROBE = 100
USUAL_KEYS = ("messages", "items", "events", "history")

_STRING = JSON_STRING.encode()
_SEPARATORS = re.compile(rb"[\s,]*+")
_KEY = re.compile(rb"(%b)\s*+:\s*+" % _STRING, re.S)
_SCALAR = re.compile(_STRING + rb'|[^][{},:"\s]++', re.S)
_TO_NEXT_BRACKET = re.compile(rb'(?:[^][{}"]++|%b)*+(?:([\[{])|([]}])|\Z)' % _STRING, re.S)

Path = tuple[str | int, ...]


class TooIntricate(Exception):
    """The document has more structure than a page has time for."""


@dataclass(frozen=True)
class MessageList:
    path: Path
    starts: "array[int]"
    """The offset of each item, and then the offset where the last item ends."""

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def label(self) -> str:
        steps = (f"[{each}]" if isinstance(each, int) else f".{each}" for each in self.path)
        return shortened("".join(steps).removeprefix("."), LONGEST_KEY)


def message_lists(data: bytes) -> list[MessageList]:
    """The likeliest to be the conversation comes first. Broken JSON has none."""

    def rank(each: MessageList) -> tuple[object, ...]:
        return bool(each.path) and each.path[-1] not in USUAL_KEYS, len(each.path)

    try:
        return sorted(_Scanner(data).document(), key=rank)
    except ValueError:
        return []


def span_of_item(data: bytes, start: int, following: int) -> slice:
    """Without the separator after it."""
    tail = data[max(start, following - 1024) : following]
    return slice(start, following - len(tail) + len(tail.rstrip(b", \t\r\n")))


class _Scanner:
    """Each method takes the offset where a value starts, and returns the offset after it."""

    def __init__(self, data: bytes) -> None:
        self._data, self._steps_left = data, MOST_STEPS
        self._found: list[MessageList] = []

    def document(self) -> list[MessageList]:
        start = self._next(len(codecs.BOM_UTF8) * self._data.startswith(codecs.BOM_UTF8))
        end = self._value(start, ())
        if self._next(end) < len(self._data) or self._is_message(start, end):  # JSON lines
            self._found, self._steps_left = [], MOST_STEPS
            self._items(start, (), closer=b"")
        return self._found

    def _value(self, at: int, path: Path) -> int:
        if len(path) <= DEEPEST_LIST:
            if self._data.startswith(b"{", at):
                return self._members(at + 1, path)
            if self._data.startswith(b"[", at):
                return self._items(at + 1, path, closer=b"]")
        return self._skip(at)

    def _members(self, at: int, path: Path) -> int:
        while not self._data.startswith(b"}", at := self._next(at)):
            if not (key := _KEY.match(self._data, at)):
                raise ValueError("no key")
            name = self._data[at + 1 : min(key.end(1) - 1, at + LONGEST_KEY)]
            at = self._value(key.end(), (*path, name.decode(errors="ignore")))
        return at + 1

    def _items(self, at: int, path: Path, closer: bytes) -> int:
        """A list is a conversation if one of its first items is a message."""
        starts, found_before, has_message = array("Q"), len(self._found), False
        while self._data[(at := self._next(at)) : at + 1] != closer:
            starts.append(start := at)
            if has_message:
                at = self._skip(at)
            elif len(starts) <= ITEMS_PROBED:
                at = self._value(at, (*path, len(starts) - 1))
                has_message = self._is_message(start, at)
            elif len(self._found) > found_before or not closer:
                at = self._value(at, (*path, len(starts) - 1))
            else:
                return self._close(at, depth=1)
        if has_message:
            starts.append(at)
            # Lists inside its messages are only their parts.
            self._found[found_before:] = [MessageList(path, starts)]
        del self._found[MOST_LISTS:]
        return at + 1

    def _is_message(self, start: int, end: int) -> bool:
        if self._data[start] in b"[{":
            self._spend(STEPS_PER_PROBE + min((end - start) // 10, exact_json.MOST_VALUES))
            with suppress(ValueError, RecursionError):
                return bool(shapes.message_in(exact_json.parse(self._data, slice(start, end))))
        return False

    def _skip(self, at: int) -> int:
        scalar = _SCALAR.match(self._data, at)
        if not (scalar or self._data.startswith((b"[", b"{"), at)):
            raise ValueError("no value")
        return scalar.end() if scalar else self._close(at, depth=0)

    def _close(self, at: int, depth: int) -> int:
        for steps, bracket in enumerate(_TO_NEXT_BRACKET.finditer(self._data, at), 1):
            depth += 1 if bracket.lastindex == 1 else -1
            if not bracket.lastindex:
                break
            if not depth or steps > self._steps_left:
                self._spend(steps)
                return bracket.end()
        raise ValueError("no end")

    def _next(self, at: int) -> int:
        self._spend(STEPS_PER_ITEM)
        separators = _SEPARATORS.match(self._data, at)
        return separators.end() if separators else at

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise TooIntricate
