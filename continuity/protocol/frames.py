"""A stream is one run of bytes, in which each chunk follows its length.

A chunk with its length is a frame. The store cuts a stream anywhere, and never looks inside it.
"""

from collections.abc import Iterator

# Part of the storage format.
HEAD_SIZE = 4
LARGEST_CHUNK = 256**HEAD_SIZE - 1


def frame(chunk: bytes) -> bytes:
    return len(chunk).to_bytes(HEAD_SIZE) + chunk


def split(frames: bytes | bytearray) -> Iterator[bytes]:
    """The chunks, up to the first one that is incomplete."""
    start = HEAD_SIZE
    while (end := start + int.from_bytes(frames[start - HEAD_SIZE : start])) <= len(frames):
        yield bytes(frames[start:end])
        start = end + HEAD_SIZE
