"""Evaluates the `expect` checks of a run."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

from weir.analysis import text
from weir.analysis.estimates import Estimate, Factors
from weir.analysis.run import Run
from weir.analysis.select import matches, select
from weir.model.expect import Expect
from weir.model.run import Level
from weir.model.run_folder import RunError

Verdict = Literal["pass", "fail", "inconclusive", "skipped"]

QUICK_MARGIN = 0.25
"""A quick run has short trials and few repeats, so it fails only a check that it misses by this share."""


class Check(NamedTuple):
    expectation: str
    case: str
    value: str
    verdict: Verdict
    note: str = ""


def evaluate(run: Run) -> list[Check]:
    expectations = map(Expect.model_validate, run.manifest.scenario.get("expect") or [])
    return [check for expect in expectations for check in _checks(run, expect)]


def _checks(run: Run, expect: Expect) -> Iterator[Check]:
    wording = _wording(expect)
    absent: Verdict = "inconclusive" if run.manifest.quick else "fail"
    try:
        found, problem = select(run, expect.metric, expect.where, expect.measure, expect.relative_to), None
    except RunError as error:
        found, problem = [], str(error)
    reference = {name: [level] for name, level in expect.relative_to.items()}
    for each in found:
        if not (reference and matches(each.factors, reference)):
            verdict, note = _judge(each, expect, run.manifest.quick)
            yield Check(wording, text.case(each.factors), text.with_interval(each), verdict, note)
    measures: set[str | None] = {each.measure for each in found} or {expect.measure}
    present = [each for each in run.estimates if each.metric == expect.metric and measures & {None, each.measure}]
    holes: dict[str, Check] = {}
    for gap in run.gaps:
        wanted = _within(gap.factors, expect.where) or (reference and _within(gap.factors, expect.where | reference))
        other_measure = gap.status == "invalid" and None not in measures and gap.measure not in measures
        if gap.status == "bounded" or other_measure or not wanted:
            continue
        if not any(gap.factors.items() <= each.factors.items() for each in present):
            verdict = "skipped" if gap.status == "skipped" else "fail" if gap.status == "failed" else absent
            case = text.case(gap.factors)
            holes.setdefault(case, Check(wording, case, "–", verdict, f"{gap.status}: {gap.reason}"))
    yield from holes.values()
    if problem and not holes:
        yield Check(wording, "", "–", absent, problem)


def _within(factors: Factors, where: dict[str, list[Level]]) -> bool:
    """A case that failed as a whole lacks the factors that measures add."""
    return matches(factors, {name: levels for name, levels in where.items() if name in factors})


def _wording(expect: Expect) -> str:
    times = "×" * bool(expect.relative_to)
    limits = [
        f"{sign} {limit:g}{times}"
        for sign, limit in (("≥", expect.at_least), ("≤", expect.at_most))
        if limit is not None
    ]
    return f"{expect.metric} {' and '.join(limits)} {text.case(expect.relative_to)}".strip()


def _judge(estimate: Estimate, expect: Expect, quick: bool) -> tuple[Verdict, str]:
    least = -math.inf if expect.at_least is None else expect.at_least
    most = math.inf if expect.at_most is None else expect.at_most
    # Where the true value can lie, if the estimate is only a bound.
    floor = -math.inf if estimate.bound in ("upper", "unknown") else estimate.value
    ceiling = math.inf if estimate.bound in ("lower", "unknown") else estimate.value
    if least <= floor and ceiling <= most:
        close = estimate.low < least or estimate.high > most
        return "pass", "the interval includes the limit" if close else ""
    if ceiling >= least and floor <= most:
        return "inconclusive", "the value is only a bound"
    values = estimate.repeats.values()
    clear = max(values) < least - QUICK_MARGIN * abs(least) or min(values) > most + QUICK_MARGIN * abs(most)
    return ("inconclusive", "too close for a quick run") if quick and not clear else ("fail", "")
