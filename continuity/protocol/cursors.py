"""A chunk's cursor: where in which attempt's stream the chunk ends."""

import re
import zlib
from typing import NamedTuple

from continuity.protocol import validation

_FORMAT = re.compile(r"([0-9]{1,16})-([0-9]{1,16})(-end)?-[0-9a-f]{8}")


class Cursor(NamedTuple):
    token: int = 0
    offset: int = 0
    is_end: bool = False

    def dump(self, identity: str) -> str:
        """The checksum catches a cursor that was cut, edited, or given to another agent's stream.

        Such a cursor could point into the middle of a chunk.
        """
        text = f"{self.token}-{self.offset}{'-end' * self.is_end}"
        return f"{text}-{zlib.crc32(f'{identity}/{text}'.encode()):08x}"


def parse(identity: str, given: object, field: str = "after") -> Cursor:
    """None is the start of the stream."""
    if given is None:
        return Cursor()
    if isinstance(given, str) and (found := _FORMAT.fullmatch(given)):
        cursor = Cursor(int(found[1]), int(found[2]), bool(found[3]))
        if cursor.dump(identity) == given and max(cursor) <= validation.MAX_NUMBER:
            return cursor
    raise validation.invalid(field, f"must be the cursor of a chunk of {identity!r}")
