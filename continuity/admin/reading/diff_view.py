"""What a page shows of a comparison. Long runs of lines are folded, to keep the rest in view."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from continuity.admin.content import shortened, visible
from continuity.admin.identity_page import IdentityPage
from continuity.admin.reading import diff
from continuity.admin.reading.viewer import TemplateContext, pager

PAGE_LINES, PAGE_CHARACTERS = 2000, 400_000
LONGEST_RUN, ENDS_OF_RUN = 60, 12
LONGEST_LINE = 10_000
# The characters that stay in view at each end of unchanged text.
CONTEXT = 120


@dataclass(frozen=True, slots=True)
class DiffRow:
    position: int
    """The row's index among all lines of the comparison."""
    line: diff.DiffLine
    folded: int = 0
    """How many lines the row stands for, if it is a fold."""


def context(page: IdentityPage, url: Callable[..., str], old: bytes, new: bytes) -> TemplateContext:
    result = diff.compare(old, new)
    is_unfolded = page.request.GET.get("view") == "all"
    rows = [DiffRow(*each) for each in enumerate(result.lines)]
    rows = rows if is_unfolded else list(_folded(rows))
    starts = _page_starts(rows)
    positions = [rows[start].position for start in starts if start < len(rows)] or [0]
    number = bisect_right(positions, page.number("line", 0))
    shown = rows[starts[number - 1] : [*starts, len(rows)][number]]
    mode = {"view": "all"} if is_unfolded else {}

    def unfold_url(position: int) -> str:
        return f"{url(view='all', line=position)}#line-{position}"

    return {
        "diff": result,
        "removed": sum(line.change == "removed" for line in result.lines),
        "added": sum(line.change == "added" for line in result.lines),
        "rows": [
            (replace(row, line=_printable(row.line)), row.folded and unfold_url(row.position))
            for row in shown
        ],
        "is_unfolded": is_unfolded,
        "other_view": url() if is_unfolded else url(view="all"),
        "pager": pager(number, len(starts), lambda to: url(**mode, line=positions[to - 1])),
    }


def _folded(rows: list[DiffRow]) -> Iterator[DiffRow]:
    """A line with a changed word is never folded away."""
    for _, group in groupby(rows, lambda row: (row.line.change, _has_marks(row.line))):
        run = list(group)
        if len(run) > LONGEST_RUN and not _has_marks(run[0].line):
            first = run[ENDS_OF_RUN]
            count = len(run) - 2 * ENDS_OF_RUN
            fold = DiffRow(first.position, diff.DiffLine(first.line.change), count)
            run[ENDS_OF_RUN:-ENDS_OF_RUN] = [fold]
        yield from (replace(row, line=_abridged(row.line)) for row in run)


def _has_marks(line: diff.DiffLine) -> bool:
    return any(is_changed for _, is_changed in line.pieces)


def _abridged(line: diff.DiffLine) -> diff.DiffLine:
    if not _has_marks(line):
        kept = CONTEXT if line.change == "same" else LONGEST_LINE // 2
        return replace(line, text=_ends_of(line.text, kept), pieces=())
    pieces = tuple(
        (_ends_of(text, LONGEST_LINE // 2 if is_changed else CONTEXT), is_changed)
        for text, is_changed in line.pieces
    )
    return replace(line, text="".join(text for text, _ in pieces), pieces=pieces)


def _printable(line: diff.DiffLine) -> diff.DiffLine:
    """Even unfolded, a line that would fill several pages loses its middle."""
    pieces = tuple((visible(text), is_changed) for text, is_changed in line.pieces)
    return replace(line, text=visible(_ends_of(line.text, PAGE_CHARACTERS // 2)), pieces=pieces)


def _ends_of(text: str, kept: int) -> str:
    if len(text) <= 3 * kept:
        return text
    return f"{shortened(text, kept)} [⋯] {shortened(text[: -kept - 2 : -1], kept)[::-1]}"


def _page_starts(rows: list[DiffRow]) -> list[int]:
    starts, characters = [0], 0
    for at, row in enumerate(rows):
        if at - starts[-1] == PAGE_LINES or characters > PAGE_CHARACTERS:
            starts.append(at)
            characters = 0
        characters += len(row.line.text)
    return starts
