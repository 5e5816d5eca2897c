"""A stream is stored as parts of its turn's message. docs/storage.md has the format.

A part's slot has the attempt's token, and the offset at which the part ends. Parts may overlap.
"""

from continuity.store.messages.parts import STREAM

# Every stream's slots sort between these two.
FIRST, LAST = f"{STREAM}:", f"{STREAM};"


def slot(token: int, end: int) -> str:
    """Padded, so that a stream's slots are one range of the index, in order."""
    return f"{FIRST}{token:016}:{end:016}"


def parse(name: str) -> tuple[int, int]:
    """The token and the end."""
    _, token, end = name.split(":")
    return int(token), int(end)
