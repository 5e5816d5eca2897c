"""Compares two documents line by line, and the lines that changed word by word."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from operator import itemgetter

from continuity.admin import exact_json
from continuity.admin.content import Content
from continuity.admin.reading.matching import BoundedMatcher, Budget

MOST_LINES = 250_000
# A second or two of searching.
MOST_STEPS = 10_000_000
# The cost of splitting text into words and indexing them.
STEPS_PER_CHARACTER = 10

# Chinese and Japanese have no spaces, so there each character counts as a word.
_WORD = re.compile(r"[^\W\u2e80-\u9fff]++| ++|.", re.S)

Opcode = tuple[str, int, int, int, int]
Pieces = tuple[tuple[str, bool], ...]
"""A line's text in pieces, and whether each piece has changed."""


@dataclass(frozen=True, slots=True)
class DiffLine:
    change: str
    """same, removed or added, or gap for the equal lines between two groups of changes."""
    old_number: int | None = None
    new_number: int | None = None
    text: str = ""
    pieces: Pieces = ()
    """For marking changed words. Empty unless most of the line is also in the other version."""


@dataclass(frozen=True)
class Diff:
    lines: list[DiffLine]
    same_bytes: bool = False
    is_coarse: bool = False
    """Whether the search was cut short, so that equal lines may be shown as replaced."""
    is_too_large: bool = False


def compare(old_data: bytes, new_data: bytes) -> Diff:
    if old_data == new_data:
        return Diff([], same_bytes=True)
    if (old := _lines_in(old_data)) is None or (new := _lines_in(new_data)) is None:
        return Diff([], is_too_large=True)
    matcher, budget_for_words = BoundedMatcher(old, new, Budget(MOST_STEPS)), Budget(MOST_STEPS)
    lines: list[DiffLine] = []
    for group in matcher.get_grouped_opcodes():
        lines += [DiffLine("gap")] * bool(lines)
        for opcode in group:
            lines += _diff_lines(opcode, old, new, budget_for_words)
    return Diff(lines, is_coarse=matcher.is_coarse)


def _lines_in(data: bytes) -> list[str] | None:
    """None if the data is too large to compare."""
    if len(data) > exact_json.MOST_BYTES or (content := Content(data)).is_too_large_to_parse:
        return None
    lines = list(islice(content.lines(), MOST_LINES + 1))
    return lines if len(lines) <= MOST_LINES else None


def _diff_lines(
    opcode: Opcode, old: list[str], new: list[str], budget: Budget
) -> Iterator[DiffLine]:
    kind, old_start, old_end, new_start, new_end = opcode
    removed, added = old[old_start:old_end], new[new_start:new_end]
    if kind == "equal":
        for at, text in enumerate(removed, 1):
            yield DiffLine("same", old_start + at, new_start + at, text)
        return
    old_pieces, new_pieces = _changed_words(removed, added, budget)
    for at, text in enumerate(removed):
        yield DiffLine("removed", old_start + at + 1, None, text, old_pieces.get(at, ()))
    for at, text in enumerate(added):
        yield DiffLine("added", None, new_start + at + 1, text, new_pieces.get(at, ()))


def _changed_words(
    removed: list[str], added: list[str], budget: Budget
) -> tuple[dict[int, Pieces], dict[int, Pieces]]:
    characters = sum(len(line) + 1 for line in removed + added)
    if not (removed and added and budget.spend(STEPS_PER_CHARACTER * characters)):
        return {}, {}
    old, new = (_WORD.findall("\n".join(lines)) for lines in (removed, added))
    opcodes = BoundedMatcher(old, new, budget).get_opcodes()
    return (
        _by_line([("".join(old[i:j]), kind != "equal") for kind, i, j, _, _ in opcodes]),
        _by_line([("".join(new[i:j]), kind != "equal") for kind, _, _, i, j in opcodes]),
    )


def _by_line(runs: list[tuple[str, bool]]) -> dict[int, Pieces]:
    """Marks help only in a line that is mostly unchanged."""
    lines: list[list[tuple[str, bool]]] = [[]]
    for text, is_changed in runs:
        first, *others = text.split("\n")
        lines[-1].append((first, is_changed))
        lines += [[(each, is_changed)] for each in others]
    return {
        number: tuple(
            ("".join(text for text, _ in group), is_changed)
            for is_changed, group in groupby(filter(itemgetter(0), pieces), itemgetter(1))
        )
        for number, pieces in enumerate(lines)
        if sum(-len(text) if is_changed else len(text) for text, is_changed in pieces) > 0
    }
