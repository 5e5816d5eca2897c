"""Compares two snapshots line by line, and settles for a coarse answer when time runs out."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import islice
from typing import Any

from continuity.admin.content import Readable, readable

MOST_LINES_COMPARED = 1_000_000
MOST_LINES_SHOWN = 2000
PATIENCE = 2
FIRST_WINDOW = 100
# This many equal lines in a row mean that the two sides are in step again.
SURE_RUN = 16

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
    """Raises when time is up. It is the only way to stop difflib, which keeps reading it."""

    deadline: float

    def __getitem__(self, index: Any) -> Any:
        if time.monotonic() >= self.deadline:
            raise TimeoutError
        return super().__getitem__(index)


class _Matcher(SequenceMatcher[str]):
    """Walks over what is equal, and gives difflib only a window from each difference on."""

    def __init__(self, old: Readable, new: Readable) -> None:
        super().__init__()
        self._old, self._new, self._is_cut = old.lines, new.lines, old.is_cut or new.is_cut
        self._deadline = time.monotonic() + PATIENCE
        self.is_coarse = False

    def get_opcodes(self) -> list[Any]:
        changes: list[Change] = []
        i = j = 0
        while i < len(self._old) or j < len(self._new):
            if run := _in_common(self._old, self._new, i, j):
                changes.append(("equal", i, i + run, j, j + run))
            else:
                changes += self._up_to_the_next_run(i, j)
            _, _, i, _, j = changes[-1]
        if self._is_cut and len(changes) > 1 and changes[-1][0] != "equal":
            # Lines that are missing because a side was cut off are not a change.
            changes.pop()
        return changes

    def _up_to_the_next_run(self, i: int, j: int) -> list[Change]:
        window = FIRST_WINDOW
        while True:
            old = _UntilDeadline(self._old[i : i + window])
            old.deadline = self._deadline
            try:
                found = SequenceMatcher(None, old, self._new[j : j + window]).get_opcodes()
            except TimeoutError:
                self.is_coarse = True
                tail = _in_common(self._old[i:][::-1], self._new[j:][::-1], 0, 0)
                return [("replace", i, len(self._old) - tail, j, len(self._new) - tail)]
            changes = [(kind, i + a, i + b, j + c, j + d) for kind, a, b, c, d in found]
            for position, (kind, start, end, _, _) in enumerate(changes):
                if position and kind == "equal" and end - start >= SURE_RUN:
                    return list(changes[:position])
            if i + window >= len(self._old) and j + window >= len(self._new):
                return list(changes)
            window *= 4


def compare(old_data: bytes, new_data: bytes) -> Diff:
    if old_data == new_data:
        return Diff([], same_bytes=True)
    old, new = (readable(each, most_lines=MOST_LINES_COMPARED) for each in (old_data, new_data))
    matcher = _Matcher(old, new)
    shown = _lines(matcher.get_grouped_opcodes(), old.lines, new.lines)
    lines = list(islice(shown, MOST_LINES_SHOWN + 1))
    is_cut = old.is_cut or new.is_cut or len(lines) > MOST_LINES_SHOWN
    return Diff(lines[:MOST_LINES_SHOWN], False, matcher.is_coarse, is_cut)


def _in_common(old: list[str], new: list[str], i: int, j: int) -> int:
    most = min(len(old) - i, len(new) - j)
    return next((n for n in range(most) if old[i + n] != new[j + n]), most)


def _lines(groups: Iterable[Sequence[Change]], old: list[str], new: list[str]) -> Iterator[Line]:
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
