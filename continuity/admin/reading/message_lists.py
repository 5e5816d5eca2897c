"""Finds the lists of chat messages in a parsed JSON document."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from continuity.admin.content import shortened
from continuity.admin.reading import shapes

DEEPEST_LIST = 6
ITEMS_PROBED = 20
MOST_LISTS = 200
LONGEST_LABEL = 200
USUAL_KEYS = ("messages", "items", "events", "history")

JsonPath = tuple[str | int, ...]


@dataclass(frozen=True)
class MessageList:
    path: JsonPath
    items: list[object]

    @property
    def label(self) -> str:
        steps = (
            f"[{each}]" if isinstance(each, int) else f".{each[:LONGEST_LABEL]}"
            for each in self.path
        )
        return shortened("".join(steps).removeprefix("."), LONGEST_LABEL)


def find(values: list[object]) -> list[MessageList]:
    """Takes a document's one value, or its JSON Lines. The likeliest conversation comes first."""

    def rank(each: MessageList) -> tuple[object, ...]:
        return bool(each.path) and each.path[-1] not in USUAL_KEYS, len(each.path)

    root = values[0] if len(values) == 1 and not shapes.is_message(values[0]) else values
    return sorted(islice(_lists_in(root, ()), MOST_LISTS), key=rank)


def _lists_in(value: object, path: JsonPath) -> Iterator[MessageList]:
    """A list is a conversation if one of its first items is a message."""
    if isinstance(value, list) and any(map(shapes.is_message, value[:ITEMS_PROBED])):
        yield MessageList(path, value)
    elif isinstance(value, dict | list) and len(path) < DEEPEST_LIST:
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _lists_in(member, (*path, step))
