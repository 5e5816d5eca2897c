"""Size over time, as coordinates for an SVG."""

from collections.abc import Sequence
from dataclasses import dataclass

from continuity.admin.formats import in_utc
from continuity.types import HistoryEntry

WIDTH, HEIGHT = 600, 80


@dataclass(frozen=True)
class Chart:
    points: list[tuple[str, str, HistoryEntry]]
    """As text, so that the template cannot localise it with a decimal comma."""
    largest: int
    start: str | None
    end: str | None


def size_over_time(newest_first: Sequence[HistoryEntry]) -> Chart | None:
    if len(newest_first) < 2:
        return None
    times = [each.saved_at for each in newest_first]
    start, end, largest = min(times), max(times), max(each.size for each in newest_first)
    points = []
    for position, each in enumerate(reversed(newest_first)):
        x = (each.saved_at - start) / (end - start) if end > start else position / (len(times) - 1)
        y = 1 - each.size / (largest or 1)
        points.append((f"{x * WIDTH:.1f}", f"{y * HEIGHT:.1f}", each))
    return Chart(points, largest, in_utc(start), in_utc(end))
