"""Parses a body, unless it holds more than its route could have a use for.

Values are counted first, because parsing makes an object of 60 bytes or more from one or two bytes.
"""

import json
import re
from itertools import islice
from typing import Any

import msgspec
from rest_framework.parsers import BaseParser
from rest_framework.request import Request

from continuity.api import reading
from continuity.errors import TooLarge
from continuity.protocol import validation

# Room for the longest identity with every byte escaped, and its token.
BYTES_PER_ITEM = 2048
# Room for a whole grant, which has 11, and for repeats and for fields that are ignored.
VALUES_PER_ITEM = 32
# In bytes, and in values: for everything in a body but its items.
ROOM_BESIDES = 64 * 1024

# A string or a key, the start of a list or an object, or any other value. It never backtracks.
_JSON_VALUE = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[\[{]|[^\s"\[\]{},:]++', re.DOTALL)

# By the first byte of a msgpack value, the size of the number or length that follows.
_BIN, _STR = {0xC4: 1, 0xC5: 2, 0xC6: 4}, {0xD9: 1, 0xDA: 2, 0xDB: 4}
_ARRAY, _MAP = {0xDC: 2, 0xDD: 4}, {0xDE: 2, 0xDF: 4}
_NUMBER = dict(zip(range(0xCA, 0xD4), (4, 8, 1, 2, 4, 8, 1, 2, 4, 8), strict=True))
_WIDTHS = _BIN | _STR | _ARRAY | _MAP | _NUMBER
_EXTENSIONS = {*range(0xC7, 0xCA), *range(0xD4, 0xD9)}


def _max_size(max_items: int) -> int:
    return max_items * BYTES_PER_ITEM + ROOM_BESIDES


def _max_values(max_items: int) -> int:
    return max_items * VALUES_PER_ITEM + ROOM_BESIDES


def _too_many_values(body: str, limit: int) -> TooLarge:
    detail = f"This route's {body} may have {limit} keys and values, and this has more."
    return TooLarge(detail, limit=limit)


class BoundedJSONParser(BaseParser):
    """A DRF parser, because a session's CSRF check reads the body too."""

    media_type = "application/json"

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        max_items = parser_context["view"].max_items()
        data = reading.body(
            parser_context["request"], "This route's JSON body", _max_size(max_items)
        )
        try:
            text = data.decode(json.detect_encoding(data), "surrogatepass")
            limit = _max_values(max_items)
            if len(text) > limit and any(islice(_JSON_VALUE.finditer(text), limit, limit + 1)):
                raise _too_many_values("JSON body", limit)
            # Unlike msgspec, this takes lone surrogates, so that their field can be named.
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise validation.invalid("body", f"is not valid JSON: {error}") from None


def read_msgpack(request: Request, max_items: int, max_bytes: int) -> Any:
    """`max_bytes` is the further room for `bytes` values."""
    data = reading.body(request, "This route's body", _max_size(max_items) + max_bytes)
    size = len(data) - _count_msgpack(data, _max_values(max_items))
    validation.size_of("Besides its bytes, this route's body", size, _max_size(max_items))
    try:
        return msgspec.msgpack.decode(data)
    except (msgspec.DecodeError, ValueError, TypeError, RecursionError) as error:
        raise validation.invalid("body", f"is not valid msgpack: {error}") from None


def _count_msgpack(data: bytes, max_values: int) -> int:
    """Refuses too many values, for which msgspec has no limit. Returns the size of the `bytes`."""
    position, seen, announced, binary_size = 0, 0, 1, 0
    while seen < announced and position < len(data):
        first, start, seen = data[position], position + 1, seen + 1
        position = start + _WIDTHS.get(first, 0)
        if first in _WIDTHS:
            length = int.from_bytes(data[start:position])
        else:
            length = first & (0x1F if first >= 0xA0 else 0x0F)
        if 0xA0 <= first <= 0xBF or first in _STR:
            position += length
        elif first in _BIN:
            position, binary_size = position + length, binary_size + length
        elif 0x80 <= first <= 0x8F or first in _MAP:
            announced += 2 * length
        elif 0x90 <= first <= 0x9F or first in _ARRAY:
            announced += length
        elif first in _EXTENSIONS:
            raise validation.invalid("body", "must not have msgpack extensions")
        if announced > max_values:
            raise _too_many_values("body", max_values)
    return binary_size
