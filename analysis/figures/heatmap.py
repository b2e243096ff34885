"""Heat maps: a metric over two factors."""

import numpy as np
from matplotlib.colors import LogNorm, Normalize

from weir.analysis import text
from weir.analysis.figures import layout
from weir.analysis.figures.style import canvas, log_ticks, wrap
from weir.analysis.run import Run
from weir.analysis.tables import legend
from weir.model.figure import Figure


def draw_heatmap(run: Run, spec: Figure) -> layout.Drawing:
    assert spec.x and spec.y
    estimates = layout.gather(run, spec, layout.default_metric(run, spec))
    # A map has no series, so each becomes a panel.
    maps = [
        (", ".join(filter(None, [panel.title, name])), panel.metric, cells)
        for panel in layout.arrange(spec, estimates, [spec.x, spec.y])
        for name, cells in panel.series.items()
    ]
    layout.check_size(1, len(maps))
    columns, rows = (layout.levels_of(run, factor, estimates) for factor in (spec.x, spec.y))
    with canvas(len(maps), spec.width, min(max(1.9, 0.7 + 0.2 * len(rows)), 4)) as (figure, all_axes):
        for axes, (title, metric, cells) in zip(all_axes, maps, strict=True):
            values = [each.value for each in estimates if each.metric == metric]
            log = bool(spec.log_y) and min(values) > 0
            scale = (LogNorm if log else Normalize)(min(values), max(values))
            width, height = layout.room(axes)
            roomy = (width - 0.6) / len(columns) > 0.24 and height / len(rows) > 0.14
            grid = np.full((len(rows), len(columns)), np.nan)
            measured_last = sorted(cells, key=lambda each: not each.modelled)
            at = {(rows.index(e.factors[spec.y]), columns.index(e.factors[spec.x])): e for e in measured_last}
            for (row, column), each in at.items():
                grid[row, column] = each.value
                if mark := text.value(each) if roomy else text.BOUND_SIGNS[each.bound] + "*" * each.modelled:
                    colour = "white" if scale(each.value) < 0.55 else "black"
                    axes.text(column, row, mark, ha="center", va="center", fontsize=7, color=colour)
            edges = np.arange(len(columns) + 1) - 0.5, np.arange(len(rows) + 1) - 0.5
            bar = figure.colorbar(axes.pcolormesh(*edges, grid, cmap="cividis", norm=scale), ax=axes, pad=0.02)
            bar.set_label(wrap(layout.metric_label(run, spec.model_copy(update={"y_label": None}), metric), height))
            if log:
                log_ticks(bar.ax.yaxis)
            axes.grid(False)
            layout.category_ticks(axes, columns, width - 0.6)
            step = int(0.13 * len(rows) / height) + 1
            axes.set_yticks(range(0, len(rows), step), [wrap(text.level(level), 1) for level in rows[::step]])
            layout.name_axes(axes, title, spec.x_label or spec.x, spec.y_label or spec.y)
    title = f"{layout.subject(run, estimates)} by {spec.x} and {spec.y}"
    note = legend(estimates).replace("Intervals are 95%.", "The intervals are in the figure's CSV file.")
    return layout.Drawing(figure, layout.as_frame(estimates), title, note)
