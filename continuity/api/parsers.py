"""Parses a JSON body, unless it holds more than its route could have a use for."""

import json
import re
from itertools import islice
from typing import Any

from rest_framework.parsers import BaseParser

from continuity.api import reading
from continuity.conf import config
from continuity.errors import TooLarge
from continuity.protocol import validation

# Room for the longest identity with every byte escaped, and its token.
BYTES_PER_IDENTITY = 2048
# Room for a whole grant, which has 11, and for repeats and for fields that are ignored.
VALUES_PER_IDENTITY = 32
# In bytes, and in values: for everything in a body but its batch.
ROOM_BESIDES = 64 * 1024

# A string or a key, the start of a list or an object, or any other value. It never backtracks.
_VALUE = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[\[{]|[^\s"\[\]{},:]++', re.DOTALL)


class BoundedJSONParser(BaseParser):
    """For a route that takes a few fields."""

    media_type = "application/json"

    def largest_batch(self) -> int:
        return 0

    @property
    def largest_body(self) -> int:
        return self.largest_batch() * BYTES_PER_IDENTITY + ROOM_BESIDES

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        return self.parse_bytes(reading.body(parser_context["request"], self._check_length))

    def parse_bytes(self, data: bytes) -> Any:
        self._check_length(len(data))
        try:
            self._check_number_of_values(text := _decoded(data))
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise validation.invalid("body", f"is not valid JSON: {error}") from None

    def _check_length(self, length: int) -> None:
        validation.size_of("This route's JSON body", length, self.largest_body)

    def _check_number_of_values(self, text: str) -> None:
        """Before parsing, which makes an object of 60 bytes or more from two bytes such as `[]`."""
        limit = self.largest_batch() * VALUES_PER_IDENTITY + ROOM_BESIDES
        if len(text) > limit and any(islice(_VALUE.finditer(text), limit, limit + 1)):
            detail = f"This route's JSON body may have {limit} keys and values, and this has more."
            raise TooLarge(detail, limit=limit)


class BatchJSONParser(BoundedJSONParser):
    """For a route that also takes a list of identities or grants."""

    def largest_batch(self) -> int:
        return config().max_batch


class LookJSONParser(BoundedJSONParser):
    """For a route that takes a ticket and a version for each identity."""

    def largest_batch(self) -> int:
        # Each identity can come twice, and a version is about as long as a third.
        return 3 * validation.MAX_LOOK_IDENTITIES


class InboxJSONParser(BoundedJSONParser):
    """For a route that takes a list of handlers or of messages."""

    def largest_batch(self) -> int:
        return validation.MAX_INBOX_BATCH


def _decoded(data: bytes) -> str:
    """As json.loads() would decode it."""
    return data.decode(json.detect_encoding(data), "surrogatepass")
