"""Deals estimates out to panels and series, so that no two cases share a mark."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from weir.analysis import text
from weir.analysis.estimates import Estimate, Factors
from weir.analysis.figures.style import CHARACTER, log_ticks, wrap
from weir.analysis.run import Run, factor_columns
from weir.analysis.select import check_factors, expand, select, varying
from weir.model.figure import Figure
from weir.model.run import Level
from weir.model.run_folder import RunError

MAX_SERIES = 24
MAX_PANELS = 24


class Drawing(NamedTuple):
    """What each kind of figure returns."""

    figure: Canvas
    data: pd.DataFrame
    title: str
    note: str


@dataclass
class Panel:
    title: str
    metric: str
    series: dict[str, list[Estimate]] = field(default_factory=dict)

    @property
    def estimates(self) -> list[Estimate]:
        return [each for line in self.series.values() for each in line]


def gather(run: Run, spec: Figure, metrics: Iterable[str], needs: Collection[str] = ()) -> list[Estimate]:
    check_factors(run, spec.factor_names())
    needs = [*needs, *spec.factor_names()]
    return [
        each
        for metric in expand(run, metrics)
        for each in select(run, metric, spec.where, spec.measure, spec.relative_to, needs)
    ]


def default_metric(run: Run, spec: Figure) -> list[str]:
    present = {each.metric for each in run.estimates if spec.measure in (None, each.measure)}
    return spec.metric or [next((name for name in ("pdr_mpps", "mpps") if name in present), "mpps")]


def unplaced(spec: Figure, estimates: Iterable[Estimate], placed: Collection[str | None] = ()) -> list[str]:
    differing = varying(each.factors for each in estimates)
    return [name for name in differing if name not in (*placed, *spec.series, spec.panels)]


def label(factors: Factors, names: Sequence[str]) -> str:
    """A word speaks for itself, and a number or a switch needs its factor's name."""

    def one(name: str, level: Level) -> str:
        plain = isinstance(level, str) and level[:1].isalpha() and level not in ("on", "off", "yes", "no", "none")
        return str(level) if plain else f"{name}={text.level(level)}"

    return ", ".join(one(name, factors[name]) for name in names if name in factors)


def arrange(spec: Figure, estimates: list[Estimate], placed: Collection[str | None]) -> list[Panel]:
    """A panel for each metric and each level of `panels`."""
    names = [*spec.series, *unplaced(spec, estimates, placed)]
    measures = {(each.metric, each.measure) for each in estimates}
    by_measure = len(measures) > len({metric for metric, _ in measures})
    panels: dict[tuple[str, str], Panel] = {}
    for each in estimates:
        title = label(each.factors, [spec.panels] if spec.panels else [])
        panel = panels.setdefault((each.metric, title), Panel(title, each.metric))
        name = ", ".join(filter(None, [label(each.factors, names), each.measure * by_measure]))
        panel.series.setdefault(name, []).append(each)
    check_size(len(series_names(panels.values())), len({title for _, title in panels}) if spec.stacked else len(panels))
    return list(panels.values())


def check_size(series: int, panels: int) -> None:
    if series > MAX_SERIES or panels > MAX_PANELS:
        raise RunError(
            f"{series} series in {text.count(panels, 'panel')} cannot be read (the limits are {MAX_SERIES} "
            f"and {MAX_PANELS}); narrow the figure with `where`"
        )


def series_names(panels: Iterable[Panel]) -> list[str]:
    return list(dict.fromkeys(name for panel in panels for name in panel.series))


def levels_of(run: Run, factor: str, estimates: Iterable[Estimate]) -> list[Level]:
    present = {each.factors.get(factor) for each in estimates}
    return [level for level in run.factors[factor] if level in present]


def metric_label(run: Run, spec: Figure, metric: str) -> str:
    if spec.relative_to:
        return spec.y_label or f"{run.describe(metric).label} (× {label(spec.relative_to, list(spec.relative_to))})"
    return spec.y_label or run.title(metric)


def name_axes(axes: Axes, title: str, x: str, y: str) -> None:
    width, height = room(axes)
    axes.set_title(wrap(title, width))
    axes.set_xlabel(wrap(x, width))
    axes.set_ylabel(wrap(y, height))


def room(axes: Axes) -> tuple[float, float]:
    """About how many inches the panel will have, once its labels have taken theirs."""
    figure, grid = axes.get_figure(root=True), axes.get_gridspec()
    assert figure and grid
    return figure.get_figwidth() / grid.ncols - 0.55, figure.get_figheight() / grid.nrows - 0.3


def category_ticks(axes: Axes, levels: Sequence[object], inches: float | None = None) -> None:
    """Labels positions 0, 1, 2... of the x axis, slanted and thinned as far as they need."""
    labels = [wrap(text.level(level), 1.2) for level in levels]
    slot = (inches or room(axes)[0]) / len(labels)
    longest = max(len(line) for each in labels for line in each.split("\n") if each) if any(labels) else 0
    if (longest + 1) * CHARACTER <= slot:
        axes.set_xticks(range(len(labels)), labels)
        return
    step = int(0.17 / slot) + 1
    axes.set_xticks(range(0, len(labels), step), labels[::step], rotation=40, ha="right", rotation_mode="anchor")


def scale_values(axes: Axes, log: bool | None, horizontal: bool = False) -> None:
    """A linear axis of values starts at zero, so that it does not magnify a difference."""
    axis, span = (axes.xaxis, axes.dataLim.intervalx) if horizontal else (axes.yaxis, axes.dataLim.intervaly)
    name = "x" if horizontal else "y"
    if log and span[1] > 0:
        axes.set(**{f"{name}scale": "log"})
        log_ticks(axis)
    elif span[0] >= 0:
        axes.set(**{f"{name}lim": (0, max(axis.get_view_interval()[1], span[1] * 1.1) if span[1] > 0 else 1)})


def as_frame(estimates: Sequence[Estimate]) -> pd.DataFrame:
    """The data behind a figure."""
    names = dict.fromkeys(name for each in estimates for name in each.factors)
    rows = [(e.measure, e.metric, e.value, e.low, e.high, len(e.repeats), e.bound, e.modelled) for e in estimates]
    values = pd.DataFrame(rows, columns=["measure", "metric", "value", "low", "high", "repeats", "bound", "modelled"])
    return pd.concat([factor_columns(names, [each.factors for each in estimates]), values], axis=1)


def subject(run: Run, estimates: Iterable[Estimate]) -> str:
    return ", ".join(dict.fromkeys(str(run.describe(each.metric).label) for each in estimates))
