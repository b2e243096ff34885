"""The verdicts of a comparison, and the gate that follows from them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from statistics import median
from typing import Literal, NamedTuple

import pandas as pd

from weir.analysis import text
from weir.analysis.comparison.change import MIN_REPEATS, Change, Verdict, judge, measure_change, widen
from weir.analysis.comparison.differences import Difference
from weir.analysis.comparison.matching import Key, Pair, combine, key, match
from weir.analysis.comparison.sides import Side
from weir.analysis.estimates import Estimate
from weir.analysis.run import factor_columns
from weir.model.compare import ALPHA, THRESHOLD
from weir.model.errors import suggestion
from weir.model.metrics import ELEMENT_PREFIX, describe
from weir.model.run import Metric
from weir.model.run_folder import RunError
lazy from weir.analysis.comparison.output import to_markdown, to_text

Better = Literal["higher", "lower"]


class Judged(NamedTuple):
    pair: Pair
    change: Change
    verdict: Verdict
    note: str = ""
    element: str | None = None
    """The element that slowed most."""


class Comparison:
    """Two sides, judged. `weir.compare` returns its `frame`."""

    def __init__(
        self,
        base: Side,
        new: Side,
        metrics: Sequence[str] = (),
        by: Sequence[str] | None = None,
        threshold: float = THRESHOLD,
        alpha: float = ALPHA,
        better: Better | None = None,
        paired: bool = False,
        differences: Sequence[Difference] = (),
    ) -> None:
        if not (0 < threshold < 1 and 0 < alpha < 1):
            raise RunError("the threshold and alpha must lie between 0 and 1, as in 0.03 for 3%")
        if better not in (None, "higher", "lower"):
            raise RunError(f"`better` is 'higher' or 'lower', not {better!r}")
        self.base, self.new, self.differences = base, new, list(differences)
        self.threshold, self.alpha, self.better, self.paired = threshold, alpha, better, paired
        pairs = match(base, new, metrics)
        names = list(dict.fromkeys(name for pair in pairs for name in pair.factors))
        for name in by or ():
            if name not in names:
                raise RunError(f"there is no factor {name!r}{suggestion(name, names)}")
        self.by = names if by is None else list(by)
        pairs = pairs if by is None else combine(pairs, by)
        tests = sum(1 for pair in pairs if pair.base and pair.new)
        if not tests and not any(pair.failure for pair in pairs):
            raise RunError(f"{base.name} has no valid result to compare with")
        if not tests and any(pair.base for pair in pairs) and any(pair.new for pair in pairs):
            examples = [text.case(pair.factors) or pair.metric for pair in (pairs[0], pairs[-1])]
            raise RunError(f"the sides have no case in common: one has {examples[0]}, and the other {examples[1]}")
        self.rows = [self._judge(pair, alpha / max(tests, 1)) for pair in pairs]

    def describe(self, metric: str) -> Metric:
        manifests = (side.manifest for side in (self.base, self.new) if side.manifest)
        known = describe(metric, {name: each for manifest in manifests for name, each in manifest.metrics.items()})
        return known.model_copy(update={"better": self.better}) if self.better else known

    def _judge(self, pair: Pair, alpha: float) -> Judged:
        if not (pair.base and pair.new):
            base, new = (median(side.repeats.values()) if side else math.nan for side in (pair.base, pair.new))
            verdict: Verdict = "regression" if pair.failure else "inconclusive"
            return Judged(pair, Change(base, new, math.nan), verdict, pair.failure or "no result on the base side")
        if (better := self.describe(pair.metric).better) is None:
            raise RunError(f"is a higher or a lower {pair.metric!r} better? Say so with --better, or better=")
        change = measure_change(pair.base.repeats, pair.new.repeats, better == "higher", alpha, self.paired)
        change = widen(change, pair.base.bound, pair.new.bound)
        verdict = "regression" if pair.failure else judge(change, better == "higher", self.threshold)
        notes = [pair.failure]
        if math.isnan(change.low):
            notes.append(f"too few repeats to decide: each side needs {MIN_REPEATS}")
        if bounded := [name for name, side in (("base", pair.base), ("new", pair.new)) if side.bound]:
            notes.append(f"only a bound on the {' and the '.join(bounded)} side")
        if change.stalls:
            notes.append(f"{text.count(change.stalls, 'stalled repeat')} set aside")
        element, cycles = self._slowed(pair) if verdict == "regression" else (None, 0)
        if element:
            notes.append(f"{element} takes {text.number(cycles)} more cycles a packet")
        return Judged(pair, change, verdict, "; ".join(filter(None, notes)), element)

    @cached_property
    def _elements(self) -> list[dict[tuple[Key, str], dict[str, Estimate]]]:
        sides: list[dict[tuple[Key, str], dict[str, Estimate]]] = [defaultdict(dict), defaultdict(dict)]
        for found, side in zip(sides, (self.base, self.new), strict=True):
            for each in side.estimates:
                if each.metric.startswith(ELEMENT_PREFIX):
                    found[key(each.factors), each.measure][each.metric.removeprefix(ELEMENT_PREFIX)] = each
        return sides

    def _slowed(self, pair: Pair) -> tuple[str | None, float]:
        """The element whose cost rose most, among those whose rise is certain, and by how many cycles."""
        old, current = (side[key(pair.factors), pair.measure] for side in self._elements)
        rises = {}
        for name, cost in current.items() if old else ():
            before = old[name].repeats if name in old else dict.fromkeys(cost.repeats, 0.0)
            change = measure_change(before, cost.repeats, False, 0.05 / len(current), self.paired)
            if change.low > 0:
                rises[name] = change.new - change.base
        return max(rises.items(), key=lambda item: item[1], default=(None, 0))

    def count(self, verdict: Verdict) -> int:
        return sum(row.verdict == verdict for row in self.rows)

    @property
    def passed(self) -> bool:
        """No regression, and something was decided."""
        return not self.count("regression") and self.count("inconclusive") < len(self.rows)

    @property
    def frame(self) -> pd.DataFrame:
        rows = [
            {
                "measure": row.pair.measure,
                "metric": row.pair.metric,
                **row.change._asdict(),
                "verdict": row.verdict,
                "note": row.note,
                "element": row.element,
                "base_repeats": len(row.pair.base.repeats) if row.pair.base else 0,
                "new_repeats": len(row.pair.new.repeats) if row.pair.new else 0,
            }
            for row in self.rows
        ]
        frame = pd.DataFrame(rows)
        if clash := (set(self.by) - {"measure"}).intersection(frame.columns):
            raise RunError(f"rename the column {clash.pop()!r}: a comparison has its own of that name")
        frame = frame if frame["measure"].any() else frame.drop(columns="measure")
        frame = pd.concat([factor_columns(self.by, [row.pair.factors for row in self.rows]), frame], axis=1)
        frame.attrs = {"passed": self.passed, "differences": [each._asdict() for each in self.differences]}
        return frame

    def __str__(self) -> str:
        return to_text(self)

    def _repr_markdown_(self) -> str:
        return to_markdown(self)
