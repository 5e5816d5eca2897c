"""The median save of each contender, in a panel for each size."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.harness.timing import Timing

OURS, OTHERS = "#0b6e4f", "#a9b1b8"


def draw(saves: Mapping[str, Mapping[str, Timing]], path: Path) -> None:
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    panels = figure.subplots(ncols=len(saves), sharey=True, squeeze=False)[0]
    for panel, (size, timings) in zip(panels, saves.items(), strict=True):
        colours = [OURS if name.startswith("Continuity") else OTHERS for name in timings]
        medians = [each.median_ms for each in timings.values()]
        panel.bar_label(panel.barh(list(timings), medians, color=colours), fmt="%.1f", padding=3)
        panel.set(title=size, xticks=[], xlim=(0, 1.2 * max(medians)))
        panel.tick_params(left=False)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.supxlabel("Median save of a conversation, in ms. Shorter is faster.", fontsize=10)
    # As text, the labels are a fraction of the size that they would be as outlines.
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, format="svg", metadata={"Creator": None, "Date": None})
