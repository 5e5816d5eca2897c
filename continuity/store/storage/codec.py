"""Cuts a snapshot into parts, each of which starts with a byte that names its format.

Parts keep statements, zstd and the drivers' copies small, however large the snapshot is.
docs/storage.md specifies them.
"""

import io
import struct
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

from continuity.protocol import deltas
from continuity.types import Bytes

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Stored payloads depend on all of these for ever: add markers, but never change what one means.
PLAIN, COMPRESSED, DELTA = b"\x01", b"\x02", b"\x03"
# Each of these is its version's only part. 04 is a message's.
CHANGE, ON_BASE = b"\x05", b"\x06"
BASE = struct.Struct(">QQQQ")
PART_SIZE = 2 * 1024 * 1024
LONGEST_CHANGE = 2 * 1024 * 1024
REACH = 1024 * 1024
SHORTEST_DICTIONARY = 8

LEVEL = 1
DELTA_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: LEVEL,
    zstd.CompressionParameter.window_log: (2 * (PART_SIZE + REACH)).bit_length(),
    # Without it, level 1 remembers only the end of the dictionary.
    zstd.CompressionParameter.enable_long_distance_matching: True,
}


class Damage(Exception):
    """Its text lacks a subject. versions.reading() puts the name of what was read before it."""


class Base(NamedTuple):
    """The version whose separate copy the current one is stored against."""

    entry: int
    generation: int
    checkpoint_version: int
    size: int


BaseReader = Callable[[Base], Iterable[Bytes]]


def offsets(size: int) -> range:
    """Where each part starts. An empty snapshot has one too."""
    return range(0, max(size, 1), PART_SIZE)


def encode(data: bytes, successor: bytes | None = None) -> Iterator[bytes]:
    for start in offsets(len(data)):
        plain = memoryview(data)[start : start + PART_SIZE]
        if near := _dictionary(successor, start):
            marker = DELTA
            frame = zstd.compress(plain, options=DELTA_OPTIONS, zstd_dict=near.as_prefix)
        else:
            marker, frame = COMPRESSED, zstd.compress(plain, LEVEL)
        head = marker + checksum(marker, frame)
        yield head + frame if len(head) + len(frame) <= len(plain) else PLAIN + plain


def encode_change(change: bytes) -> bytes:
    """For an earlier version, as a change to its successor."""
    return _compress(CHANGE, change)


def encode_on_base(base: Base, change: bytes) -> bytes:
    return _compress(ON_BASE, BASE.pack(*base) + change)


def decode(
    parts: Iterable[bytes],
    size: int,
    successor: bytes | None = None,
    read_base: BaseReader | None = None,
) -> bytes:
    """Holds no more than `size`, and only what the parts really describe."""
    remaining = iter(parts)
    first = next(remaining, b"")
    if first.startswith(CHANGE):
        if successor is None:
            raise Damage("is a delta against a version that cannot be read")
        with _checking(change := _content_of(first), size):
            return deltas.apply(change, successor)
    if first.startswith(ON_BASE) and read_base:
        base, change = split_on_base(first)
        with _checking(change, size):
            if base.size > PART_SIZE:
                return deltas.apply_in_pieces(change, read_base(base))
            return deltas.apply(change, next(iter(read_base(base))))
    pieces = decode_each(chain([first], remaining), size, successor)
    if size <= PART_SIZE:
        return bytes(next(pieces))  # The only part, which is spared a copy.
    data = io.BytesIO()
    data.writelines(pieces)
    return data.getvalue()


def decode_each(
    parts: Iterable[bytes], size: int, successor: bytes | None = None
) -> Iterator[Bytes]:
    remaining = iter(parts)
    for start in offsets(size):
        expected = min(PART_SIZE, size - start)
        if len(part := _decode_part(next(remaining, b""), expected, successor, start)) != expected:
            raise Damage("does not have its recorded size")
        yield part


def split_on_base(part: bytes) -> tuple[Base, bytes]:
    if len(content := _content_of(part)) < BASE.size:
        raise Damage("does not name its base")
    return Base(*BASE.unpack_from(content)), content[BASE.size :]


def is_delta(parts: Iterable[bytes]) -> bool:
    return any(part.startswith((DELTA, CHANGE)) for part in parts)


def is_only_part(first: bytes) -> bool:
    return first.startswith((CHANGE, ON_BASE))


def checksum(marker: bytes, body: Bytes) -> bytes:
    return zlib.crc32(body, zlib.crc32(marker)).to_bytes(4)


def _compress(marker: bytes, content: bytes) -> bytes:
    frame = zstd.compress(content, LEVEL)
    return marker + checksum(marker, frame) + frame


def _decode_part(part: bytes, size: int, successor: bytes | None, start: int) -> Bytes:
    if not part:
        raise Damage("is missing some of its bytes")
    if (marker := part[:1]) == PLAIN:
        return memoryview(part)[1:]
    if marker not in (COMPRESSED, DELTA):
        raise Damage("is in no known format: it is damaged, or a newer release wrote it")
    frame = _checked_frame(part)
    if marker == COMPRESSED:
        return _decompress(frame, size, size)
    if not (near := _dictionary(successor, start)):
        raise Damage("is a delta against a version that cannot be read")
    return _decompress(frame, size, size, near)


def _content_of(only_part: bytes) -> bytes:
    return _decompress(_checked_frame(only_part), 0, LONGEST_CHANGE)


@contextmanager
def _checking(change: bytes, size: int) -> Iterator[None]:
    try:
        if deltas.size_of(change) != size:
            raise Damage("does not have its recorded size")
        yield
    except deltas.BadChange as error:
        raise Damage(f"has a change that {error}") from None


def _checked_frame(part: bytes) -> memoryview:
    if part[1:5] != checksum(part[:1], frame := memoryview(part)[5:]):
        raise Damage("does not match its checksum")
    return frame


def _decompress(
    frame: memoryview, least: int, most: int, near: zstd.ZstdDict | None = None
) -> bytes:
    try:
        # zstd sizes its own buffers by what the frame declares.
        size = zstd.get_frame_info(frame).decompressed_size
        if size is None or not least <= size <= most:
            raise Damage("does not have its recorded size")
        decompressor = zstd.ZstdDecompressor(near.as_prefix if near else None)
        return decompressor.decompress(frame, size + 1)
    except zstd.ZstdError:
        raise Damage("cannot be decompressed") from None


def _dictionary(successor: bytes | None, start: int) -> zstd.ZstdDict | None:
    near = memoryview(successor or b"")[max(0, start - REACH) : start + PART_SIZE + REACH]
    return zstd.ZstdDict(near, is_raw=True) if len(near) >= SHORTEST_DICTIONARY else None
