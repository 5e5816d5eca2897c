"""A bar for each version's size. The bars are spaced evenly, because saves come in bursts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from continuity.admin.formats import in_utc
from continuity.types import HistoryEntry

HEIGHT = 100


@dataclass(frozen=True)
class Bar:
    version: HistoryEntry
    top: int
    saved: str | None
    url: str


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    largest: int
    jump: tuple[Bar, Bar] | None
    """The two neighbouring bars whose sizes differ most."""


def of_sizes(
    newest_first: Sequence[HistoryEntry], link: Callable[[HistoryEntry], str]
) -> Chart | None:
    if len(newest_first) < 2:
        return None
    largest = max(each.size for each in newest_first)
    bars = [
        Bar(each, HEIGHT - _height(each.size, largest), in_utc(each.saved_at), link(each))
        for each in reversed(newest_first)
    ]
    jump = max(pairwise(bars), key=_step)
    return Chart(bars, largest, jump if _step(jump) else None)


def _height(size: int, largest: int) -> int:
    """At least 2, so that even an empty version has a visible bar."""
    return max(2, HEIGHT * size // (largest or 1))


def _step(pair: tuple[Bar, Bar]) -> int:
    return abs(pair[1].version.size - pair[0].version.size)
