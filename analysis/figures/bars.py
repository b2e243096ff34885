"""Bars: grouped or stacked, and turned on their side when their names are long, as an ablation's are."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from weir.analysis import text
from weir.analysis.estimates import Estimate
from weir.analysis.figures import layout
from weir.analysis.figures.style import CHARACTER, GREY, WIDTHS, add_legend, canvas, columns_for, look, wrap
from weir.analysis.run import Run
from weir.analysis.tables import legend
from weir.model.figure import Figure
from weir.model.run_folder import RunError

MAX_BARS = 400


class Bar(NamedTuple):
    group: str
    series: str
    estimate: Estimate


def draw_bars(run: Run, spec: Figure) -> layout.Drawing:
    estimates = layout.gather(run, spec, layout.default_metric(run, spec))
    if len(estimates) > MAX_BARS:
        raise RunError(f"{len(estimates)} bars cannot be read (the limit is {MAX_BARS}); narrow them with `where`")
    x = spec.x or next(iter(layout.unplaced(spec, estimates)), None)
    panels = _panels(run, spec, estimates, x)
    everything = [bar for bars in panels.values() for bar in bars]
    groups = list(dict.fromkeys(bar.group for bar in everything))
    series = list(dict.fromkeys(bar.series for bar in everything))
    abreast = 1 if spec.stacked else len(series)
    slot = (WIDTHS[spec.width] / columns_for(len(panels), spec.width) - 0.55) / len(groups)
    horizontal = (max(map(len, groups)) + 1) * CHARACTER > slot
    lines = max(wrap(group, 1.2).count("\n") + 1 for group in groups)
    height = 0.85 + len(groups) * (0.06 + 0.14 * max(abreast, lines)) if horizontal else None
    thickness = slot * 0.8 / abreast
    values = (horizontal or thickness > 0.2) if spec.values is None else spec.values
    longest = max(
        len(text.number(bar.estimate.value)) + bool(text.BOUND_SIGNS[bar.estimate.bound]) for bar in everything
    )
    upright = values and not horizontal and abreast > 1 and longest * CHARACTER > thickness
    with canvas(len(panels), spec.width, height) as (figure, all_axes):
        for axes, ((title, value_label), bars) in zip(all_axes, panels.items(), strict=True):
            _draw(axes, spec, bars, groups, series, horizontal, values, upright)
            group_label = spec.x_label or x or ""
            if horizontal:
                axes.set_yticks(range(len(groups)), [wrap(group, 1.2) for group in groups])
                axes.set_ylim(len(groups) - 0.4, -0.6)
                axes.grid(False)
                axes.grid(axis="x")
                layout.name_axes(axes, title, value_label, group_label)
            else:
                layout.category_ticks(axes, groups)
                axes.set_xlim(-0.6 - 0.6 * (len(groups) == 1), len(groups) - 0.4 + 0.6 * (len(groups) == 1))
                layout.name_axes(axes, title, group_label, value_label)
            (axes.set_xmargin if horizontal else axes.set_ymargin)(0.25 if upright else 0.14)
            layout.scale_values(axes, spec.log_y, horizontal)
            if spec.relative_to:
                (axes.axvline if horizontal else axes.axhline)(1, color=GREY, linewidth=0.6, zorder=0.9)
        handles: dict[str, Artist] = {name: Patch(**_fill(index)) for index, name in enumerate(series) if name}
        if any(each.modelled for each in estimates):
            handles["modelled"] = Patch(facecolor="white", edgecolor=GREY, linestyle="--")
        add_legend(figure, handles)
    title = ("The sum of " * spec.stacked + layout.subject(run, estimates)) + (f" by {x}" if x else "")
    return layout.Drawing(figure, layout.as_frame(estimates), title, legend(estimates))


def _panels(run: Run, spec: Figure, estimates: list[Estimate], x: str | None) -> dict[tuple[str, str], list[Bar]]:
    """The bars of each panel, under its title and the label of its values."""
    panels = defaultdict(list)
    metrics = {each.metric for each in estimates}
    units = {run.describe(metric).unit for metric in metrics}
    if spec.stacked and len(units) > 1:
        raise RunError(f"metrics in different units cannot be stacked: {', '.join(sorted(units))}")
    measured = {(each.metric, *each.factors.items()) for each in estimates if not each.modelled}
    for panel in layout.arrange(spec, estimates, [x]):
        for name, line in panel.series.items():
            for each in line:
                group = text.level(each.factors.get(x, "–")) if x else ""
                if each.modelled and (each.metric, *each.factors.items()) in measured:
                    group += " (model)"
                if spec.stacked:
                    bar = Bar(", ".join(filter(None, [group, name])), str(run.describe(each.metric).label), each)
                    panels[panel.title, spec.y_label or run.describe(each.metric).unit].append(bar)
                else:
                    value_label = layout.metric_label(run, spec, panel.metric)
                    title = panel.title or (panel.metric if spec.y_label and len(metrics) > 1 else "")
                    panels[title, value_label].append(Bar(group, name, each))
    if x:
        order: dict[object, int] = {level: rank for rank, level in enumerate(run.factors[x])}
        for bars in panels.values():
            bars.sort(key=lambda bar: order.get(bar.estimate.factors.get(x), len(order)))
    return panels


def _fill(series: int, modelled: bool = False) -> dict[str, Any]:
    colour, _, _, hatch = look(series)
    if modelled:
        return {"facecolor": "white", "edgecolor": colour, "hatch": hatch, "linestyle": "--", "linewidth": 0.8}
    return {"facecolor": GREY if colour == "#000000" else colour, "edgecolor": "white", "hatch": hatch, "linewidth": 0}


def _draw(
    axes: Axes,
    spec: Figure,
    bars: list[Bar],
    groups: list[str],
    series: list[str],
    horizontal: bool,
    values: bool,
    upright: bool,
) -> None:
    thickness = 0.7 if spec.stacked else 0.8 / len(series)
    ends: defaultdict[float, float] = defaultdict(float)
    marks: dict[float, tuple[float, str]] = {}
    for group, name, each in bars:
        index = series.index(name)
        place = groups.index(group) + (0 if spec.stacked else (index - (len(series) - 1) / 2) * thickness)
        start = ends[place]
        ends[place] = reach = start + each.value
        (axes.barh if horizontal else axes.bar)(place, each.value, thickness, start, **_fill(index, each.modelled))
        if not spec.stacked and not math.isnan(each.low):
            error: dict[str, Any] = {
                "xerr" if horizontal else "yerr": [[each.value - each.low], [each.high - each.value]]
            }
            point = (each.value, place) if horizontal else (place, each.value)
            axes.errorbar(
                point[0], point[1], fmt="none", ecolor="black", elinewidth=0.6, capsize=1.5, capthick=0.6, **error
            )
            reach = each.high
        sign = text.BOUND_SIGNS[each.bound] or marks.get(place, (0, ""))[1][:1].strip("0123456789-")
        marks[place] = reach, sign + (text.number(ends[place]) + "*" * each.modelled) * values
    label: dict[str, Any] = {
        "textcoords": "offset points",
        "fontsize": 7,
        "bbox": {"fc": "white", "ec": "none", "pad": 0},
    }
    for place, (reach, mark) in marks.items():
        if horizontal:
            axes.annotate(mark, (reach, place), (2, 0), va="center", **label)
        else:
            axes.annotate(mark, (place, reach), (0, 2), ha="center", va="bottom", rotation=90 * upright, **label)
