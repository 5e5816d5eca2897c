"""Describes one version of a snapshot by what it shares with another, its source.

A change is a row of steps. Each gives some bytes of its own, and then copies a stretch of the
source. docs/storage.md specifies it.
"""

import io
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from continuity.types import Bytes

# Stored changes depend on these for ever.
STEP = struct.Struct(">QQQ")
MOST_STEPS = 4096

# Only stretches of this length are looked for, so that JSON's repeated keys do not match.
SHORTEST_COPY = 256
# A shorter copy may be of a passage that the source has twice, and says little about what follows.
TELLING_COPY = 4096
MOST_OWN_BYTES = 1024 * 1024
# As multiples of the two versions' size, and of the bytes passed since the last copy.
SEARCH_BUDGET = 8
SEARCH_REACH = 64


class BadChange(ValueError):
    """Its text lacks a subject."""


class Instruction(NamedTuple):
    own: Bytes
    offset: int
    length: int


def between(source: bytes, target: bytes) -> bytes | None:
    """The change that makes the target. None if over an eighth of that would have to be in it."""
    most_own = min(len(target) // 8, MOST_OWN_BYTES)
    pieces: list[Bytes] = []
    done = own = 0
    for start, offset, length in _shared_stretches(source, target, most_own):
        own += start - done
        if own > most_own or len(pieces) == 2 * (MOST_STEPS - 1):
            return None
        pieces += STEP.pack(start - done, offset, length), target[done:start]
        done = start + length
    if own + len(target) - done > most_own:
        return None
    if done < len(target):
        pieces += STEP.pack(len(target) - done, 0, 0), target[done:]
    return b"".join(pieces)


def copying_all(size: int) -> bytes:
    return STEP.pack(0, 0, size)


def size_of(change: bytes) -> int:
    """Of its target. Check this before apply(), because a few bytes can ask for any size."""
    return sum(len(step.own) + step.length for step in _instructions(change))


def apply(change: bytes, source: Bytes) -> bytes:
    view = memoryview(source)
    pieces: list[Bytes] = []
    for own, offset, length in _instructions(change):
        _check_within(offset + length, len(source))
        pieces += own, view[offset : offset + length]
    return b"".join(pieces)


def apply_in_pieces(change: bytes, source: Iterable[Bytes]) -> bytes:
    """For a source so large that it should not be in memory beside its target."""
    target, copies, position = io.BytesIO(), [], 0
    # Sized at once, because growing it would copy it.
    target.seek(size_of(change))
    target.write(b"\0")
    for own, offset, length in _instructions(change):
        target.seek(position)
        position += target.write(own) + length
        copies.append((position - length, offset, offset + length))
    target.truncate(position)
    piece_end = 0
    for piece in source:
        piece_start, piece_end = piece_end, piece_end + len(piece)
        for position, start, end in copies:
            if (first := max(start, piece_start)) < (last := min(end, piece_end)):
                target.seek(position + first - start)
                target.write(memoryview(piece)[first - piece_start : last - piece_start])
    _check_within(max((end for _, _, end in copies), default=0), piece_end)
    return target.getvalue()


def _check_within(end: int, source_size: int) -> None:
    if end > source_size:
        raise BadChange("copies bytes that its source does not have")


def _instructions(change: bytes) -> Iterator[Instruction]:
    at = 0
    for _ in range(MOST_STEPS):
        if at == len(change):
            return
        if at + STEP.size > len(change):
            raise BadChange("ends in the middle of a step")
        own_length, offset, length = STEP.unpack_from(change, at)
        start, at = at + STEP.size, at + STEP.size + own_length
        if at > len(change):
            raise BadChange("ends in the middle of a step")
        yield Instruction(memoryview(change)[start:at], offset, length)
    if at < len(change):
        raise BadChange(f"has more than {MOST_STEPS} steps")


def _shared_stretches(
    source: bytes, target: bytes, longest_gap: int
) -> Iterator[tuple[int, int, int]]:
    """Each one's start in the target, its offset in the source, and its length, in target order.

    Only memory comparisons touch what is unchanged. After a difference, it looks for the target's
    next bytes in the source, further on and further afield with each miss.
    """
    budget = SEARCH_BUDGET * (len(source) + len(target))
    done = gap = shift = 0
    while gap <= 2 * longest_gap and budget > 0:
        at = min(done + gap, len(target) - SHORTEST_COPY)
        if at < done:
            return
        reach = SEARCH_REACH * max(gap, SHORTEST_COPY)
        offset, searched = _find_near(source, target[at : at + SHORTEST_COPY], done + shift, reach)
        budget -= searched
        if offset < 0:
            if at < done + gap:
                return
            gap = max(2 * gap, SHORTEST_COPY // 4)
            continue
        before = _common_length(source, offset, target, at, min(at - done, offset), backwards=True)
        most = min(len(source) - offset, len(target) - at)
        length = before + _common_length(source, offset, target, at, most, backwards=False)
        yield at - before, offset - before, length
        done, gap = at - before + length, 0
        if length >= TELLING_COPY:
            shift = offset - at


def _find_near(source: bytes, wanted: bytes, expected: int, reach: int) -> tuple[int, int]:
    """The offset or -1, and how many bytes were searched."""
    middle = min(max(expected, 0), len(source))
    low, high = max(middle - reach, 0), min(middle + reach, len(source))
    if (found := source.find(wanted, middle, high)) >= 0:
        return found, found - middle
    return source.find(wanted, low, min(middle + len(wanted), high)), high - low


def _common_length(
    source: bytes, offset: int, target: bytes, at: int, most: int, *, backwards: bool
) -> int:
    """Compares ever longer blocks until one differs, and then ever shorter ones."""
    view, length, block, has_differed = memoryview(source), 0, SHORTEST_COPY, False
    while block := min(block, most - length):
        distance = -length - block if backwards else length
        # startswith() compares at the speed of memory, and == on two views does not.
        if target.startswith(view[offset + distance : offset + distance + block], at + distance):
            length += block
            block = block if has_differed else 2 * block
        else:
            block, has_differed = block // 2, True
    return length
