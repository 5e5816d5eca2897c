"""Prints results as Markdown, with each target beside the ratio that it applies to."""

from collections.abc import Iterable, Mapping, Sequence

from benchmarks.harness.timing import Timing

Row = Sequence[str]


def show(title: str, head: Row, rows: Iterable[Row]) -> None:
    lines = [head, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in lines:
        cells = (cell.ljust(width) for cell, width in zip(line, widths, strict=True))
        print(f"| {' | '.join(cells)} |", flush=True)


def times(timing: Timing) -> str:
    return f"{timing.median_ms:.2f} ({timing.p99_ms:.1f})"


def ratio(value: float, target: float | None = None, *, at_least: bool = False) -> str:
    shown = f"{value:.2f}" if value >= 0.1 else f"{value:.2g}"
    return shown + _verdict(value, target, at_least=at_least)


def count(value: float, target: float | None = None) -> str:
    return f"{value:g}{_verdict(value, target, at_least=False)}"


def _verdict(value: float, target: float | None, *, at_least: bool) -> str:
    if target is None:
        return ""
    is_met = value >= target if at_least else value <= target
    return f" ({'meets' if is_met else 'MISSES'} {target:g})"


def small_and_large(title: str, calls: Mapping[str, Mapping[str, Timing]], target: float) -> None:
    def row(small: Timing, large: Timing) -> list[str]:
        return [times(small), times(large), ratio(large / small, target)]

    sizes = next(iter(calls.values()))
    rows = [[call, *row(*timings.values())] for call, timings in calls.items()]
    show(title, ["", *sizes, "ratio"], rows)


def by_contender(columns: Mapping[str, Mapping[str, Timing]]) -> list[Row]:
    names = next(iter(columns.values()))
    return [[name, *(times(column[name]) for column in columns.values())] for name in names]
