"""Picks the estimates that a figure, a table or a check asks for."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from weir.analysis import text
from weir.analysis.estimates import Estimate, Factors, case_key
from weir.analysis.run import Run
from weir.model.errors import suggestion
from weir.model.run import Level
from weir.model.run_folder import RunError

_OPPOSITE = {"lower": "upper", "upper": "lower"}


def same_level(one: object, other: object) -> bool:
    """A level typed on a command line or read from CSV is text."""
    return one == other or text.level(one) == text.level(other)


def matches(factors: Factors, where: Mapping[str, Sequence[Level]]) -> bool:
    return all(any(same_level(factors.get(name), level) for level in levels) for name, levels in where.items())


def varying(cases: Iterable[Factors]) -> list[str]:
    """The factors that tell these cases apart."""
    distinct = [dict(items) for items in dict.fromkeys(tuple(case.items()) for case in cases)]
    names = dict.fromkeys(name for case in distinct for name in case)
    return [name for name in names if len({case.get(name) for case in distinct}) > 1]


def check_factors(run: Run, names: Iterable[str]) -> None:
    for name in names:
        if name not in run.factors:
            raise RunError(f"there is no factor {name!r}{suggestion(name, run.factors)}")


def expand(run: Run, patterns: Iterable[str]) -> list[str]:
    """Metric names, with patterns such as `cycles.*` spelt out."""
    known = dict.fromkeys(each.metric for each in run.estimates)
    found = ([name for name in known if fnmatchcase(name, pattern)] or [pattern] for pattern in patterns)
    return list(dict.fromkeys(name for names in found for name in names))


def select(
    run: Run,
    metric: str,
    where: Mapping[str, Sequence[Level]] | None = None,
    measure: str | None = None,
    relative_to: Factors | None = None,
    needs: Collection[str] = (),
) -> list[Estimate]:
    """Raises RunError if nothing is left. `needs` names factors that the estimates must have."""
    where, relative_to = where or {}, relative_to or {}
    needed = {*needs, *where, *relative_to}
    check_factors(run, needed)
    found = [each for each in run.estimates if each.metric == metric]
    if not found:
        known = dict.fromkeys(each.metric for each in run.estimates)
        raise RunError(f"the run has no valid value of {metric!r}{suggestion(metric, known)}")
    if measure is not None and measure not in (measures := dict.fromkeys(each.measure for each in found)):
        raise RunError(f"the measure {measure!r} gives no {metric}{suggestion(measure, measures)}")
    found = [each for each in found if needed <= each.factors.keys() and measure in (None, each.measure)]
    # Throughput means the device's own, and not that at each load of a latency measure, unless loads are asked for.
    fewest = min((len(each.factors) for each in found), default=0)
    plainest = {each.measure for each in found if len(each.factors) == fewest}
    found = [each for each in found if each.measure in plainest]
    chosen = [each for each in found if matches(each.factors, where)]
    if relative_to:
        chosen = _relative(chosen, found, relative_to)
    if not chosen:
        wanted = text.case({name: "|".join(map(text.level, levels)) for name, levels in where.items()} | relative_to)
        raise RunError(f"no case has {metric} with {wanted or ', '.join(sorted(needed))}")
    return chosen


def _relative(chosen: list[Estimate], everything: list[Estimate], levels: Factors) -> list[Estimate]:
    def others(each: Estimate) -> tuple[object, str]:
        return case_key({name: level for name, level in each.factors.items() if name not in levels}), each.measure

    where = {name: [level] for name, level in levels.items()}
    measured_last = sorted(everything, key=lambda each: not each.modelled)
    references = {others(each): each for each in measured_last if matches(each.factors, where) and each.value}
    return [_ratio(each, references[others(each)]) for each in chosen if others(each) in references]


def _ratio(top: Estimate, bottom: Estimate) -> Estimate:
    """Repeats are divided block by block, so the interval holds the noise of both sides."""
    repeats = {block: value / (bottom.repeats.get(block) or bottom.value) for block, value in top.repeats.items()}
    bounds = set() if top is bottom else {top.bound, bottom.bound and _OPPOSITE.get(bottom.bound, "unknown")} - {None}
    bound = "unknown" if len(bounds) > 1 else next(iter(bounds), None)
    modelled = top.modelled or bottom.modelled
    ratio = replace(top, repeats=repeats, low=math.nan, high=math.nan, bound=bound, modelled=modelled)
    ratio.settle(top.value / bottom.value)
    return ratio
