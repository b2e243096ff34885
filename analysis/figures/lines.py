"""Lines: a metric against a factor or another metric, and the kinds that add a reference to that."""

import math
import re
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator
from matplotlib.transforms import Affine2D

from weir.analysis import text
from weir.analysis.estimates import Estimate, case_key
from weir.analysis.figures import layout
from weir.analysis.figures.style import GREY, Look, add_legend, canvas, log_ticks, look, styled, tick
from weir.analysis.run import Run
from weir.analysis.select import check_factors, select
from weir.analysis.tables import legend
from weir.model.figure import Figure
from weir.model.metrics import WIRE_OVERHEAD_BYTES
from weir.model.run import LOAD, Level
from weir.model.run_folder import RunError

Place = Callable[[Estimate], float]
SIGN_INCHES = 0.1


def draw_throughput(run: Run, spec: Figure) -> layout.Drawing:
    """Against the frame size, under the line rate if the link's speed is known."""
    x = spec.x or size_factor(run)
    if x is None:
        raise RunError("no factor changes the frame size; name one with `x`")
    return draw_line(run, spec.model_copy(update={"x": x, "x_label": spec.x_label or "Frame size (bytes)"}))


def draw_load(run: Run, spec: Figure) -> layout.Drawing:
    """Latency and loss against the offered load."""
    present = {each.metric for each in run.estimates if LOAD in each.factors}
    metrics = spec.metric or [name for name in ("latency_p50_us", "latency_p99_us", "loss_percent") if name in present]
    if not metrics:
        raise RunError("nothing was measured at a given load")
    return draw_line(run, spec.model_copy(update={"x": spec.x or "offered_mpps", "metric": metrics}))


def size_factor(run: Run) -> str | None:
    """The factor whose level decides the frame size."""
    sized = {(case_key(each.factors), each.frame_bytes) for each in run.estimates if each.frame_bytes}
    for name in run.factors:
        pairs = {(dict(case).get(name), round(size)) for case, size in sized}
        if len(pairs) == len({level for level, _ in pairs}) and len({size for _, size in pairs}) > 1:
            return name
    return None


def draw_line(run: Run, spec: Figure) -> layout.Drawing:
    assert spec.x
    against_metric = spec.x not in run.factors
    if against_metric and all(each.metric != spec.x for each in run.estimates):
        check_factors(run, [spec.x])
    along = (spec.along or (LOAD if LOAD in run.factors else None)) if against_metric else spec.x
    estimates = layout.gather(run, spec, layout.default_metric(run, spec), [along] if along else [])
    along = along or next(reversed(layout.unplaced(spec, estimates)), None)
    panels = layout.arrange(spec, estimates, [along])
    series = layout.series_names(panels)
    levels = [] if against_metric else layout.levels_of(run, spec.x, estimates)
    shares = bool(levels) and all(re.fullmatch(r"\d+(\.\d+)?%", str(level)) for level in levels)
    categories = spec.kind == "throughput" or (not shares and any(isinstance(level, str | bool) for level in levels))
    places = {level: float(rank if categories else str(level).removesuffix("%")) for rank, level in enumerate(levels)}
    place = _metric_place(run, spec.x, estimates) if against_metric else _level_place(spec.x, places)
    handles: dict[str, Artist] = {name: handle(look(index)) for index, name in enumerate(series) if name}
    with canvas(len(panels), spec.width) as (figure, all_axes):
        for axes, panel in zip(all_axes, panels, strict=True):
            for name, line in panel.series.items():
                _draw(axes, sorted(line, key=place), place, look(series.index(name)))
            if spec.kind == "scaling" and not categories and run.describe(panel.metric).better == "higher":
                handles["linear scaling"] = _linear(axes, panel, place)
            layout.scale_values(axes, spec.log_y)
            if spec.kind == "throughput" and not spec.relative_to:
                handles |= _line_rate(axes, panel, place, spec.link_gbps or run.manifest.link_gbps)
            if categories:
                layout.category_ticks(axes, levels)
            else:
                _scale_x(axes, [] if spec.x_range else list(places.values()), spec.log_x)
            axes.set(xlim=spec.x_range or axes.get_xlim(), ylim=spec.y_range or axes.get_ylim())
            _mark_bounds(axes, panel.estimates, place)
            x_label = spec.x_label or (run.title(spec.x) if against_metric else spec.x + " (%)" * shares)
            layout.name_axes(axes, panel.title, x_label, layout.metric_label(run, spec, panel.metric))
        if any(each.modelled for each in estimates):
            handles["modelled"] = Line2D([], [], color=GREY, marker="o", markerfacecolor="white", linestyle=":")
        add_legend(figure, handles)
    data = layout.as_frame(estimates)
    if against_metric:
        data[spec.x] = [place(each) for each in estimates]
    title = f"{layout.subject(run, estimates)} by {run.describe(spec.x).label if against_metric else spec.x}"
    return layout.Drawing(figure, data, title, legend(estimates, "Hollow marks"))


def handle(style: Look, marker: bool = True) -> Line2D:
    with styled():
        return Line2D([], [], color=style.colour, marker=style.marker if marker else "", linestyle=style.dashes)


def _level_place(factor: str, places: dict[Level, float]) -> Place:
    return lambda each: places[each.factors[factor]]


def _metric_place(run: Run, metric: str, estimates: list[Estimate]) -> Place:
    places = {
        (case_key(each.factors), measure, each.modelled): each.value
        for measure in {each.measure for each in estimates}
        for each in select(run, metric, measure=measure)
    }
    return lambda each: places.get((case_key(each.factors), each.measure, each.modelled), math.nan)


def _draw(axes: Axes, line: list[Estimate], place: Place, style: Look) -> None:
    measured = [each for each in line if not each.modelled]
    if modelled := [each for each in line if each.modelled]:
        # The model's line starts at the last measurement before it, which gets no second mark.
        start = [each for each in measured if place(each) < place(modelled[0])][-1:]
        xs, ys = [place(each) for each in start + modelled], [each.value for each in start + modelled]
        marked = slice(len(start), None)
        axes.plot(xs, ys, ":", color=style.colour, marker=style.marker, markerfacecolor="white", markevery=marked)
    if measured:
        values = np.array([(each.value, each.low, each.high) for each in measured]).T
        xs = [place(each) for each in measured]
        every = math.ceil(len(xs) / 25)
        axes.plot(xs, values[0], color=style.colour, marker=style.marker, linestyle=style.dashes, markevery=every)
        errors = np.abs(values[1:] - values[0])
        axes.errorbar(xs, values[0], errors, fmt="none", ecolor=style.colour, elinewidth=0.6, capsize=1.5)


def _mark_bounds(axes: Axes, estimates: list[Estimate], place: Place) -> None:
    """Points too close for a sign each share the one above the highest, which has both signs if they differ."""
    inches = axes.transScale + axes.transLimits + Affine2D().scale(*layout.room(axes))
    points = [((place(each), np.fmax(each.value, each.high)), each.bound) for each in estimates if each.bound]
    marks: dict[tuple[float, float], set[str]] = {}
    for point, bound in sorted(points, key=lambda pair: -pair[0][1]):
        close = (top for top in marks if max(abs(inches.transform(top) - inches.transform(point))) < SIGN_INCHES)
        marks.setdefault(next(close, point), set()).add(text.BOUND_SIGNS[bound])
    for point, signs in marks.items():
        axes.annotate("".join(sorted(signs)), point, (0, 3), textcoords="offset points", ha="center")


def _scale_x(axes: Axes, levels: list[float], log: bool | None) -> None:
    levels = sorted(levels)
    if log is None:
        log = len(levels) > 2 and levels[0] > 0 and levels[-1] >= 30 * levels[0] and levels[-1] >= 1.5 * levels[-2]
    if log:
        axes.set_xscale("log")
        log_ticks(axes.xaxis)
    axes.xaxis.set_major_formatter(FuncFormatter(tick))
    positions = np.log(levels) if log and levels and levels[0] > 0 else np.array(levels)
    # The levels themselves make the best ticks, where their labels have room.
    if levels and all((b - a) * layout.room(axes)[0] > 0.24 * np.ptp(positions) for a, b in pairwise(positions)):
        axes.set_xticks(levels)
        axes.xaxis.set_minor_locator(NullLocator())


def _linear(axes: Axes, panel: layout.Panel, place: Place) -> Artist:
    for line in panel.series.values():
        first, last = min(line, key=place), max(line, key=place)
        if place(first) > 0:
            ends = [first.value, first.value * place(last) / place(first)]
            axes.plot([place(first), place(last)], ends, color="#aaaaaa", linewidth=0.6, zorder=1)
    return Line2D([], [], color="#aaaaaa", linewidth=0.6)


def _line_rate(axes: Axes, panel: layout.Panel, place: Place, gbps: float | None) -> dict[str, Artist]:
    sizes = dict(sorted((place(each), each.frame_bytes) for each in panel.estimates if each.frame_bytes))
    if not gbps or not sizes:
        return {}
    frames = np.array(list(sizes.values()))
    mpps = gbps * 1e3 / ((frames + WIRE_OVERHEAD_BYTES) * 8)
    limits = {"gbps": mpps * frames * 8e-3, "l1_gbps": np.full(len(frames), gbps)}
    limit = mpps if panel.metric.endswith("mpps") else limits.get(panel.metric)
    if limit is None:
        return {}
    (line,) = axes.plot(list(sizes), limit, color="#bbbbbb", linewidth=2.2, zorder=1)
    top = axes.get_ylim()[1]
    axes.set_ylim(top=max(top, min(limit.max() * 1.05, 2 * top)))  # a distant limit must not flatten the data
    return {f"{gbps:g} Gb/s line rate": line}
