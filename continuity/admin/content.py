"""Stored bytes as lines to read: indented JSON, plain text, or hexadecimal."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from django.utils.translation import gettext_lazy as _

from continuity.admin import exact_json

KIND_LABELS = {"json": "JSON", "text": _("text"), "binary": _("hexadecimal")}
CHUNK = 64 * 1024
PREVIEWED_BYTES = 1024 * 1024
DEEPEST_INDENT = 20
HEX_ROW = 16
# How far the end of a page may move to reach the end of a line or word.
REACH = 4096

_OPENS_JSON = re.compile(rb"(?:\xef\xbb\xbf)?\s*+[\[{]")
_REST_OF_CHARACTER = re.compile(rb"[\x80-\xbf]+")
_PRINTABLE = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))
# Controls except tab and line feed, marks that reorder text, and halves of a surrogate pair.
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Content:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self.kind = "text" if _is_text(data) else "binary"
        self.values: list[object] = []
        """The parsed JSON: one array or object, or one for each line."""
        self.is_too_large_to_parse = False
        if self.kind == "text" and _OPENS_JSON.match(data):
            try:
                self.kind, self.values = "json", exact_json.parse(data)
            except ValueError as error:
                self.is_too_large_to_parse = isinstance(error, exact_json.TooLargeToParse)

    @property
    def file_ending(self) -> str:
        if self.kind == "json" or self.is_too_large_to_parse:
            return "jsonl" if len(self.values) > 1 else "json"
        return "txt" if self.kind == "text" else "bin"

    @cached_property
    def laid_out(self) -> bytes:
        """The data, indented if it is JSON. All offsets in this class refer to these bytes."""
        if self.kind != "json":
            return self._data
        return b"".join(exact_json.encoded(line) for line, _ in _indented(self.values))

    def offset_of(self, value: object) -> int:
        """Where a value inside `values` starts."""
        before = takewhile(lambda line: line[1] is not value, _indented(self.values))
        return sum(len(exact_json.encoded(line)) for line, _ in before)

    def lines(self, start: int = 0, stop: int | None = None) -> Iterator[str]:
        """Both offsets move forward to cut_from(), so neighbouring pages join exactly."""
        data = self.laid_out
        start, stop = self.cut_from(start), len(data) if stop is None else self.cut_from(stop)
        if self.kind == "binary":
            return _hex_lines(data, start, stop)
        text = data[start:stop].decode("utf-8" if start else "utf-8-sig")
        return (line[0].rstrip("\r\n") for line in re.finditer(r".*\n|.+", text))

    def cut_from(self, offset: int) -> int:
        """Where to cut: at the nearby end of a JSON value, else of a line, word or character."""
        data = self.laid_out
        if not 0 < offset < len(data):
            return min(max(offset, 0), len(data))
        if self.kind == "binary":
            return min(offset + -offset % HEX_ROW, len(data))
        for ending in (b",\n", b"\n", b" "):
            if (found := data.find(ending, offset, offset + REACH)) >= 0:
                return found + len(ending)
        rest = _REST_OF_CHARACTER.match(data, offset)
        return rest.end() if rest else offset


@dataclass(frozen=True)
class Preview:
    """As much of the start of some content as the limits allow."""

    kind: str
    lines: list[str]
    is_cut: bool


def preview(data: bytes, *, most_lines: int, most_characters: int = PREVIEWED_BYTES) -> Preview:
    content = Content(data)
    lines, is_cut = _first(content.lines(0, PREVIEWED_BYTES), most_lines, most_characters)
    is_cut = is_cut or content.cut_from(PREVIEWED_BYTES) < len(content.laid_out)
    return Preview(str(KIND_LABELS[content.kind]), lines, is_cut)


def preview_json(values: list[object], *, most_lines: int, most_characters: int) -> Preview:
    lines = (line for text, _ in _indented(values) for line in text[:-1].split("\n"))
    return Preview("JSON", *_first(lines, most_lines, most_characters))


def _first(lines: Iterable[str], most_lines: int, room: int) -> tuple[list[str], bool]:
    """The lines that fit, and whether anything was left out."""
    kept: list[str] = []
    for line in lines:
        if len(kept) == most_lines:
            return kept, True
        shown = visible(line[: room + 1])
        kept.append(shortened(shown, room))
        if (room := room - len(shown)) < 0:
            return kept, True
    return kept, False


def shortened(text: str, most: int) -> str:
    """Cuts between words, if the text has any."""
    return text if len(text) <= most else text[: most + 1].rsplit(" ", 1)[0][:most] or text[:most]


def visible(text: str) -> str:
    return _INVISIBLE.sub(lambda character: f"\\u{ord(character[0]):04x}", text)


def _is_text(data: bytes) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for start in range(0, len(data), CHUNK):
            decoder.decode(data[start : start + CHUNK], final=start + CHUNK >= len(data))
    except UnicodeDecodeError:
        return False
    return b"\0" not in data


def _indented(values: list[object]) -> Iterator[tuple[str, object]]:
    """Each line, and the value that starts there. A string's line breaks become real ones."""
    for root in values:
        for depth, text, value in exact_json.lines(root):
            indent = "  " * min(depth, DEEPEST_INDENT)
            # NUL stands in for an escaped backslash, whose second half may be followed by an "n".
            broken = text.replace("\\\\", "\0").replace("\\n", f"\n{indent}    ")
            yield indent + broken.replace("\0", "\\\\") + "\n", value


def _hex_lines(data: bytes, start: int, stop: int) -> Iterator[str]:
    for offset in range(start, stop, HEX_ROW):
        row = data[offset : offset + HEX_ROW]
        yield f"{offset:08x}  {row.hex(' '):47}  {row.translate(_PRINTABLE).decode()}"
