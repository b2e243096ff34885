"""Tells what a function does from what the machine did to it.

A machine slows down or stalls now and then, and hits whichever function is being profiled. Held against that function,
one such trial would decide where it may run. So trials are pooled, and every chain is charged for the machine.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

STRETCH_S = 1.0
"""As long as a trial of the verification."""
SLOW_STARTS = 0.1
"""The share of starts that may be slower than was planned for."""
MODEL_ERROR = 0.05
"""About how far a chain's capacity is from what its functions' profiles give. bench/allocate.py measures it."""


class Outcome(NamedTuple):
    """Of one trial at a set load."""

    started_at: float
    duration_s: float
    loss: float
    p99_s: float


class Disturbance(NamedTuple):
    """What the machine adds in a typical second."""

    loss: float = 0
    backlog: float = 0
    """The packets that are then ahead of one at the 99th percentile. Slower chains take longer over them."""


def recurring(values: Iterable[float]) -> float:
    """What more than two starts in three reach."""
    ordered = sorted(values)
    return ordered[(len(ordered) - 1) // 3]


def disturbance(cases: Iterable[tuple[float, Sequence[Outcome]]]) -> Disturbance:
    """Takes each case's cost of a packet, and its trials. All are at one load."""
    excess = []
    for cost, trials in cases:
        loss, p99 = recurring(each.loss for each in trials), recurring(each.p99_s for each in trials)
        excess += [(t.started_at, t.duration_s, max(t.loss - loss, 0), max(t.p99_s - p99, 0) / cost) for t in trials]
    _, seconds, losses, backlogs = np.array(sorted(excess)).T
    count = max(round(seconds.sum() / STRETCH_S), 1)
    numbers = ((seconds.cumsum() - seconds / 2) / seconds.sum() * count).astype(int)
    stretches = [numbers == number for number in np.unique(numbers)]
    loss = median(float(np.average(losses[each], weights=seconds[each])) for each in stretches)
    return Disturbance(loss, median(float(backlogs[each].max()) for each in stretches))


def usable(capacities: Iterable[Sequence[float]]) -> float:
    """The share of a predicted capacity that is left in a slow start of a chain that was overrated.

    Takes the starts of each case. The two errors are independent, so their squares add.
    """
    shares = [start / median(starts) for starts in capacities for start in starts]
    return 1 - math.hypot(max(1 - float(np.quantile(shares, SLOW_STARTS)), 0), MODEL_ERROR)
