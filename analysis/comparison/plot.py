"""The changes of a comparison with their intervals, against the band of changes that do not matter."""

import math

import numpy as np
from matplotlib.artist import Artist

from weir.analysis.comparison.output import name, ranked
from weir.analysis.comparison.result import Comparison
from weir.analysis.figures.style import GREY, Plot, add_legend, canvas, wrap

_MOST_ROWS = 40
_LOOKS = {
    "regression": ("#d55e00", "X"),
    "improvement": ("#0072b2", "^"),
    "unchanged": ("black", "o"),
    "inconclusive": ("#999999", "s"),
}


def plot_changes(result: Comparison) -> list[Plot]:
    rows = [row for row in ranked(result) if math.isfinite(row.change.change)]
    shown = rows[:_MOST_ROWS]
    if not shown:
        return []
    percents = 100 * np.array([(row.change.change, row.change.low, row.change.high) for row in shown])
    band = 100 * result.threshold
    # One very wide interval must not squeeze the others, so it runs off the edge, as an open one does.
    farthest = max(band, np.abs(percents[:, 0]).max())
    reach = 1.1 * max(band, min(np.abs(percents[np.isfinite(percents)]).max(), 3 * farthest))
    labels = [wrap(name(row), 3.2) for row in shown]
    pitch = 0.04 + 0.12 * max(label.count("\n") + 1 for label in labels)
    with canvas(width="acm-wide", height=0.7 + pitch * len(shown)) as (figure, (axes,)):
        handles: dict[str, Artist] = {}
        for place, (row, (change, low, high)) in enumerate(zip(shown, percents, strict=True)):
            colour, marker = _LOOKS[row.verdict]
            axes.plot(np.clip([low, high], -reach, reach), [place, place], color=colour)
            handles[row.verdict] = axes.plot(change, place, marker, color=colour, markersize=4.5)[0]
        handles[f"within {band:g}%"] = axes.axvspan(-band, band, color="#e8edf2", zorder=0)
        axes.axvline(0, color=GREY, linewidth=0.6, zorder=1)
        axes.set_yticks(range(len(shown)), labels)
        axes.set(xlim=(-reach, reach), ylim=(len(shown) - 0.4, -0.6), xlabel="Change from the base (%)")
        axes.grid(False)
        add_legend(figure, handles)
    note = f"The first {len(shown)} of {len(rows)}." if len(rows) > len(shown) else ""
    return [Plot("comparison", f"{result.new.name} against {result.base.name}.", figure, result.frame, note)]
