"""When an A/B run may stop.

Testing after every block at the full level would raise a false alarm sooner or later. So half of the error rate is
dealt out over the looks that may stop a case, in shares that sum to one however many there are. The other half is
left for the final verdict, which therefore never overturns a decision that stopped a case.
"""

import math
import time
from collections.abc import Callable

from weir.analysis import text
from weir.analysis.comparison import split
from weir.analysis.comparison.change import MIN_REPEATS
from weir.analysis.comparison.matching import Key, key
from weir.analysis.comparison.result import Comparison, Judged
from weir.analysis.comparison.sides import Side
from weir.analysis.estimates import Factors
from weir.analysis.run import Run
from weir.model.compare import ALPHA, Compare
from weir.model.run_folder import RunError, RunFolder

_GROWTH = 1.25
"""Looks grow rarer, since each costs a share of the error rate."""


class StoppingRule:
    def __init__(self, spec: Compare, clock: Callable[[], float] = time.time) -> None:
        self.spec = spec
        self.clock = clock
        self.looks = 0
        self.next_look = MIN_REPEATS
        self.settled: set[Key] = set()

    def next_block(self, folder: RunFolder) -> list[Factors]:
        """The cases to run once more, of both sides. None when all are decided, or the budget is spent."""
        run = Run(folder.path)
        records = [*run.trial_rows, *run.outcome_rows]
        blocks = 1 + max((row.get("repeat", 0) for row in records), default=-1)
        base, new = split(Side.of_run(run), self.spec.factor, (self.spec.base, self.spec.new))
        cases = [case for case in run.manifest.cases if self._side(case) in (base.name, new.name)]
        if blocks >= self.next_look:
            self.looks += 1
            self.next_look = math.ceil(blocks * _GROWTH)
            self._look(base, new, cases)
        undecided = [case for case in cases if self._key(case) not in self.settled]
        elapsed = self.clock() - run.manifest.started_at
        starts = {
            (key({n: row.get("factors", {}).get(n, "") for n in run.manifest.factors}), row.get("repeat", 0))
            for row in records
        }
        needed = elapsed / max(len(starts), 1) * len(undecided)
        return undecided if elapsed + needed <= (self.spec.budget or 0) else []

    def _side(self, case: Factors) -> str:
        return text.case({self.spec.factor: case.get(self.spec.factor)})

    def _key(self, case: Factors) -> Key:
        return key({name: level for name, level in case.items() if name != self.spec.factor})

    def _look(self, base: Side, new: Side, cases: list[Factors]) -> None:
        alpha = ALPHA / 2 * 2 / ((self.looks + 1) * (self.looks + 2))
        try:
            rows = Comparison(base, new, self.spec.metric, None, self.spec.threshold, alpha, paired=True).rows
        except RunError:
            rows = []  # more repeats would not help, and the report will give the reason
        found = [(key(row.pair.factors), row) for row in rows]
        for case in set(map(self._key, cases)) - self.settled:
            own = [row for levels, row in found if case <= levels]
            if any(row.verdict == "regression" for row in own) or not any(map(_is_open, own)):
                self.settled.add(case)


def _is_open(row: Judged) -> bool:
    """Undecided, and not because a bound hides the answer or a side has nothing."""
    if row.verdict != "inconclusive" or not (row.pair.base and row.pair.new):
        return False
    return not (row.pair.base.bound and row.pair.new.bound)
