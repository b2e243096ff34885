"""Tells what a function does from what the machine did to it.

A machine slows down or stalls now and then, and hits whichever function is being profiled. Held against that function,
one such trial would decide where it may run. So trials are pooled, and every chain is charged for the machine.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

STRETCH_S = 1.0
"""As long as a trial of the verification."""
SLOW_STARTS = 0.1
"""The share of starts that may be slower than was planned for."""
MODEL_ERROR = 0.05
"""About how far a chain's capacity is from what its functions' profiles give. bench/allocate.py measures it."""
SLOW = 0.85
"""Of its case's best start. On a steady machine few starts are below it, and those not in a row."""
SHORTEST_SPELL = 4
"""In starts."""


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


def slow_spell(starts: Sequence[tuple[Hashable, float]]) -> range:
    """The positions of the starts that are not to count. Takes each one's case and capacity, in the order of time.

    Cases run in random order, so slow starts in a row are the machine's doing. Most starts, and one of every case,
    must lie outside the spell. And it must be the only one: a machine that slows again will do so in service too.
    """
    best: dict[Hashable, float] = {}
    for case, capacity in starts:
        best[case] = max(capacity, best.get(case, 0))
    slow = [capacity < SLOW * best[case] for case, capacity in starts]
    spell = _worst_stretch(slow)
    again = _worst_stretch(slow[: spell.start]) or _worst_stretch(slow[spell.stop :])
    outside = {case for position, (case, _) in enumerate(starts) if position not in spell}
    return spell if not again and 2 * len(spell) < len(starts) and len(outside) == len(best) else range(0)


def _worst_stretch(slow: Sequence[bool]) -> range:
    """Where slow starts outnumber the others by most, if that is enough for a spell."""
    worst, most, first, surplus = range(0), SHORTEST_SPELL - 1, 0, 0
    for position, is_slow in enumerate(slow):
        surplus += 1 if is_slow else -1
        if surplus > most:
            worst, most = range(first, position + 1), surplus
        elif surplus <= 0:
            first, surplus = position + 1, 0
    return worst


def usable(capacities: Iterable[Sequence[float]]) -> float:
    """The share of a predicted capacity that is left in a slow start of a chain that was overrated.

    Takes the starts of each case. The two errors are independent, so their squares add.
    """
    shares = [start / median(starts) for starts in capacities for start in starts]
    return 1 - math.hypot(max(1 - float(np.quantile(shares, SLOW_STARTS)), 0), MODEL_ERROR)
