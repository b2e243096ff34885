"""Timelines: metrics over the time of a trial, with its events."""

from collections import defaultdict

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from weir.analysis.estimates import Row, case_key, is_sample
from weir.analysis.figures import layout
from weir.analysis.figures.lines import handle
from weir.analysis.figures.style import GREY, add_legend, canvas, look, wrap
from weir.analysis.run import Run
from weir.analysis.select import check_factors, matches, varying
from weir.model.errors import suggestion
from weir.model.figure import Figure
from weir.model.run_folder import RunError


def draw_timeline(run: Run, spec: Figure) -> layout.Drawing:
    trials = _first_repeats(run, spec)
    known = dict.fromkeys(name for trial in trials for name in trial["timeline"]["values"])
    metrics = spec.metric or list(known)[:4]
    for metric in metrics:
        if metric not in known:
            raise RunError(f"no timeline has {metric!r}{suggestion(metric, known)}")
    names = [name for name in varying(trial.get("factors", {}) for trial in trials) if name != spec.panels]
    by_measure = len({trial["measure"] for trial in trials}) > 1
    groups: defaultdict[str, dict[str, Row]] = defaultdict(dict)
    for trial in trials:
        factors = trial.get("factors", {})
        name = ", ".join(filter(None, [layout.label(factors, names), trial["measure"] * by_measure]))
        groups[layout.label(factors, [spec.panels or ""])][name] = trial
    series = list(dict.fromkeys(name for group in groups.values() for name in group))
    panels = [(title, metric) for title in groups for metric in metrics]
    layout.check_size(len(series), len(panels))
    frames = []
    with canvas(len(panels), spec.width, 1.8 if len(panels) == 1 else 1.3, columns=1) as (figure, all_axes):
        for axes, (title, metric) in zip(all_axes, panels, strict=True):
            for name, trial in groups[title].items():
                if metric in (timeline := trial["timeline"])["values"]:
                    times, values = timeline["time_s"], np.array(timeline["values"][metric], dtype=float)
                    style = look(series.index(name))
                    axes.plot(times, values, color=style.colour, linestyle=style.dashes)
                    row = {**trial.get("factors", {}), "metric": metric, "time_s": times, "value": values}
                    frames.append(pd.DataFrame(row))
            layout.scale_values(axes, spec.log_y)
            first, last = metric == metrics[0], metric == metrics[-1]
            x_label = (spec.x_label or "Time (s)") * last
            layout.name_axes(axes, title * first, x_label, spec.y_label or run.title(metric))
            _mark_events(axes, list(groups[title].values()), named=first)
        handles: dict[str, Artist] = {name: handle(look(n), marker=False) for n, name in enumerate(series) if name}
        add_legend(figure, handles)
    title = ", ".join(str(run.describe(metric).label) for metric in metrics) + " over time"
    return layout.Drawing(figure, pd.concat(frames, ignore_index=True), title, "The first valid repeat of each case.")


def _first_repeats(run: Run, spec: Figure) -> list[Row]:
    """Events fall at other moments in each repeat, so an average over repeats would blur them."""
    check_factors(run, spec.factor_names())
    first: dict[object, Row] = {}
    for trial in filter(is_sample, run.trial_rows):
        factors = trial.get("factors", {})
        if trial.get("timeline") and spec.measure in (None, trial["measure"]) and matches(factors, spec.where):
            first.setdefault((case_key(factors), trial["measure"]), trial)
    if not first:
        raise RunError("no valid trial has a timeline")

    def position(trial: Row) -> list[int]:
        return [run.factors[name].index(level) for name, level in trial.get("factors", {}).items()]

    return sorted(first.values(), key=position)


def _mark_events(axes: Axes, trials: list[Row], named: bool) -> None:
    events = defaultdict(list)
    for trial in trials:
        for name, second in trial["timeline"].get("events", {}).items():
            events[name].append(second)
            axes.axvline(second, color=GREY, linewidth=0.6, linestyle=":")
    if not (named and events):
        return
    # Names stand above the panel, each on the lowest line where it has room.
    start, end = axes.get_xlim()
    per_character = (end - start) / layout.room(axes)[0] * 0.055
    taken: list[float] = []
    for name, seconds in sorted(events.items(), key=lambda item: min(item[1])):
        label = wrap(name, 1.5).replace("\n", " ")
        half = per_character * (len(label) + 1) / 2
        line = next((n for n, until in enumerate(taken) if until < min(seconds) - half), len(taken))
        taken[line : line + 1] = [min(seconds) + half]
        anchor, offset = (min(seconds), 1), (0, 2 + 8 * line)
        axes.annotate(label, anchor, offset, ("data", "axes fraction"), "offset points", ha="center", fontsize=7)
    axes.set_title(axes.get_title(), pad=5 + 8 * len(taken))
