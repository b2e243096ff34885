"""Figures for a scenario that declares none."""

import re
from collections.abc import Iterator
from typing import Any

from weir.analysis.estimates import Estimate
from weir.analysis.figures.lines import size_factor
from weir.analysis.run import Run
from weir.analysis.select import varying
from weir.analysis.tables import by_measure, headline
from weir.model.figure import Figure
from weir.model.metrics import ELEMENT_PREFIX
from weir.model.run import LOAD

_MOST_SERIES = 8


def default_figures(run: Run) -> list[Figure]:
    figures = []
    for measure, estimates in by_measure(run).items():
        stem = re.sub(r"[^A-Za-z0-9]+", "-", measure).strip("-")[:60] or "measure"
        for name, settings in _suggest(run, estimates):
            figures.append(Figure(name=f"{stem}-{name}", measure=measure, **settings))
    return figures


def _suggest(run: Run, estimates: list[Estimate]) -> Iterator[tuple[str, dict[str, Any]]]:
    differing = varying(each.factors for each in estimates)
    present = {each.metric for each in estimates}

    def where(*placed: str | None) -> dict[str, list[Any]]:
        """Holds factors at their first level, once there are as many series as can be told apart."""
        series, held = 1, {}
        for name in differing:
            if name in placed:
                continue
            if series * len(run.factors[name]) <= _MOST_SERIES:
                series *= len(run.factors[name])
            elif name in estimates[0].factors:
                held[name] = [estimates[0].factors[name]]
        return held

    if LOAD in differing:
        yield "load", {"kind": "load", "where": where(LOAD)}
    elif "latency_max_us" not in present:
        metric = headline(estimates)[0] if LOAD not in estimates[0].factors else "loss_percent"
        longest = max(differing, key=lambda name: len(run.factors[name]), default=None)
        sweep = longest and len(run.factors[longest]) > 3 and not isinstance(run.factors[longest][0], str)
        size = size_factor(run)
        kind, x = ("throughput", size) if size in differing else ("line" if sweep else "bars", longest)
        name = "throughput" if metric.endswith("mpps") else "result"
        yield name, {"kind": kind, "metric": [metric], "x": x, "where": where(x)}
    if "latency_max_us" in present:
        yield "cdf", {"kind": "cdf", "where": where()}
        yield "tail", {"kind": "tail", "where": where()}
    if LOAD not in estimates[0].factors and any(name.startswith(ELEMENT_PREFIX) for name in present):
        yield "elements", {"kind": "bars", "stacked": True, "metric": [f"{ELEMENT_PREFIX}*"], "where": where()}
    if any(trial.get("timeline") and trial["measure"] == estimates[0].measure for trial in run.trial_rows):
        yield "timeline", {"kind": "timeline", "where": where()}
