"""Compares two snapshots line by line, and settles for a coarse answer when time runs out."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import islice, takewhile
from typing import Any

from continuity.admin.content import readable

MOST_LINES_COMPARED = 100_000
MOST_LINES_SHOWN = 2000
PATIENCE = 2

Change = tuple[str, int, int, int, int]


@dataclass(frozen=True)
class Line:
    change: str
    """same, removed, added, or gap."""
    old_number: int | None = None
    new_number: int | None = None
    text: str = ""


@dataclass(frozen=True)
class Diff:
    lines: list[Line]
    same_bytes: bool
    is_coarse: bool = False
    is_cut: bool = False


class _UntilDeadline(list[str]):
    """difflib cannot be interrupted, but it reads its first sequence at every step."""

    deadline: float

    def __getitem__(self, index: Any) -> Any:
        if time.monotonic() >= self.deadline:
            raise TimeoutError
        return super().__getitem__(index)


def compare(old_data: bytes, new_data: bytes) -> Diff:
    if old_data == new_data:
        return Diff([], same_bytes=True)
    old, new = (readable(each, most_lines=MOST_LINES_COMPARED) for each in (old_data, new_data))
    timed = _UntilDeadline(old.lines)
    timed.deadline = time.monotonic() + PATIENCE
    groups: Sequence[Sequence[Change]]
    try:
        groups, is_coarse = (
            list(SequenceMatcher(None, timed, new.lines).get_grouped_opcodes()),
            False,
        )
    except TimeoutError:
        groups, is_coarse = [[_everything_between_the_equal_ends(old.lines, new.lines)]], True
    lines = list(islice(_lines(groups, old.lines, new.lines), MOST_LINES_SHOWN + 1))
    is_cut = old.is_cut or new.is_cut or len(lines) > MOST_LINES_SHOWN
    return Diff(lines[:MOST_LINES_SHOWN], False, is_coarse, is_cut)


def _everything_between_the_equal_ends(old: list[str], new: list[str]) -> Change:
    def in_common(one: list[str], other: list[str]) -> int:
        return sum(
            1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
        )

    head = in_common(old, new)
    tail = in_common(old[head:][::-1], new[head:][::-1])
    return "replace", head, len(old) - tail, head, len(new) - tail


def _lines(groups: Sequence[Sequence[Change]], old: list[str], new: list[str]) -> Iterator[Line]:
    for position, group in enumerate(groups):
        if position:
            yield Line("gap")
        for change, old_start, old_end, new_start, new_end in group:
            for at in range(old_start, old_end):
                if change == "equal":
                    yield Line("same", at + 1, at + 1 + new_start - old_start, old[at])
                else:
                    yield Line("removed", at + 1, None, old[at])
            if change != "equal":
                yield from (
                    Line("added", None, at + 1, new[at]) for at in range(new_start, new_end)
                )
