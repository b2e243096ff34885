"""A trend as a table, a figure and a page."""

from matplotlib.ticker import MaxNLocator

from weir.analysis import text
from weir.analysis.figures.layout import name_axes
from weir.analysis.figures.style import GREY, Plot, add_legend, canvas, look
from weir.analysis.pages import Section, page
from weir.analysis.run import Run
from weir.analysis.table import Table
from weir.analysis.trend import Series, as_frame

_MOST_PANELS = 24


def _runs(found: list[Series]) -> list[Run]:
    return sorted(
        dict.fromkeys(run for series in found for run in series.runs), key=lambda run: run.manifest.started_at
    )


def finding(found: list[Series]) -> str:
    verdicts = [step.verdict for series in found for step in series.steps]
    changes = f"{text.count(len(verdicts), 'change')} of level" if verdicts else "No change of level"
    worse = f", {verdicts.count('regression')} for the worse" if verdicts else ""
    return f"{changes} in {len(found)} series over {text.count(len(_runs(found)), 'run')}{worse}."


def table(found: list[Series]) -> Table:
    """Each change, and the level of each series that has none."""
    rows = []
    for series in sorted(found, key=lambda series: not series.steps):
        names = [series.name, series.runs[-1].title(series.estimates[0].metric)]
        levels = [
            text.BOUND_SIGNS[e.bound] + text.number(at) for e, at in zip(series.estimates, series.levels, strict=True)
        ]
        for at, change, verdict, note in series.steps:
            rows.append(
                [*names, series.runs[at].path.name, levels[at - 1], levels[at], text.percent(change), verdict, note]
            )
        if not series.steps:
            verdict, note = ("steady", "") if len(series.runs) >= 4 else ("inconclusive", "too few runs: 4 are needed")
            rows.append([*names, series.runs[0].path.name, "–", levels[-1], "–", verdict, note])
    return Table(
        ["Case", "Metric", "From run", "Before", "After", "Change", "Verdict", "Note"], rows, numeric=range(3, 6)
    )


def plot(found: list[Series]) -> Plot:
    shown = sorted(found, key=lambda series: not series.steps)[:_MOST_PANELS]
    places = {run: place for place, run in enumerate(_runs(found), 1)}
    with canvas(len(shown), "acm-wide", columns=min(len(shown), 2)) as (figure, all_axes):
        for axes, series in zip(all_axes, shown, strict=True):
            xs = [places[run] for run in series.runs]
            (runs,) = axes.plot(xs, [each.value for each in series.estimates], "o", markersize=2.5)
            (level,) = axes.plot(xs, series.levels, color=look(1).colour, drawstyle="steps-mid", zorder=1.9)
            for x, each in zip(xs, series.estimates, strict=True):
                if each.bound:
                    axes.annotate(
                        text.BOUND_SIGNS[each.bound], (x, each.value), (0, 3), textcoords="offset points", ha="center"
                    )
            for step in series.steps:
                axes.axvline(xs[step.at] - 0.5, color=GREY, linewidth=0.6, linestyle=":")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.margins(y=0.2)
            name_axes(axes, series.name, "Run", series.runs[-1].title(series.estimates[0].metric))
        add_legend(figure, {"run": runs, "level": level})
    note = f"The first {len(shown)} of {len(found)} series." if len(found) > len(shown) else ""
    return Plot("trend", "Each run's estimate, in the order of time.", figure, as_frame(found), note)


def to_html(found: list[Series]) -> str:
    manifest = found[0].runs[-1].manifest
    runs = Table(["Run", "Folder"], [[str(place), str(run.path)] for place, run in enumerate(_runs(found), 1)])
    sections = [Section("Levels", plots=[plot(found)], tables=[table(found)]), Section("Runs", tables=[runs])]
    return page(f"Trend of {manifest.name}", f"{manifest.testbed} testbed", [finding(found)], None, sections)
