"""Compares two runs, two tables, or two levels of a factor."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from weir.analysis import text
from weir.analysis.comparison.differences import Difference, differences
from weir.analysis.comparison.result import Better, Comparison
from weir.analysis.comparison.sides import Side, Source, case_columns, column, metric_columns, of_table, read
from weir.analysis.run import Run
from weir.analysis.select import same_level
from weir.model.compare import ALPHA, THRESHOLD, Compare
from weir.model.errors import suggestion
from weir.model.run import Level, Manifest
from weir.model.run_folder import RunError

__all__ = ["Comparison", "compare", "comparison", "declared_comparison"]

Names = str | Sequence[str] | None


def compare(
    base: Source, new: Source | None = None, metric: Names = None, by: Names = None, **options: Any
) -> pd.DataFrame:
    """A row for each case and metric, with its `change`, the interval from `low` to `high`, and a `verdict`.

    Each side is a run, a run folder, a CSV file, or a DataFrame with a row for each repeat. The options:

    factor, levels: without `new`, two levels of this factor are the sides.
    threshold: the smallest change that matters, 0.03 by default.
    alpha: the chance of any false alarm in the whole table, 0.02 by default.
    better: "higher" or "lower", for a metric that Weir does not know.
    force: compares runs whose method or processors differ.
    """
    return comparison(base, new, metric, by, **options).frame


def comparison(
    base: Source,
    new: Source | None = None,
    metric: Names = None,
    by: Names = None,
    *,
    factor: str | None = None,
    levels: Sequence[Level | None] = (None, None),
    threshold: float = THRESHOLD,
    alpha: float = ALPHA,
    better: Better | None = None,
    force: bool = False,
) -> Comparison:
    """As `compare`, but with the gate, the differences between the sides, and a display in Jupyter."""
    if (new is None) == (factor is None):
        raise RunError("give either two sides, or one with the factor whose levels are to be compared")
    metrics, groups = _listed(metric) or [], _listed(by)
    sources = [read(base, "base")] + ([] if new is None else [read(new, "new")])
    runs = [Side.of_run(source, name) for name, source in sources if isinstance(source, Run)]
    if len(runs) < len(sources):
        sides, metrics = _tables(sources, metrics, groups, factor)
        groups = None
    else:
        sides = runs
    if factor is None:
        old, current, found = _align(*sides, force=force)
        return Comparison(old, current, metrics, groups, threshold, alpha, better, differences=found)
    manifest = sides[0].manifest
    if manifest and (manifest.scenario.get("compare") or {}).get("budget"):
        alpha /= 2  # the other half was spent on deciding when to stop
    return Comparison(*split(sides[0], factor, levels), metrics, groups, threshold, alpha, better, paired=bool(runs))


def declared_comparison(run: Run) -> Comparison:
    """The comparison that the scenario asks for."""
    if not (declared := run.manifest.scenario.get("compare")):
        raise RunError(f"{run.path} is no A/B run; give a second side, or the factor whose levels are to be compared")
    spec = Compare.model_validate(declared)
    return comparison(
        run, None, spec.metric, factor=spec.factor, levels=(spec.base, spec.new), threshold=spec.threshold
    )


def _listed(names: Names) -> list[str] | None:
    return [names] if isinstance(names, str) else None if names is None else list(names)


def _tables(
    sources: list[tuple[str, Run | pd.DataFrame]], metrics: list[str], by: list[str] | None, factor: str | None
) -> tuple[list[Side], list[str]]:
    frames = {index: each.repeats if isinstance(each, Run) else each for index, (_, each) in enumerate(sources)}
    metrics = metrics or metric_columns(list(frames.values()), by or [])
    by = case_columns(list(frames.values()), metrics) if by is None else by
    if factor is not None:
        found = column(frames[0], factor, sources[0][0])
        by = [*(name for name in by if name not in (found, factor)), factor]
    return [of_table(sources[index][0], frame, metrics, by) for index, frame in frames.items()], metrics


def split(side: Side, factor: str, levels: Sequence[Level | None]) -> tuple[Side, Side]:
    """The base and the new side within one run."""
    if not (known := side.levels(factor)):
        raise RunError(f"there is no factor {factor!r}{suggestion(factor, side.factor_names())}")
    if len(levels) != 2:
        raise RunError("give two levels: the base and the new one")
    for level in levels:
        if level is not None and not any(same_level(level, each) for each in known):
            raise RunError(f"{factor} has no level {level!r}{suggestion(level, known)}")
    unnamed = [each for each in known if not any(level is not None and same_level(level, each) for level in levels)]
    if None in levels and len(known) != 2:
        raise RunError(f"name two levels of {factor} to compare; it has {', '.join(map(text.level, known))}")
    base, new = (unnamed.pop(0) if level is None else level for level in levels)
    if same_level(base, new):
        raise RunError(f"both sides are {factor}={text.level(base)}")
    return side.at(factor, base, text.case({factor: base})), side.at(factor, new, text.case({factor: new}))


def _align(base: Side, new: Side, *, force: bool) -> tuple[Side, Side, list[Difference]]:
    """Names what differs between two sides, and refuses them if that could explain a change."""
    if not (base.manifest and new.manifest):
        return base, new, []
    found = differences(base.manifest, new.manifest)
    if not force and (decisive := [each for each in found if each.decisive]):
        listing = "; ".join(f"{each.setting} is {each.base} against {each.new}" for each in decisive[:5])
        raise RunError(f"the runs cannot be compared: {listing}. Use --force, or force=True, if that is the point")

    def without_own_constants(side: Side, other: Manifest) -> Side:
        assert side.manifest
        for name, levels in side.manifest.factors.items():
            if name not in other.factors and len(levels) == 1:
                side = side.at(name, levels[0], side.name)
        return side

    return without_own_constants(base, new.manifest), without_own_constants(new, base.manifest), found
