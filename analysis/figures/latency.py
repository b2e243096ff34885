"""Distributions of latency: the CDF, and its tail on a scale of nines."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.ticker import NullLocator

from weir.analysis.figures import layout
from weir.analysis.figures.lines import handle
from weir.analysis.figures.style import add_legend, canvas, log_ticks, look
from weir.analysis.histogram import samples_needed
from weir.analysis.run import Run
from weir.model.figure import Figure
from weir.model.run_folder import RunError

_BODY = np.concatenate([np.linspace(0.01, 99, 199), [99.3, 99.5, 99.7, 99.9]])
_NINES = np.concatenate([np.linspace(1, 49, 13), 100 - 50 * np.logspace(0, -6, 181)])


def draw_distribution(run: Run, spec: Figure) -> layout.Drawing:
    tail = spec.kind == "tail"
    estimates = [each for each in layout.gather(run, spec, ["latency_max_us"]) if each.histogram is not None]
    if not estimates:
        raise RunError("the run has no latency histogram")
    panels = layout.arrange(spec, estimates, [])
    series = layout.series_names(panels)
    latency = "Latency (µs)"
    frames = []
    with canvas(len(panels), spec.width) as (figure, all_axes):
        for axes, panel in zip(all_axes, panels, strict=True):
            for name, (each, *_) in panel.series.items():
                assert each.histogram
                total = each.histogram.total
                percents = np.array([p for p in _NINES if samples_needed(p) <= total]) if tail else _BODY
                values = each.histogram.at(percents)
                xs, ys = (100 / (100 - percents), values) if tail else (values, percents / 100)
                style = look(series.index(name))
                axes.plot(xs, ys, color=style.colour, linestyle=style.dashes, marker=style.marker, markevery=0.25)
                frames.append(pd.DataFrame({**each.factors, "percentile": percents, "latency_us": values}))
            span = axes.dataLim.intervaly if tail else axes.dataLim.intervalx
            asked = spec.log_y if tail else spec.log_x
            layout.scale_values(axes, span[1] > 10 * span[0] if asked is None else asked, horizontal=not tail)
            if tail:
                axes.set_xscale("log")
                log_ticks(axes.xaxis)
                ticks = [each for each in (2, *np.logspace(1, 7, 7)) if each <= axes.get_xlim()[1]]
                axes.set_xticks(ticks, [f"{100 - 100 / each:.7g}" for each in ticks])
                axes.xaxis.set_minor_locator(NullLocator())
                layout.name_axes(axes, panel.title, spec.x_label or "Percentile", spec.y_label or latency)
            else:
                axes.set_ylim(0, 1.03)
                layout.name_axes(axes, panel.title, spec.x_label or latency, spec.y_label or "Share of probes")
        handles: dict[str, Artist] = {name: handle(look(index)) for index, name in enumerate(series) if name}
        add_legend(figure, handles)
    note = "All repeats, merged" + ("; each curve ends where its samples run short." if tail else ", up to p99.9.")
    title = "Tail of latency" if tail else "Distribution of latency"
    return layout.Drawing(figure, pd.concat(frames, ignore_index=True), title, note)
