"""From records to estimates: the records of a repeat are pooled, and the repeats give a median and its interval."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from statistics import fmean, median
from typing import Any

from weir.analysis.histogram import Histogram
from weir.model.metrics import ELEMENT_PREFIX, WIRE_OVERHEAD_BYTES
from weir.model.run import Level, Metric, handled

Row = dict[str, Any]
Factors = dict[str, Level]

MIN_REPEATS = 6
"""The fewest that give a distribution-free 95% interval of a median."""


@dataclass(slots=True)
class Estimate:
    """One metric of one case."""

    factors: Factors
    measure: str
    metric: str
    repeats: dict[int, float] = field(default_factory=dict)
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    bound: str | None = None
    """`lower` or `upper`; `unknown` for a ratio of two bounds."""
    modelled: bool = False
    goal: str | None = None
    frame_bytes: float | None = None
    histogram: Histogram | None = None
    """For latency: all repeats, merged."""

    def settle(self, value: float | None = None) -> None:
        """Derives the value and its interval from the repeats. A given value widens the interval if it must."""
        ordered = sorted(self.repeats.values())
        self.value = median(ordered) if value is None else value
        if len(ordered) >= MIN_REPEATS:
            outside = _ranks_outside(len(ordered))
            self.low, self.high = min(ordered[outside], self.value), max(ordered[-1 - outside], self.value)


@cache
def _ranks_outside(count: int) -> int:
    """How many order statistics lie beyond each end of a 95% interval of the median."""
    rank, ways, tail, limit = 0, 1, 1, 2**count // 40
    while tail <= limit:
        rank += 1
        ways = ways * (count - rank + 1) // rank
        tail += ways
    return rank - 1


def rates(offered: Any, received: Any, seconds: Any, frame_bytes: Any, cycles: Any, taken: Any) -> dict[str, Any]:
    """The metrics that follow from counts, for numbers or for columns. NaN in gives NaN out."""
    mpps = received / seconds / 1e6
    return {
        "mpps": mpps,
        "gbps": mpps * frame_bytes * 8e-3,
        "l1_gbps": mpps * (frame_bytes + WIRE_OVERHEAD_BYTES) * 8e-3,
        "offered_mpps": offered / seconds / 1e6,
        "loss_percent": (offered - received) / offered * 100,
        "cycles_per_packet": cycles / taken,
    }


def is_sample(trial: Row) -> bool:
    return bool(trial.get("valid", True) and trial.get("purpose", "sample") == "sample")


def case_key(factors: Factors) -> frozenset[tuple[str, Level]]:
    return frozenset(factors.items())


def _pool(trials: list[Row]) -> dict[str, float]:
    """The metrics of one repeat, but for latency."""
    offered = received = seconds = cycles = taken = 0.0
    readings: defaultdict[str, list[float]] = defaultdict(list)
    for trial in trials:
        offered += trial["offered"]
        taken += (arrived := handled(trial["offered"], trial.get("counters", {})))
        received += trial["received"]
        seconds += trial["duration_s"]
        cycles += trial.get("busy_cycles") or math.nan
        for name, reading in trial.get("metrics", {}).items():
            if reading is not None:
                readings[name].append(reading)
        for name, spent in trial.get("element_cycles", {}).items():
            readings[ELEMENT_PREFIX + name].append(spent / (arrived or math.nan))
    counted = (
        rates(offered, received, seconds, trials[0].get("frame_bytes") or math.nan, cycles, taken)
        if offered and seconds
        else {}
    )
    return counted | {name: fmean(values) for name, values in readings.items()}


class _Collector:
    def __init__(self, describe: Callable[[str], Metric]) -> None:
        self.describe = describe
        self.points: defaultdict[tuple[Any, ...], dict[str, Estimate]] = defaultdict(dict)

    def add(self, records: list[Row], metrics: dict[str, float]) -> dict[str, Estimate]:
        record = records[0]
        factors, modelled = record.get("factors", {}), record.get("status") == "modelled"
        point = self.points[case_key(factors), record["measure"], modelled]
        bound = next((each["bound"] for each in records if each.get("bound")), None)
        repeat = record.get("repeat", 0)
        for name, value in metrics.items():
            if value is None or not math.isfinite(value):
                continue
            if name not in point:
                point[name] = Estimate(factors, record["measure"], name, modelled=modelled)
                point[name].goal, point[name].frame_bytes = record.get("goal"), record.get("frame_bytes")
            point[name].repeats[repeat] = value
            # The generator's ceiling limits rates. It says nothing about a cost or a delay.
            if bound and self.describe(name).better == "higher":
                point[name].bound = bound if point[name].bound in (None, bound) else "unknown"
        return point


def estimate(trials: Iterable[Row], outcomes: Iterable[Row], describe: Callable[[str], Metric]) -> list[Estimate]:
    cases: defaultdict[tuple[Any, str], defaultdict[int, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for trial in filter(is_sample, trials):
        cases[case_key(trial.get("factors", {})), trial["measure"]][trial.get("repeat", 0)].append(trial)
    collector = _Collector(describe)
    for repeats in cases.values():
        _add_case(collector, repeats.values())
    for outcome in outcomes:
        if outcome.get("status", "measured") in ("measured", "modelled"):
            collector.add([outcome], outcome.get("metrics", {}))
    found = [each for point in collector.points.values() for each in point.values()]
    for each in found:
        if each.histogram is None:
            each.settle()
    return found


def _add_case(collector: _Collector, repeats: Iterable[list[Row]]) -> None:
    histograms = []
    for trials in repeats:
        metrics = _pool(trials)
        if probes := [trial["latency"] for trial in trials if trial.get("latency")]:
            histograms.append(Histogram.merge([Histogram.decode(each["histogram"]) for each in probes]))
            metrics |= histograms[-1].metrics() | {"probes_lost": sum(each.get("lost", 0) for each in probes)}
        point = collector.add(trials, metrics)
    if histograms:
        # Percentiles are read from the merged histogram, never averaged. It may support one that no repeat does.
        merged = Histogram.merge(histograms)
        for name, value in merged.metrics().items():
            if name not in point:
                collector.add(trials, {name: value})
            point[name].histogram = merged
            point[name].settle(value)
