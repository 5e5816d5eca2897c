"""Cuts a snapshot into parts, each of which starts with a byte that names its format.

Parts keep statements, zstd and the drivers' copies small, however large the snapshot is.
docs/storage.md specifies them.
"""

import io
import sys
import zlib
from collections.abc import Iterable, Iterator

from continuity.types import Bytes

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Stored payloads depend on all of these for ever: add markers, but never change what one means.
PLAIN, COMPRESSED, DELTA = b"\x01", b"\x02", b"\x03"
PART_SIZE = 2 * 1024 * 1024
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


def decode(parts: Iterable[bytes], size: int, successor: bytes | None = None) -> bytes:
    """Holds no more than the parts really contain, and no more than `size`."""
    data, remaining = io.BytesIO(), iter(parts)
    for start in offsets(size):
        expected = min(PART_SIZE, size - start)
        if len(part := _decode_part(next(remaining, b""), expected, successor, start)) != expected:
            raise Damage("does not have its recorded size")
        if expected == size:
            return bytes(part)  # The only part, which is spared a copy.
        data.write(part)
    return data.getvalue()


def is_delta(parts: Iterable[bytes]) -> bool:
    return any(part.startswith(DELTA) for part in parts)


def checksum(marker: bytes, body: Bytes) -> bytes:
    return zlib.crc32(body, zlib.crc32(marker)).to_bytes(4)


def _decode_part(part: bytes, size: int, successor: bytes | None, start: int) -> Bytes:
    if not part:
        raise Damage("is missing some of its bytes")
    marker, frame = part[:1], memoryview(part)[5:]
    if marker == PLAIN:
        return memoryview(part)[1:]
    if marker not in (COMPRESSED, DELTA):
        raise Damage("is in no known format: it is damaged, or a newer release wrote it")
    if part[1:5] != checksum(marker, frame):
        raise Damage("does not match its checksum")
    if marker == COMPRESSED:
        return _decompress(frame, size, None)
    if not (near := _dictionary(successor, start)):
        raise Damage("is a delta against a version that cannot be read")
    return _decompress(frame, size, near)


def _decompress(frame: memoryview, size: int, near: zstd.ZstdDict | None) -> bytes:
    try:
        # zstd sizes its own buffers by what the frame declares.
        if zstd.get_frame_info(frame).decompressed_size != size:
            raise Damage("does not have its recorded size")
        decompressor = zstd.ZstdDecompressor(near.as_prefix if near else None)
        return decompressor.decompress(frame, size + 1)
    except zstd.ZstdError:
        raise Damage("cannot be decompressed") from None


def _dictionary(successor: bytes | None, start: int) -> zstd.ZstdDict | None:
    near = memoryview(successor or b"")[max(0, start - REACH) : start + PART_SIZE + REACH]
    return zstd.ZstdDict(near, is_raw=True) if len(near) >= SHORTEST_DICTIONARY else None
