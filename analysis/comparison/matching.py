"""Finds, for each case and metric, what both sides have to say about it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, geometric_mean

from weir.analysis import text
from weir.analysis.comparison.sides import Side
from weir.analysis.estimates import Estimate, Factors
from weir.analysis.gaps import Gap
from weir.model.errors import suggestion
from weir.model.metrics import ELEMENT_PREFIX, METRICS, describe
from weir.model.run_folder import RunError

# NDR is too fragile on a shared machine to gate on, and the other rates say what `mpps` says.
GATED = ("pdr_mpps", "mpps", "latency_p50_us", "latency_p99_us")

Key = frozenset[tuple[str, str]]


@dataclass
class Pair:
    factors: Factors
    measure: str
    metric: str
    base: Estimate | None = None
    new: Estimate | None = None
    failure: str = ""
    """Why the new side fails the gate whatever it measured."""


def key(factors: Factors) -> Key:
    """A level that was read as text equals the number."""
    return frozenset((name, text.level(level)) for name, level in factors.items())


def chosen(side: Side, metrics: Sequence[str]) -> list[Estimate]:
    if not metrics:
        declared = side.manifest.metrics if side.manifest else {}
        own = {
            name
            for name in {each.metric for each in side.estimates} - METRICS.keys()
            if describe(name, declared).better
        }
        gated = {*GATED, *(name for name in own if not name.startswith(ELEMENT_PREFIX))}
        return [each for each in side.estimates if each.metric in gated]
    return [each for each in side.estimates if each.metric in metrics]


def match(base: Side, new: Side, metrics: Sequence[str]) -> list[Pair]:
    known = dict.fromkeys(each.metric for side in (base, new) for each in side.estimates)
    for metric in metrics:
        if metric not in known:
            raise RunError(f"neither side has a valid value of {metric!r}{suggestion(metric, known)}")
    pairs: dict[tuple[Key, str, str], Pair] = {}
    for role, side in (("base", base), ("new", new)):
        for each in chosen(side, metrics):
            blank = Pair(each.factors, each.measure, each.metric)
            setattr(pairs.setdefault((key(each.factors), each.measure, each.metric), blank), role, each)
    gaps = _Gaps(new.gaps)
    for pair in pairs.values():
        if crash := gaps.find(pair, "failed"):
            pair.failure = f"failed on the new side: {crash.reason}"
        elif pair.new is None:
            gap = gaps.find(pair, "invalid") or gaps.find(pair, "skipped")
            pair.failure = f"{gap.status} on the new side: {gap.reason}" if gap else "missing on the new side"
    return [*pairs.values(), *_without_results(base, new)]


class _Gaps:
    """Looks gaps up by case. One may have fewer factors than the estimates that it concerns."""

    def __init__(self, gaps: Iterable[Gap]) -> None:
        self.gaps = {(key(gap.factors), gap.status, gap.measure * (gap.status != "failed")): gap for gap in gaps}
        self.shapes = {frozenset(gap.factors) for gap in self.gaps.values()}

    def find(self, pair: Pair, status: str) -> Gap | None:
        case = key(pair.factors)
        parts = (frozenset(item for item in case if item[0] in shape) for shape in self.shapes)
        wanted = ((part, status, measure) for part in parts for measure in (pair.measure, ""))
        return next((self.gaps[each] for each in wanted if each in self.gaps), None)


def _without_results(base: Side, new: Side) -> list[Pair]:
    """A case that is broken on both sides is still broken on the new one."""
    cases = {key(each.factors) for side in (base, new) for each in side.estimates}
    shapes = {frozenset(gap.factors) for gap in new.gaps}
    covered = {frozenset(item for item in case if item[0] in shape) for case in cases for shape in shapes}
    broken = {key(gap.factors): gap for gap in new.gaps if gap.status in ("failed", "invalid", "missing")}
    return [
        Pair(gap.factors, gap.measure, "", failure=f"{gap.status} on the new side: {gap.reason}")
        for case, gap in broken.items()
        if case not in covered
    ]


def combine(pairs: list[Pair], by: Sequence[str]) -> list[Pair]:
    """One pair for each level of `by`. Its cases enter by their geometric mean in each repeat, never as repeats."""
    plainest: dict[str, int] = {}
    for pair in pairs:
        if pair.factors.keys() >= set(by):
            plainest[pair.metric] = min(len(pair.factors), plainest.get(pair.metric, len(pair.factors)))
    groups = defaultdict(list)
    for pair in pairs:
        # As in figures, throughput is the device's own unless loads are asked for.
        if len(pair.factors) == plainest.get(pair.metric) or not pair.metric:
            groups[
                key({name: pair.factors[name] for name in by if name in pair.factors}), pair.measure, pair.metric
            ].append(pair)
    combined = []
    for members in groups.values():
        both = [pair for pair in members if pair.base and pair.new] or members[:1]
        factors = {name: level for name, level in members[0].factors.items() if name in by}
        failure = next((pair.failure for pair in members if pair.failure), "")
        base, new = _mean([pair.base for pair in both if pair.base]), _mean([pair.new for pair in both if pair.new])
        combined.append(replace(members[0], factors=factors, base=base, new=new, failure=failure))
    return combined


def _mean(estimates: list[Estimate]) -> Estimate | None:
    blocks = set.intersection(*(set(each.repeats) for each in estimates)) if estimates else set()
    if not blocks:
        return None
    mean = geometric_mean if min(min(each.repeats.values()) for each in estimates) > 0 else fmean
    repeats = {block: mean([each.repeats[block] for each in estimates]) for block in sorted(blocks)}
    bound = next((each.bound for each in estimates if each.bound), None)
    return replace(estimates[0], repeats=repeats, bound=bound, value=math.nan)
