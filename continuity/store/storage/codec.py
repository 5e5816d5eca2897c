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
# A part in either of these formats is its version's only part. Marker 04 is for messages.
COPY_DELTA, ON_BASE = b"\x05", b"\x06"
BASE = struct.Struct(">QQQQ")
PART_SIZE = 2 * 1024 * 1024
LONGEST_COPY_DELTA = 2 * 1024 * 1024
REACH = 1024 * 1024
SHORTEST_DICTIONARY = 8

LEVEL = 1
DELTA_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: LEVEL,
    zstd.CompressionParameter.window_log: (2 * (PART_SIZE + REACH)).bit_length(),
    # Without this option, level 1 remembers only the end of the dictionary.
    zstd.CompressionParameter.enable_long_distance_matching: True,
}


class Damage(Exception):
    """The message is a predicate, such as "is damaged". versions.reading() adds the subject."""


class Base(NamedTuple):
    """Names the version of which the store keeps a second copy, as the source of a delta."""

    entry: int
    generation: int
    checkpoint_version: int
    size: int


BaseReader = Callable[[Base], Iterable[Bytes]]


def offsets(size: int) -> range:
    """Where each part starts. An empty snapshot has one part."""
    return range(0, max(size, 1), PART_SIZE)


def encode(data: bytes, successor: bytes | None = None) -> Iterator[bytes]:
    for start in offsets(len(data)):
        plain = memoryview(data)[start : start + PART_SIZE]
        if dictionary := _dictionary(successor, start):
            marker = DELTA
            frame = zstd.compress(plain, options=DELTA_OPTIONS, zstd_dict=dictionary.as_prefix)
        else:
            marker, frame = COMPRESSED, zstd.compress(plain, LEVEL)
        head = marker + checksum(marker, frame)
        yield head + frame if len(head) + len(frame) <= len(plain) else PLAIN + plain


def encode_copy_delta(delta: bytes) -> bytes:
    """The only part of an earlier version. The delta's source is the version's successor."""
    return _compress(COPY_DELTA, delta)


def encode_on_base(base: Base, delta: bytes) -> bytes:
    return _compress(ON_BASE, BASE.pack(*base) + delta)


def decode(
    parts: Iterable[bytes],
    size: int,
    successor: bytes | None = None,
    read_base: BaseReader | None = None,
) -> bytes:
    """Allocates no more than `size`, and no more than the parts really contain."""
    remaining = iter(parts)
    first = next(remaining, b"")
    if first.startswith(COPY_DELTA):
        if successor is None:
            raise Damage("is a delta against a version that cannot be read")
        with _checking(delta := _content_of(first), size):
            return deltas.apply(delta, successor)
    if first.startswith(ON_BASE) and read_base:
        base, delta = split_on_base(first)
        with _checking(delta, size):
            if base.size > PART_SIZE:
                return deltas.apply_in_pieces(delta, read_base(base))
            return deltas.apply(delta, next(iter(read_base(base))))
    pieces = decode_each(chain([first], remaining), size, successor)
    if size <= PART_SIZE:
        return bytes(next(pieces))  # A single part needs no copy into a buffer.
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
    return any(part.startswith((DELTA, COPY_DELTA)) for part in parts)


def is_only_part(first: bytes) -> bool:
    return first.startswith((COPY_DELTA, ON_BASE))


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
    if not (dictionary := _dictionary(successor, start)):
        raise Damage("is a delta against a version that cannot be read")
    return _decompress(frame, size, size, dictionary)


def _content_of(only_part: bytes) -> bytes:
    return _decompress(_checked_frame(only_part), 0, LONGEST_COPY_DELTA)


@contextmanager
def _checking(delta: bytes, size: int) -> Iterator[None]:
    try:
        if deltas.size_of(delta) != size:
            raise Damage("does not have its recorded size")
        yield
    except deltas.BadDelta as error:
        raise Damage(f"has a delta that {error}") from None


def _checked_frame(part: bytes) -> memoryview:
    if part[1:5] != checksum(part[:1], frame := memoryview(part)[5:]):
        raise Damage("does not match its checksum")
    return frame


def _decompress(
    frame: memoryview, least: int, most: int, dictionary: zstd.ZstdDict | None = None
) -> bytes:
    try:
        # zstd sizes its own buffers by what the frame declares.
        size = zstd.get_frame_info(frame).decompressed_size
        if size is None or not least <= size <= most:
            raise Damage("does not have its recorded size")
        decompressor = zstd.ZstdDecompressor(dictionary.as_prefix if dictionary else None)
        return decompressor.decompress(frame, size + 1)
    except zstd.ZstdError:
        raise Damage("cannot be decompressed") from None


def _dictionary(successor: bytes | None, start: int) -> zstd.ZstdDict | None:
    window = memoryview(successor or b"")[max(0, start - REACH) : start + PART_SIZE + REACH]
    return zstd.ZstdDict(window, is_raw=True) if len(window) >= SHORTEST_DICTIONARY else None
