"""What a run found, in a few sentences."""

import math
from collections import Counter, defaultdict
from datetime import UTC, datetime

from weir.analysis import text
from weir.analysis.estimates import Estimate, case_key
from weir.analysis.run import Run
from weir.analysis.select import varying
from weir.analysis.tables import by_measure, headline
from weir.model.run import LOAD


def subtitle(run: Run) -> str:
    manifest = run.manifest
    parts = [f"{manifest.testbed} testbed", f"{datetime.fromtimestamp(manifest.started_at, UTC):%Y-%m-%d %H:%M} UTC"]
    parts.append(text.count(len(run.trial_rows), "trial"))
    if manifest.finished_at:
        parts.append(f"{manifest.finished_at - manifest.started_at:,.0f} s")
    return " · ".join(parts + ["quick run"] * manifest.quick)


def findings(run: Run) -> list[str]:
    found = []
    for estimates in by_measure(run).values():
        metric = next((name for name in headline(estimates) if name not in ("offered_mpps", "loss_percent")), None)
        metric = metric or ("loss_percent" if LOAD in estimates[0].factors else None)
        if measured := [each for each in estimates if each.metric == metric and not each.modelled]:
            found.append(_finding(run, measured))
    return [*(found or ["The run has no valid result."]), *cautions(run)]


def cautions(run: Run) -> list[str]:
    manifest = run.manifest
    found = []
    if manifest.status != "complete":
        state = {"running": "has not finished", "interrupted": "was interrupted", "failed": "failed"}[manifest.status]
        found.append(f"The run {state}{f': {manifest.error}' if manifest.error else ''}.")
    found += manifest.warnings
    if manifest.quick:
        found.append("This was a quick run: its trials are too short and too few to quote.")
    cases = Counter(status for status, _ in {(gap.status, case_key(gap.factors)) for gap in run.gaps})
    wording = {"failed": "failed", "missing": "not reached", "skipped": "skipped", "bounded": "only bounded"}
    parts = [f"{text.count(cases[status], 'case')} {words}" for status, words in wording.items() if cases[status]]
    if invalid := sum(gap.records for gap in run.gaps if gap.status == "invalid"):
        parts.append(f"{text.count(invalid, 'trial')} invalid")
    return [*found, ", ".join(parts) + "."] if parts else found


def _finding(run: Run, estimates: list[Estimate]) -> str:
    """Names the factor that matters most, with the others held at their first level."""
    metric = run.describe(estimates[0].metric)
    differing = varying(each.factors for each in estimates)

    def amount(each: Estimate) -> str:
        return f"{text.value(each)} {metric.unit}".strip()

    first = estimates[0]
    lines: defaultdict[str, list[Estimate]] = defaultdict(list)
    for each in estimates[1:]:
        changed = [name for name in differing if each.factors.get(name) != first.factors.get(name)]
        if len(changed) == 1 and changed[0] in each.factors and changed[0] in first.factors:
            lines[changed[0]].append(each)
    if not any(each.value != first.value for line in lines.values() for each in line):
        where = text.case({name: level for name, level in first.factors.items() if name in (*differing, LOAD)})
        return f"{metric.label} is {amount(first)}{f' with {where}' if where else ''}."
    ends = {name: sorted([first, *line], key=lambda each: each.value) for name, line in lines.items()}
    factor = max(ends, key=lambda name: (name != LOAD, ends[name][-1].value - ends[name][0].value))
    least, most = ends[factor][0], ends[factor][-1]
    best, other = (least, most) if metric.better == "lower" else (most, least)
    sentence = (
        f"{metric.label} is {amount(best)} with {factor}={text.level(best.factors[factor])}, "
        f"against {amount(other)} with {factor}={text.level(other.factors[factor])}"
    )
    if least.high >= most.low:
        sentence += ", and their intervals overlap"
    elif other.value > 0 and not (best.bound or other.bound) and not math.isnan(best.low):
        sentence += f": {best.value / other.value:.2f}×"
    held = {name: level for name, level in first.factors.items() if name != factor and name in (*differing, LOAD)}
    return f"{sentence} (at {text.case(held)})." if held else f"{sentence}."
