"""Rewrites LangGraph's msgpack as JSON, without building the objects that it names.

A library would not do: a server need not have one, and they unpack everything into memory, where
64 MiB of empty lists take gigabytes.
"""

import codecs
import json
import struct
from base64 import b64encode

CHUNK = 3 * 64 * 1024
# LangGraph's extension types. An object is [module, class, arguments], and sometimes a method.
OBJECTS, NUMPY_ARRAY, DELTA_SNAPSHOT = range(6), 6, 7

_CONSTANTS = {0xC0: b"null", 0xC2: b"false", 0xC3: b"true"}
# For each first byte that is followed by a number: the value's type, and that number's format.
_FOLLOWED = {
    first + at: (kind, struct.Struct(f">{letter}"))
    for first, kind, letters in (
        (0xC4, "binary", "BHI"),
        (0xC7, "extension", "BHI"),
        (0xCA, "number", "fdBHIQbhiq"),
        (0xD9, "string", "BHI"),
        (0xDC, "array", "HI"),
        (0xDE, "map", "HI"),
    )
    for at, letter in enumerate(letters)
}
# For each other first byte: the value's type, and the number or size that the byte stands for.
_ALONE = {
    **{byte: ("number", byte) for byte in range(0x80)},
    **{0x80 + size: ("map", size) for size in range(16)},
    **{0x90 + size: ("array", size) for size in range(16)},
    **{0xA0 + size: ("string", size) for size in range(32)},
    **{0xD4 + power: ("extension", 2**power) for power in range(5)},
    **{byte: ("number", byte - 256) for byte in range(0xE0, 0x100)},
    **{byte: ("constant", byte) for byte in _CONSTANTS},
}


class TooMuch(Exception):
    pass


class Transcoder:
    """Appends to `out`. Its limits hold for all that it writes there."""

    def __init__(self, out: bytearray, most_values: int, most_bytes: int) -> None:
        self._out, self._values_left, self._most_bytes = out, most_values, most_bytes
        self._data, self._at = b"", 0

    def msgpack(self, data: bytes) -> None:
        """Raises ValueError if it is damaged."""
        self._data, self._at = data, 0
        try:
            self._value()
        except (LookupError, struct.error):
            raise ValueError("no msgpack") from None
        except RecursionError:
            raise TooMuch from None
        if self._at != len(data):
            raise ValueError("more than one value")

    def binary(self, data: bytes | memoryview) -> None:
        self._out += b'{"$type":"bytes","base64":"'
        for start in range(0, len(data), CHUNK):
            self._write(b64encode(data[start : start + CHUNK]))
        self._out += b'"}'

    def _head(self) -> tuple[str, int]:
        first = self._data[self._at]
        self._at += 1
        if head := _ALONE.get(first):
            return head
        kind, number = _FOLLOWED[first]
        self._at += number.size
        return kind, number.unpack_from(self._data, self._at - number.size)[0]

    def _value(self) -> None:
        self._values_left -= 1
        if self._values_left < 0:
            raise TooMuch
        kind, number = self._head()
        if kind == "string":
            self._string(self._take(number))
        elif kind == "constant":
            self._out += _CONSTANTS[number]
        elif kind == "number":
            self._out += json.dumps(number).encode()
        elif kind == "binary":
            self.binary(self._take(number))
        elif kind == "extension":
            self._extension(self._take(1)[0], end=self._at + number)
        else:
            self._container(number, is_map=kind == "map")

    def _container(self, size: int, is_map: bool) -> None:
        self._out += b"{" if is_map else b"["
        for position in range(size):
            if position:
                self._out += b","
            if is_map:
                self._key()
                self._out += b":"
            self._value()
        self._out += b"}" if is_map else b"]"

    def _key(self) -> None:
        """JSON's keys are strings, so any other key becomes the string of its JSON."""
        start = len(self._out)
        self._value()
        if not self._out.startswith(b'"', start):
            written = self._out[start:]
            del self._out[start:]
            self._string(memoryview(written))

    def _extension(self, code: int, end: int) -> None:
        if code == DELTA_SNAPSHOT:
            self._value()
        elif code in OBJECTS:
            if self._head() not in (("array", 3), ("array", 4)):
                raise ValueError("no object")
            self._out += b'{"$type":'
            self._key()
            joint = len(self._out)
            self._key()
            self._out[joint - 1 : joint + 1] = b"."
            self._out += b',"value":'
            self._value()
            self._out += b"}"
        else:
            name = b"numpy.ndarray" if code == NUMPY_ARRAY else b"extension %d" % code
            self._out += b'{"$type":"%b","value":' % name
            self._value() if code == NUMPY_ARRAY else self.binary(self._take(end - self._at))
            self._out += b"}"
        if self._at > end:
            raise ValueError("longer than it says")
        self._at = end

    def _string(self, text: memoryview) -> None:
        if len(text) <= CHUNK:
            self._write(_quoted(str(text, "utf-8")))
            return
        decoder = codecs.getincrementaldecoder("utf-8")()
        self._out += b'"'
        for start in range(0, len(text), CHUNK):
            chunk = decoder.decode(text[start : start + CHUNK], start + CHUNK >= len(text))
            self._write(_quoted(chunk)[1:-1])
        self._out += b'"'

    def _take(self, size: int) -> memoryview:
        self._at += size
        if self._at > len(self._data):
            raise ValueError("cut short")
        return memoryview(self._data)[self._at - size : self._at]

    def _write(self, piece: bytes) -> None:
        if len(self._out) + len(piece) > self._most_bytes:
            raise TooMuch
        self._out += piece


def _quoted(text: str) -> bytes:
    return json.encoder.encode_basestring(text).encode()
