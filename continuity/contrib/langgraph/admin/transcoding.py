"""Decodes LangGraph's msgpack to JSON's types, without building the objects that it names."""

from base64 import b64encode
from dataclasses import dataclass
from datetime import datetime

import msgspec

from continuity.admin import exact_json
from continuity.admin.exact_json import TooLargeToParse

# LangGraph's extension types. An object is [module, class, arguments], and sometimes a method.
OBJECTS, NUMPY_ARRAY, DELTA_SNAPSHOT = range(6), 6, 7
# A key inside a key doubles its backslashes, so a few bytes could otherwise fill the memory.
LONGEST_COMPOUND_KEY = 10_000
# msgspec decodes a value whole, and each of these bytes may open a map, an array or an extension,
# which takes up to 240 bytes of memory. Text outside ASCII has them too, so the limit is generous.
OPENERS = bytes([*range(0x80, 0xA0), *range(0xC7, 0xCA), *range(0xD4, 0xD9), *range(0xDC, 0xE0)])
MOST_OPENERS = 1_000_000


@dataclass(eq=False, slots=True)
class _Extension:
    """Unlike msgspec's Ext, this can be a map's key, and does not copy its data."""

    code: int
    data: memoryview


_decode = msgspec.msgpack.Decoder(ext_hook=_Extension).decode


def tagged_bytes(data: bytes | memoryview, kind: str = "bytes") -> dict[str, object]:
    return {"$type": kind, "base64": b64encode(data).decode()}


class Transcoder:
    """Its limits hold for all the values that it decodes, together."""

    def __init__(self, most_values: int) -> None:
        self._values_left, self._openers_left = most_values, MOST_OPENERS

    def count(self, values: int) -> None:
        if values > self._values_left:
            raise TooLargeToParse
        self._values_left -= values

    def msgpack(self, data: bytes) -> object:
        """Raises TooLargeToParse, or another ValueError if the data is damaged."""
        if (openers := len(data) - len(data.translate(None, OPENERS))) > self._openers_left:
            raise TooLargeToParse
        self._openers_left -= openers
        try:
            return self._decoded(data)
        except RecursionError:
            raise TooLargeToParse from None
        except (msgspec.DecodeError, TypeError) as error:  # TypeError: a map as a key
            raise ValueError(error) from None

    def _decoded(self, data: bytes | memoryview) -> object:
        # This first pass allocates nothing, and refuses a length that the data does not have.
        msgspec.msgpack.decode(data, type=msgspec.Raw)
        return self._plain(_decode(data))

    def _plain(self, value: object) -> object:
        match value:
            case dict():
                self.count(len(value))
                pairs = [(self._key(key), self._plain(each)) for key, each in value.items()]
                return exact_json.fields_from(pairs)
            case list() | tuple():
                self.count(len(value))
                return [self._plain(each) for each in value]
            case bytes():
                return tagged_bytes(value)
            case datetime():
                return value.isoformat()
            case _Extension(code, data):
                self.count(1)
                return self._extension(code, data)
        return value

    def _key(self, key: object) -> str:
        """JSON's keys are strings, so any other key becomes the string of its JSON."""
        if isinstance(key, str):
            return key
        if len(written := exact_json.write(self._plain(key))) > LONGEST_COMPOUND_KEY:
            raise TooLargeToParse
        return written.decode()

    def _extension(self, code: int, data: memoryview) -> object:
        if code == DELTA_SNAPSHOT:
            return self._decoded(data)
        if code == NUMPY_ARRAY:
            return {"$type": "numpy.ndarray", "value": self._decoded(data)}
        if code not in OBJECTS:
            return {"$type": f"extension {code}", "value": tagged_bytes(data)}
        match self._decoded(data):
            case [str(module), str(name), value] | [str(module), str(name), value, _]:
                return {"$type": f"{module}.{name}", "value": value}
        raise ValueError("not an object")
