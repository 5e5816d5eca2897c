"""Ranges of identities."""

import sys
from collections.abc import Iterable, Iterator

from continuity.fields import first_text_after
from continuity.protocol.validation import MAX_TEXT

# Below every character that a key may have, so that nothing sorts between a key and key + this.
LOWEST = "\x01"
# Above every key.
END = chr(sys.maxunicode) * MAX_TEXT

Span = tuple[str, str]
"""The identities from the first up to, and not including, the second."""


def under(prefix: str) -> Span:
    return prefix, first_text_after(prefix) or END


def only(identity: str) -> Span:
    return identity, identity + LOWEST


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with no two that overlap or touch."""
    found: list[Span] = []
    for low, high in sorted(spans):
        if found and low <= found[-1][1]:
            found[-1] = found[-1][0], max(high, found[-1][1])
        else:
            found.append((low, high))
    return found


def clipped(spans: Iterable[Span], start: str, end: str) -> Iterator[Span]:
    for low, high in spans:
        if max(low, start) < min(high, end):
            yield max(low, start), min(high, end)


def without(spans: list[Span], prefixes: Iterable[str]) -> list[Span]:
    """`spans` has to be merged."""
    left: list[Span] = []
    start = ""
    for low, high in merged(map(under, prefixes)):
        left += clipped(spans, start, low)
        start = high
    return [*left, *clipped(spans, start, END)]
