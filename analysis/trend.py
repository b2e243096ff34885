"""The history of each case over many runs, and the points where its level changed."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from weir.analysis import text
from weir.analysis.comparison.change import Values
from weir.analysis.comparison.differences import differences
from weir.analysis.comparison.matching import Key, chosen, key
from weir.analysis.comparison.sides import Side
from weir.analysis.estimates import Estimate
from weir.analysis.run import Run, factor_columns
from weir.model.compare import ALPHA, THRESHOLD
from weir.model.errors import suggestion
from weir.model.run_folder import MANIFEST, RunError

Runs = Iterable[Run | str | os.PathLike[str]] | str | os.PathLike[str]


class Step(NamedTuple):
    at: int
    """The index, in the series, of the first run at the new level."""
    change: float
    verdict: str
    note: str


@dataclass
class Series:
    runs: list[Run] = field(default_factory=list)
    estimates: list[Estimate] = field(default_factory=list)
    levels: list[float] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    @property
    def name(self) -> str:
        first = self.estimates[0]
        return ", ".join(filter(None, [first.measure, text.case(first.factors)]))


def trend(runs: Runs, metric: str | Sequence[str] = (), threshold: float = THRESHOLD) -> pd.DataFrame:
    """A row for each run, case and metric. `change` and `verdict` are set where a new `level` begins.

    Takes runs, run folders, or folders that hold them.
    """
    return as_frame(history(runs, [metric] if isinstance(metric, str) else metric, threshold))


def history(sources: Runs, metrics: Sequence[str], threshold: float) -> list[Series]:
    runs = sorted(_load(sources), key=lambda run: run.manifest.started_at)
    if len(runs) < 2:
        raise RunError(f"a trend needs two runs or more, and there {'is one' if runs else 'are none'}")
    if len(kinds := {(run.manifest.name, run.manifest.testbed, run.manifest.quick) for run in runs}) > 1:
        listing = "; ".join(f"{name} on {testbed}{', quick' * quick}" for name, testbed, quick in sorted(kinds))
        raise RunError(f"a trend follows one scenario on one testbed, and these runs are: {listing}")
    known = dict.fromkeys(each.metric for run in runs for each in run.estimates)
    if unknown := [name for name in metrics if name not in known]:
        raise RunError(f"no run has a valid value of {unknown[0]!r}{suggestion(unknown[0], known)}")
    found: defaultdict[tuple[Key, str, str], Series] = defaultdict(Series)
    for run in runs:
        for each in chosen(Side.of_run(run), metrics):
            series = found[key(each.factors), each.measure, each.metric]
            series.runs.append(run)
            series.estimates.append(each)
    if not found:
        raise RunError("the runs have no valid result")
    for series in found.values():
        _find_steps(series, threshold, ALPHA / len(found))
    return list(found.values())


def _load(sources: Runs) -> Iterable[Run]:
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        if isinstance(source, Run):
            yield source
        else:
            inside = [] if (Path(source) / MANIFEST).exists() else sorted(Path(source).glob(f"*/{MANIFEST}"))
            yield from map(Run, [path.parent for path in inside] or [Path(source)])


def _find_steps(series: Series, threshold: float, alpha: float) -> None:
    values = np.array([each.value for each in series.estimates])
    scaled = np.log(values) if values.min() > 0 else values / (np.abs(values).max() or 1)
    edges = segment(scaled, alpha, smallest=threshold)
    medians = [float(np.median(values[start:end])) for start, end in pairwise(edges)]
    series.levels = np.repeat(medians, np.diff(edges)).tolist()
    better = series.runs[-1].describe(series.estimates[0].metric).better
    for at, (before, after) in zip(edges[1:-1], pairwise(medians), strict=True):
        change = (after - before) / abs(before) if before else math.copysign(math.inf, after)
        verdict = (
            "change" if better is None else "improvement" if (change > 0) == (better == "higher") else "regression"
        )
        other = [each for each in differences(series.runs[at - 1].manifest, series.runs[at].manifest) if each.decisive]
        notes = [f"{each.setting} changed too" for each in other[:3]]
        notes += ["only a bound"] * any(each.bound for each in series.estimates[at - 1 : at + 1])
        if notes:
            verdict = "inconclusive"
        notes += ["only the last run shows it so far"] * (at == len(values) - 1)
        series.steps.append(Step(at, change, verdict, "; ".join(notes)))


def segment(values: Values, alpha: float, smallest: float) -> list[int]:
    """The edges of the stretches that share a level, by optimal partitioning (Jackson et al., 2005)."""
    count = len(values)
    if count < 4:
        return [0, count]
    # Differences between neighbours show the noise from run to run, and a few steps do not disturb their median.
    noise = max(float(np.median(np.abs(np.diff(values)))) / (0.6745 * math.sqrt(2)), smallest / 20)
    # That estimate is worth about half as many degrees of freedom as it has differences.
    penalty = (float(stdtrit(count / 2, 1 - alpha / (2 * count))) * noise) ** 2
    smooth = values.copy()  # a single odd run between two others is no change of level
    smooth[1:-1] = np.median([values[:-2], values[1:-1], values[2:]], axis=0)
    odd = (values - smooth) ** 2 > penalty / 2
    values = np.where(odd, smooth, values) - values.mean()
    sums, squares = np.append(0, values.cumsum()), np.append(0, (values**2).cumsum())
    best, previous = np.zeros(count + 1), [0] * (count + 1)
    for end in range(1, count + 1):
        spread = squares[end] - squares[:end] - (sums[end] - sums[:end]) ** 2 / np.arange(end, 0, -1)
        previous[end] = int(np.argmin(best[:end] + spread))
        best[end] = best[previous[end]] + spread[previous[end]] + penalty
    edges = [count]
    while edges[0]:
        edges.insert(0, previous[edges[0]])
    while len(edges) > 2:
        jumps = np.abs(np.diff([np.median(values[start:end]) for start, end in pairwise(edges)]))
        if jumps.min() >= smallest:
            break
        del edges[int(jumps.argmin()) + 1]
    return edges


def as_frame(found: list[Series]) -> pd.DataFrame:
    rows, cases = [], []
    for series in found:
        steps = {step.at: step for step in series.steps}
        for at, (run, each, level) in enumerate(zip(series.runs, series.estimates, series.levels, strict=True)):
            started = pd.Timestamp(round(run.manifest.started_at), unit="s", tz="UTC")
            step = steps[at][1:] if at in steps else (math.nan, None, None)
            rows.append(
                (
                    each.measure,
                    each.metric,
                    str(run.path),
                    started,
                    each.value,
                    each.low,
                    each.high,
                    each.bound,
                    level,
                    *step,
                )
            )
            cases.append(each.factors)
    columns = [
        "measure",
        "metric",
        "path",
        "started_at",
        "value",
        "low",
        "high",
        "bound",
        "level",
        "change",
        "verdict",
        "note",
    ]
    names = dict.fromkeys(name for case in cases for name in case)
    return pd.concat([factor_columns(names, cases), pd.DataFrame(rows, columns=columns)], axis=1)
