"""The tables of a run: its estimates, its checks and its gaps."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from weir.analysis import text
from weir.analysis.estimates import MIN_REPEATS, Estimate
from weir.analysis.expect import Check
from weir.analysis.run import Run
from weir.analysis.select import expand, select, varying
from weir.analysis.table import Table
from weir.model.figure import Figure
from weir.model.metrics import ELEMENT_PREFIX, METRICS
from weir.model.run import LOAD
from weir.model.run_folder import RunError

_LATENCY = ["latency_p50_us", "latency_p99_us", "latency_p999_us"]
_PACED = ["offered_mpps", "loss_percent", *_LATENCY]
_UNPACED = ["pdr_mpps", "ndr_mpps", "mpps", "gbps", "cycles_per_packet", *_LATENCY]


def by_measure(run: Run) -> dict[str, list[Estimate]]:
    measures = defaultdict(list)
    for each in run.estimates:
        measures[each.measure].append(each)
    return dict(sorted(measures.items(), key=lambda item: LOAD in item[1][0].factors))


def headline(estimates: Sequence[Estimate]) -> list[str]:
    """The metrics of one measure that a reader wants first."""
    present = dict.fromkeys(each.metric for each in estimates)
    known = [name for name in (_PACED if LOAD in estimates[0].factors else _UNPACED) if name in present]
    if any(each.metric == "probes_lost" and max(each.repeats.values()) for each in estimates):
        known.append("probes_lost")
    own = [name for name in present if name not in METRICS and not name.startswith(ELEMENT_PREFIX)]
    return [*known, *own] or list(present)


def summary_tables(run: Run) -> list[Table]:
    return [
        _table(run, estimates, headline(estimates), f"{measure} ({run.manifest.testbed} testbed)", run.title)
        for measure, estimates in by_measure(run).items()
    ]


def declared_estimates(run: Run, figure: Figure) -> list[Estimate]:
    if not run.estimates:
        raise RunError("the run has no valid result")
    measures = by_measure(run)
    metrics = expand(run, figure.metric) or headline(
        measures.get(figure.measure or "") or next(iter(measures.values()))
    )
    return [each for name in metrics for each in select(run, name, figure.where, figure.measure, figure.relative_to)]


def declared_table(run: Run, figure: Figure) -> Table:
    def title(metric: str) -> str:
        return (
            f"{run.describe(metric).label} (× {text.case(figure.relative_to)})"
            if figure.relative_to
            else run.title(metric)
        )

    estimates = declared_estimates(run, figure)
    metrics = list(dict.fromkeys(each.metric for each in estimates))
    return _table(run, estimates, metrics, f"{figure.title or figure.name} ({run.manifest.testbed} testbed)", title)


def _table(run: Run, estimates: list[Estimate], metrics: list[str], title: str, name: Callable[[str], str]) -> Table:
    shown = [each for each in estimates if each.metric in metrics]
    differing = varying(each.factors for each in shown)
    factors = [factor for factor in run.factors if factor in differing or (factor == LOAD and LOAD in shown[0].factors)]
    ambiguous = len({(each.metric, each.measure) for each in shown}) > len(metrics)
    cases: defaultdict[tuple[Any, ...], dict[str, Estimate]] = defaultdict(dict)
    for each in shown:
        levels = [each.factors.get(factor, "–") for factor in factors] + [each.measure] * ambiguous
        cases[each.modelled, *levels][each.metric] = each
    rows = [
        [
            *map(text.level, key[1:]),
            *(text.with_interval(found[metric]) if metric in found else "–" for metric in metrics),
            str(max(len(each.repeats) for each in found.values())),
        ]
        for key, found in cases.items()
    ]
    header = [*factors, *["measure"] * ambiguous, *map(name, metrics), "Repeats"]
    # One search may give several metrics, and the first stands for them all.
    first = {each.goal: each.metric for each in reversed(shown) if each.goal}
    goals = [f"{run.describe(metric).label}: {goal}." for goal, metric in reversed(first.items())]
    numeric = range(len(factors) + ambiguous, len(header))
    return Table(header, rows, title, " ".join([*goals, legend(shown)]), numeric)


def legend(estimates: Sequence[Estimate], modelled_mark: str = "*") -> str:
    """Explains the intervals and marks that go with these estimates."""
    measured = [each for each in estimates if not each.modelled]
    bounds = {each.bound for each in estimates}
    sentences = {
        "Medians of repeats.": any(each.histogram is None for each in measured),
        "Latency is read from merged histograms.": any(each.histogram is not None for each in measured),
        "Intervals are 95%.": any(len(each.repeats) >= MIN_REPEATS for each in measured),
        f"An interval needs {MIN_REPEATS} repeats, each with enough probes."
        if any(each.histogram is not None for each in measured)
        else f"An interval needs {MIN_REPEATS} repeats.": any(len(each.repeats) < MIN_REPEATS for each in measured),
        "≥ marks a lower bound.": "lower" in bounds,
        "≤ marks an upper bound.": "upper" in bounds,
        "? marks a value that is bounded both ways, and so unknown.": "unknown" in bounds,
        f"{modelled_mark}: modelled, not measured.": len(measured) < len(estimates),
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def checks_table(checks: Sequence[Check]) -> Table:
    order = ["fail", "inconclusive", "skipped", "pass"]
    rows = [list(check) for check in sorted(checks, key=lambda check: order.index(check.verdict))]
    return Table(["Expected", "Case", "Value", "Verdict", "Note"], rows, "Checks", numeric=range(2, 3))


def gaps_table(run: Run) -> Table:
    order = ["failed", "missing", "skipped", "invalid", "bounded"]
    rows = [
        [gap.status, text.case(gap.factors), gap.measure, str(gap.records), gap.reason]
        for gap in sorted(run.gaps, key=lambda gap: order.index(gap.status))
    ]
    invalid = any(gap.status == "invalid" for gap in run.gaps)
    note = "Invalid trials are kept in the run folder, and left out of every estimate." * invalid
    return Table(["Status", "Case", "Measure", "Records", "Reason"], rows, note=note, numeric=range(3, 4))
