"""Describes one version of a snapshot by what it shares with another, its source.

A delta is a sequence of instructions. Each instruction appends some literal bytes, and then copies
a range of the source. docs/storage.md specifies the format.
"""

import io
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from continuity.types import Bytes

# Stored deltas depend on these for ever.
INSTRUCTION = struct.Struct(">QQQ")
MAX_INSTRUCTIONS = 4096

# Only ranges of this length are looked for, so that JSON's repeated keys do not match.
SHORTEST_COPY = 256
# A shorter copy may be of a passage that the source has twice, and says little about what follows.
RELIABLE_COPY = 4096
MAX_LITERAL_BYTES = 1024 * 1024
# As multiples of the two versions' size, and of the bytes passed since the last copy.
SEARCH_BUDGET = 8
SEARCH_REACH = 64


class BadDelta(ValueError):
    """The message is a sentence without its subject, which the caller adds."""


class Instruction(NamedTuple):
    literal: Bytes
    offset: int
    length: int


def between(source: bytes, target: bytes) -> bytes | None:
    """The delta that makes the target. None if over an eighth of the target would be literal."""
    max_literal = min(len(target) // 8, MAX_LITERAL_BYTES)
    pieces: list[Bytes] = []
    done = literal = 0
    for start, offset, length in _shared_ranges(source, target, max_literal):
        literal += start - done
        if literal > max_literal or len(pieces) == 2 * (MAX_INSTRUCTIONS - 1):
            return None
        pieces += INSTRUCTION.pack(start - done, offset, length), target[done:start]
        done = start + length
    if literal + len(target) - done > max_literal:
        return None
    if done < len(target):
        pieces += INSTRUCTION.pack(len(target) - done, 0, 0), target[done:]
    return b"".join(pieces)


def copying_all(size: int) -> bytes:
    return INSTRUCTION.pack(0, 0, size)


def size_of(delta: bytes) -> int:
    """The target's size. Check this before apply(), because a few bytes can ask for any size."""
    return sum(len(each.literal) + each.length for each in _instructions(delta))


def apply(delta: bytes, source: Bytes) -> bytes:
    view = memoryview(source)
    pieces: list[Bytes] = []
    for literal, offset, length in _instructions(delta):
        _check_within(offset + length, len(source))
        pieces += literal, view[offset : offset + length]
    return b"".join(pieces)


def apply_in_pieces(delta: bytes, source: Iterable[Bytes]) -> bytes:
    """For a source so large that it should not be in memory beside its target."""
    target, copies, position = io.BytesIO(), [], 0
    # Sized at once, because growing the buffer would copy it.
    target.seek(size_of(delta))
    target.write(b"\0")
    for literal, offset, length in _instructions(delta):
        target.seek(position)
        position += target.write(literal) + length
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
        raise BadDelta("copies bytes that its source does not have")


def _instructions(delta: bytes) -> Iterator[Instruction]:
    at = 0
    for _ in range(MAX_INSTRUCTIONS):
        if at == len(delta):
            return
        if at + INSTRUCTION.size > len(delta):
            raise BadDelta("ends in the middle of a step")
        literal_length, offset, length = INSTRUCTION.unpack_from(delta, at)
        start, at = at + INSTRUCTION.size, at + INSTRUCTION.size + literal_length
        if at > len(delta):
            raise BadDelta("ends in the middle of a step")
        yield Instruction(memoryview(delta)[start:at], offset, length)
    if at < len(delta):
        raise BadDelta(f"has more than {MAX_INSTRUCTIONS} steps")


def _shared_ranges(
    source: bytes, target: bytes, longest_gap: int
) -> Iterator[tuple[int, int, int]]:
    """Each range's start in the target, its offset in the source, and its length, in target order.

    Only memory comparisons touch what is unchanged. After a difference, the target's next
    bytes are looked for in the source. Each miss skips further ahead and widens the search.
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
        if length >= RELIABLE_COPY:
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
