"""How much one metric changed between two sets of repeats, and what follows from that.

Rank tests lose too much power to a single stall, and need more repeats than CI has once they are corrected for many
cases. So stalls are set aside first, and a t interval is taken on the logarithms of the rest.
"""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Verdict = Literal["regression", "improvement", "unchanged", "inconclusive"]
Values = NDArray[np.float64]

MIN_REPEATS = 4
"""Some devices start either fast or slow. Three a side would differ by chance alone in one comparison of 32."""

_STALL_DEVIATIONS = 5
_SMALLEST_STALL = 0.05
_REPEATS_PER_STALL = 5


class Change(NamedTuple):
    base: float
    new: float
    change: float
    """As a share of the base."""
    low: float = math.nan
    high: float = math.nan
    stalls: int = 0


def measure_change(
    base: Mapping[int, float], new: Mapping[int, float], higher_is_better: bool, alpha: float, paired: bool = False
) -> Change:
    """Takes each side's values by repeat. `paired` says that repeats of one number ran in the same block."""
    blocks = [block for block in base if block in new]
    paired = paired and len(blocks) >= MIN_REPEATS
    sides = [np.array([side[block] for block in (blocks if paired else side)], dtype=float) for side in (base, new)]
    logarithmic = min(side.min() for side in sides) > 0
    old, current = map(np.log, sides) if logarithmic else sides
    keep_old, keep_current = _steady(old, current, higher_is_better, logarithmic)
    stalls = int((~keep_old).sum() + (~keep_current).sum())
    if paired:
        keep_old = keep_current = keep_old & keep_current
    old, current = old[keep_old], current[keep_current]
    start, end = float(old.mean()), float(current.mean())
    margin = _margin(old, current, alpha, paired) if min(map(len, sides)) >= MIN_REPEATS else math.nan
    steps = np.array([0, -margin, margin]) + (end - start)
    with np.errstate(all="ignore"):
        shares = np.expm1(steps) if logarithmic else np.where(steps == 0, 0, steps / abs(start))
    centres = (math.exp(start), math.exp(end)) if logarithmic else (start, end)
    return Change(*centres, float(shares[0]), float(shares[1]), float(shares[2]), stalls)


def _steady(old: Values, current: Values, higher_is_better: bool, logarithmic: bool) -> list[NDArray[np.bool_]]:
    """Marks the repeats that did not stall.

    A stall is rare on both sides, and only ever makes a result worse. Anything else that stands out is how the device
    behaves, and stays in to widen the interval.
    """
    shortfalls = [(np.median(side) - side) * (1 if higher_is_better else -1) for side in (old, current)]
    deviation = 1.4826 * np.median(np.abs(np.concatenate(shortfalls)))
    limit = max(_STALL_DEVIATIONS * deviation, _SMALLEST_STALL * (1 if logarithmic else abs(old.mean())))
    erratic = any((np.abs(shortfall) > limit).sum() > len(shortfall) // _REPEATS_PER_STALL for shortfall in shortfalls)
    return [(shortfall <= limit) | erratic for shortfall in shortfalls]


def _margin(old: Values, current: Values, alpha: float, paired: bool) -> float:
    """Half the width of a paired or Welch interval."""
    parts = [current - old] if paired else [old, current]
    variances = [float(part.var(ddof=1)) / len(part) for part in parts]
    if (variance := sum(variances)) == 0:
        return 0.0
    freedom = 1 / sum((each / variance) ** 2 / (len(part) - 1) for each, part in zip(variances, parts, strict=True))
    return float(stdtrit(freedom, 1 - alpha / 2)) * math.sqrt(variance)


def widen(change: Change, base_bound: str | None, new_bound: str | None) -> Change:
    """Opens the interval on each side where a bound hides the true value."""
    if math.isnan(change.low):
        return change
    may_be_lower = base_bound in ("lower", "unknown") or new_bound in ("upper", "unknown")
    may_be_higher = new_bound in ("lower", "unknown") or base_bound in ("upper", "unknown")
    return change._replace(
        low=-math.inf if may_be_lower else change.low, high=math.inf if may_be_higher else change.high
    )


def judge(change: Change, higher_is_better: bool, threshold: float) -> Verdict:
    """A change must be both certain and large enough. `unchanged` needs an interval without one that matters."""
    if (change.low > 0 or change.high < 0) and abs(change.change) >= threshold:
        return "improvement" if (change.change > 0) == higher_is_better else "regression"
    return "unchanged" if -threshold < change.low and change.high < threshold else "inconclusive"
