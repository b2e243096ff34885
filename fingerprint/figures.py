"""Allocated capacity, mean use and its deviation, each over compute, network and storage."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from weir.analysis.figures.style import GREY, Plot, canvas, look, wrap
from weir.fingerprint.model import Configuration, Fingerprint

MOST_DRAWN = 24
Panel = tuple[str, float, Mapping[str, str]]
"""An axis's label, its scale, and each metric's label."""

_ALLOCATED: list[Panel] = [
    ("Compute (cores)", 1, {"cores": "Cores"}),
    ("Network (ports)", 1, {"ports": "Ports"}),
    ("Storage (GB)", 1e-9, {"storage_bytes": "File system"}),
]
_USED: list[Panel] = [
    ("Compute (% of a core)", 1, {"cpu_percent": "CPU time", "load_percent": "Real load"}),
    ("Network (Mpps)", 1e-6, {"rx_pps": "Received", "tx_pps": "Sent"}),
    ("Storage (MB/s)", 1e-6, {"read_bytes_per_s": "Read", "write_bytes_per_s": "Written"}),
]


def draw(fingerprint: Fingerprint) -> list[Plot]:
    def allocated(each: Configuration, metric: str) -> float | None:
        return next((domain[metric] for domain in each.allocated.values() if metric in domain), None)

    def statistic(name: str) -> Callable[[Configuration, str], float | None]:
        return lambda each, metric: getattr(each.metrics.get(metric), name, None)

    return [
        _bars(fingerprint, "allocated", "Static capacity allocated to each workload.", _ALLOCATED, allocated),
        _bars(fingerprint, "mean", "Mean use of compute, network and storage.", _USED, statistic("mean")),
        _bars(fingerprint, "deviation", "Standard deviation of that use.", _USED, statistic("deviation")),
    ]


def _bars(
    fingerprint: Fingerprint,
    name: str,
    title: str,
    panels: Sequence[Panel],
    value: Callable[[Configuration, str], float | None],
) -> Plot:
    shown = fingerprint.configurations[:MOST_DRAWN]
    metrics = [metric for _, _, labels in panels for metric in labels]
    data = pd.DataFrame([[value(each, metric) for metric in metrics] for each in shown], columns=metrics, dtype=float)
    with canvas(len(panels), "acm-wide", height=0.8 + 0.24 * len(shown)) as (figure, all_axes):
        for axes, (label, scale, labels) in zip(all_axes, panels, strict=True):
            thickness, handles = 0.8 / len(labels), []
            for series, (metric, legend) in enumerate(labels.items()):
                rows, values = np.arange(len(shown)) - 0.4 + thickness * (series + 0.5), data[metric] * scale
                colour, hatch = look(series).colour, look(series).hatch
                bars = axes.barh(rows, values.fillna(0), thickness, color=colour, hatch=hatch)
                texts = ["–" if np.isnan(each) else f"{round(each, 3):.{3 if each < 999 else 6}g}" for each in values]
                axes.bar_label(bars, texts, padding=2, fontsize=6)
                handles.append(Patch(facecolor=colour, hatch=hatch, label=legend))
            axes.set(xlabel=label, ylim=(len(shown) - 0.5, -0.5), xlim=(0, 1.12 * axes.get_xlim()[1]))
            axes.set_yticks(range(len(shown)), [wrap(_label(each), 1.5) * (axes is all_axes[0]) for each in shown])
            axes.grid(visible=False, axis="y")
            axes.grid(visible=True, axis="x")
            if len(handles) > 1:
                axes.legend(handles=handles, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
        if fingerprint.testbed:
            figure.text(0.005, 0.01, f"{fingerprint.testbed} testbed", color=GREY, fontsize=6)
    data.insert(0, "configuration", [each.name for each in shown])
    left_out = len(fingerprint.configurations) - len(shown)
    note = "A dash is a reading that the workload or its host lacks." + f" {left_out} more are not drawn." * bool(
        left_out
    )
    return Plot(f"fingerprint-{name}", title, figure, data, note)


def _label(configuration: Configuration) -> str:
    return ", ".join(map(str, configuration.factors.values())) or configuration.name
