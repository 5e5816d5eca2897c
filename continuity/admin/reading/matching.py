"""difflib's matcher, with a limit on its work. Without one it takes cubic time on repeats."""

from dataclasses import dataclass
from difflib import Match, SequenceMatcher
from itertools import accumulate, takewhile
from operator import eq

# If a range costs too much to search, only this many of its first items are looked for.
WINDOW = 100
STEPS_PER_ITEM = 2


@dataclass
class Budget:
    """A step is one pass through the inner loop of difflib's search."""

    steps: int

    def spend(self, steps: int) -> bool:
        if is_affordable := steps <= self.steps:
            self.steps -= steps
        return is_affordable


class BoundedMatcher(SequenceMatcher[str]):
    """Past its budget it finds fewer matches, so the differences get longer but stay correct."""

    a: list[str]
    b: list[str]
    b2j: dict[str, list[int]]

    def __init__(self, old: list[str], new: list[str], budget: Budget) -> None:
        super().__init__(None, old, new)
        self._budget, self.is_coarse = budget, False
        # To look for an item, difflib visits every place where the new side has that item.
        steps = (STEPS_PER_ITEM + len(self.b2j.get(item, ())) for item in old)
        self._steps_before = list(accumulate(steps, initial=0))

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        """difflib calls this for the whole, and then for the ranges on both sides of each match."""
        old, new = range(len(self.a))[alo:ahi], range(len(self.b))[blo:bhi]
        # An equal start or end needs no search.
        if size := self._equal_run(old, new):
            return Match(alo, blo, size)
        if size := self._equal_run(old[::-1], new[::-1]):
            return Match(old.stop - size, new.stop - size, size)
        # In a long list difflib skips common items, such as "}," in JSON. Short ranges need them.
        if (pairs := len(old) * len(new)) <= WINDOW**2 and self._budget.spend(pairs):
            short = SequenceMatcher(None, self.a[alo:ahi], self.b[blo:bhi], autojunk=False)
            i, j, size = short.find_longest_match()
            return Match(alo + i, blo + j, size)
        for searched in (old, old[:WINDOW]):
            if self._budget.spend(self._steps_before[searched.stop] - self._steps_before[alo]):
                return super().find_longest_match(alo, searched.stop, blo, new.stop)
            self.is_coarse = True
        return Match(alo, blo, 0)

    def _equal_run(self, old: range, new: range) -> int:
        are_equal = map(eq, map(self.a.__getitem__, old), map(self.b.__getitem__, new))
        return sum(takewhile(bool, are_equal))
