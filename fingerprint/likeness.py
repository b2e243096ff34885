"""How alike two fingerprints are."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from weir.fingerprint.metrics import METRICS
from weir.fingerprint.model import Configuration, Fingerprint

SPREAD_WEIGHT = 0.2
"""A deviation is noisier than a mean, and counts for less."""
ONE_SIDED = 4.0
"""Stands for the gap when only one side has a metric that tells what kind of workload it is."""
_TELLING = ("load_percent",)


class Match(NamedTuple):
    distance: float
    fingerprint: Fingerprint
    configuration: Configuration


def gaps(first: Configuration, second: Configuration) -> dict[str, float]:
    """For each metric that both have: 1 for its usual scatter, and 1 more for each doubling of that difference."""
    ours, theirs, found = first.metrics, second.metrics, {}
    for name, kind in METRICS.items():
        if kind.slight and name in ours and name in theirs:
            one, other = ours[name], theirs[name]
            found[name] = math.log2(1 + _doublings(one.mean, other.mean, kind.slight) / math.log2(1 + kind.scatter))
            if one.deviation is not None and other.deviation is not None:
                floor = kind.slight + (one.mean + other.mean) / 8
                found[name] += SPREAD_WEIGHT * _doublings(one.deviation, other.deviation, floor)
        elif name in _TELLING and (name in ours) != (name in theirs):
            found[name] = ONE_SIDED
    return found


def distance(first: Configuration, second: Configuration) -> float:
    """The weighted mean of the gaps: 0 for equal use, and infinite if they have no metric in common."""
    found = gaps(first, second)
    weight = sum(METRICS[name].weight for name in found)
    return sum(gap * METRICS[name].weight for name, gap in found.items()) / weight if found else math.inf


def nearest(wanted: Configuration, known: Iterable[Fingerprint]) -> list[Match]:
    """Every known configuration, the nearest first."""
    matches = [Match(distance(wanted, each), source, each) for source in known for each in source.configurations]
    return sorted(matches, key=lambda match: match.distance)


def _doublings(one: float, other: float, floor: float) -> float:
    return abs(math.log2((abs(one) + floor) / (abs(other) + floor)))
