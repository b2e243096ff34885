"""A run folder, read for analysis."""

import gc
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from weir.analysis.estimates import Estimate, Factors, Row, case_key, estimate, rates
from weir.analysis.gaps import Gap, find_gaps
from weir.model import metrics
from weir.model.figure import Figure
from weir.model.run import Level, Metric, Outcome, Record, Trial, handled
from weir.model.run_folder import OUTCOMES, TRIALS, RunError, RunFolder
lazy from weir.analysis.expect import Check, evaluate
lazy from weir.analysis.figures import declared, draw
lazy from weir.analysis.figures.style import Plot
lazy from weir.analysis.findings import findings, subtitle
lazy from weir.analysis.pages import render
lazy from weir.analysis.table import Table
lazy from weir.analysis.tables import declared_table, summary_tables

_TRIAL_COLUMNS = {
    "measure": str,
    "repeat": int,
    "purpose": str,
    "started_at": float,
    "intended_pps": float,
    "offered": int,
    "received": int,
    "duration_s": float,
    "valid": bool,
    "bound": object,
    "reason": object,
    "frame_bytes": float,
    "busy_cycles": float,
}


def load(path: str | os.PathLike[str]) -> Run:
    """Reads a run folder, finished or not."""
    return Run(path)


@contextmanager
def _without_collection() -> Iterator[None]:
    """Records form no cycles, and looking for some doubles the time that a large run takes to read."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class Run:
    """The tables of a run. Each is computed when first used."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.folder = RunFolder(os.path.expanduser(path))  # noqa: PTH111
        self.path = self.folder.path
        self.manifest = self.folder.manifest
        with _without_collection():
            self.trial_rows = self._read(TRIALS, Trial)
            self.outcome_rows = self._read(OUTCOMES, Outcome)
        self.describe = cache(self._describe)

    def _read(self, name: str, model: type[Record]) -> list[Row]:
        rows = self.folder.rows(name)
        # Validating every record would take as long as reading it, so one of each shape stands for the rest.
        shapes = {(*row, *map(type, row.values())): number for number, row in enumerate(rows, 1)}
        for number in sorted(shapes.values()):
            try:
                model.model_validate(rows[number - 1], strict=True)
            except ValidationError as error:
                first = error.errors()[0]
                raise RunError(f"{self.path / name}: record {number}: {first['loc'][0]}: {first['msg']}") from None
        return rows

    def _describe(self, metric: str) -> Metric:
        return metrics.describe(metric, self.manifest.metrics)

    def title(self, metric: str) -> str:
        """A metric's label and unit."""
        return metrics.title(metric, self.manifest.metrics)

    @cached_property
    def factors(self) -> dict[str, list[Level]]:
        """Each factor's levels: the scenario's, then those that measures added."""
        added: defaultdict[str, dict[Level, None]] = defaultdict(dict)
        records = (*self.trial_rows, *self.outcome_rows)
        for case in dict.fromkeys(tuple(row.get("factors", {}).items()) for row in records):
            for name, level in case:
                added[name][level] = None
        declared = self.manifest.factors
        return {
            name: list(dict.fromkeys([*declared.get(name, []), *sorted(added[name], key=_natural)]))
            for name in dict.fromkeys([*declared, *added])
        }

    @cached_property
    def estimates(self) -> list[Estimate]:
        """Every metric of every case, in the order of the factors' levels."""
        ranks = {name: {level: rank for rank, level in enumerate(levels)} for name, levels in self.factors.items()}

        @cache
        def position(case: frozenset[tuple[str, Level]]) -> list[int]:
            levels = dict(case)
            return [rank[levels[name]] if name in levels else -1 for name, rank in ranks.items()]

        with _without_collection():
            found = estimate(self.trial_rows, self.outcome_rows, self.describe)
            return sorted(found, key=lambda each: position(case_key(each.factors)))

    @cached_property
    def gaps(self) -> list[Gap]:
        """What is missing, failed, skipped, invalid or bounded, and why."""
        return find_gaps(self.manifest.cases, self.trial_rows, self.outcome_rows)

    @cached_property
    @_without_collection()
    def trials(self) -> pd.DataFrame:
        """A row for each trial, valid or not, with the rates that follow from its counts."""
        rows = self.trial_rows
        defaults = {name: Trial.model_fields[name].default for name in ("repeat", "purpose", "valid")}
        columns: dict[str, Any] = {}
        for name, kind in _TRIAL_COLUMNS.items():
            default = defaults.get(name)
            columns[name] = pd.Series([row.get(name, default) for row in rows], dtype=kind)
        counts = [columns[name] for name in ("offered", "received", "duration_s", "frame_bytes", "busy_cycles")]
        counts.append(pd.Series([handled(row["offered"], row.get("counters", {})) for row in rows], dtype=float))
        # A trial without traffic has no rates, rather than rates of zero.
        derived = pd.DataFrame(rates(*counts)).replace([np.inf, -np.inf], np.nan).where(columns["offered"] > 0, axis=0)
        frame = pd.concat([pd.DataFrame(columns), derived], axis=1)
        for metric, readings in pd.DataFrame([row.get("metrics", {}) for row in rows]).items():
            frame[metric] = readings.fillna(frame[metric]) if metric in frame else readings
        return self.with_factors([row.get("factors", {}) for row in rows], frame)

    @cached_property
    def counters(self) -> pd.DataFrame:
        """The device's counters, such as drops by reason, with the index of `trials`."""
        return pd.DataFrame([row.get("counters", {}) for row in self.trial_rows], dtype="Int64")

    @cached_property
    def repeats(self) -> pd.DataFrame:
        """A row for each measured repeat of each case, and a column for each metric."""
        rows: dict[tuple[Any, ...], Row] = {}
        for each in self.estimates:
            for repeat, value in () if each.modelled else each.repeats.items():
                blank = {"measure": each.measure, "repeat": repeat, "bound": None}
                row = rows.setdefault((tuple(each.factors.items()), each.measure, repeat), blank)
                row[each.metric], row["bound"] = value, row["bound"] or each.bound
        return self.with_factors([dict(key[0]) for key in rows], pd.DataFrame(rows.values()))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each case and measure. Each metric has its estimate, and a 95% interval in _low and _high."""
        rows: dict[tuple[Any, ...], Row] = {}
        for each in self.estimates:
            blank = {"measure": each.measure, "repeats": 0, "bound": None, "modelled": each.modelled}
            row = rows.setdefault((tuple(each.factors.items()), each.measure, each.modelled), blank)
            row["repeats"], row["bound"] = max(row["repeats"], len(each.repeats)), row["bound"] or each.bound
            row[each.metric], row[f"{each.metric}_low"], row[f"{each.metric}_high"] = each.value, each.low, each.high
        return self.with_factors([dict(key[0]) for key in rows], pd.DataFrame(rows.values()))

    @cached_property
    def telemetry(self) -> pd.DataFrame:
        """The readings of all hosts. Empty if the run collected none."""
        files = sorted(self.folder.telemetry.rglob("*.parquet"))
        return pd.concat(map(pd.read_parquet, files), ignore_index=True) if files else pd.DataFrame()

    @property
    def checks(self) -> pd.DataFrame:
        """The scenario's `expect` checks, with a verdict for each case."""
        return pd.DataFrame(evaluate(self), columns=list(Check._fields))

    def plot(self, kind: str = "bars", **settings: Any) -> Plot:
        """Draws a figure. The settings are those of a scenario's `figures`."""
        return draw(self, Figure.model_validate({"name": kind, "kind": kind, **settings}))

    def plots(self) -> list[Plot]:
        """The figures of the report."""
        return [draw(self, figure) for figure in declared(self) if figure.kind != "table"]

    def table(self, **settings: Any) -> Table:
        """Estimates with their intervals, as text, Markdown or LaTeX."""
        return declared_table(self, Figure.model_validate({"name": "table", "kind": "table", **settings}))

    def with_factors(self, cases: Sequence[Factors], frame: pd.DataFrame) -> pd.DataFrame:
        """Puts a column for each factor before the others."""
        columns = factor_columns(self.factors, cases)
        return pd.concat([columns, frame.drop(columns=list(columns), errors="ignore")], axis=1)

    def __repr__(self) -> str:
        return f"<Run {self.manifest.name!r} on {self.manifest.testbed}: {len(self.trial_rows)} trials>"

    def _repr_html_(self) -> str:
        tables = [table.head(30, "All are in .summary.") for table in summary_tables(self)]
        return render(
            "run.html", title=self.manifest.name, subtitle=subtitle(self), findings=findings(self), tables=tables
        )


def factor_columns(names: Iterable[str], cases: Sequence[Factors]) -> pd.DataFrame:
    columns = {name: [case.get(name) for case in cases] for name in names}
    # Levels keep their type where some cases lack the factor: 64 must not become 64.0.
    return pd.DataFrame(
        {name: pd.Series(levels, dtype=object if None in levels else None) for name, levels in columns.items()},
        index=range(len(cases)),
    )


def _natural(level: Level) -> tuple[int, str, float]:
    """Numbers in order, also when they are written with a unit."""
    if match := re.fullmatch(r"(-?\d+\.?\d*(?:e[-+]?\d+)?) ?([kMG]?)(.*)", str(level)):
        return 0, match[3], float(match[1]) * 1000 ** " kMG".index(match[2] or " ")
    return 1, str(level), 0
