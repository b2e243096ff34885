"""One side of a comparison, from a run or from a plain table."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from weir.analysis import text
from weir.analysis.comparison.csv_table import read_table
from weir.analysis.estimates import Estimate, Factors
from weir.analysis.gaps import Gap
from weir.analysis.run import Run
from weir.analysis.select import same_level
from weir.model.errors import suggestion
from weir.model.metrics import METRICS, describe
from weir.model.run import RESERVED, Level, Manifest
from weir.model.run_folder import RunError

Source = Run | pd.DataFrame | str | os.PathLike[str]

_COUNTING = {
    "repeat",
    "rep",
    "run",
    "trial",
    "iteration",
    "sample",
    "block",
    "seed",
    "index",
    "run_index",
    "test_index",
}


@dataclass(frozen=True)
class Side:
    name: str
    estimates: list[Estimate]
    gaps: list[Gap]
    manifest: Manifest | None = None

    @classmethod
    def of_run(cls, run: Run, name: str | None = None) -> Self:
        measured = [each for each in run.estimates if not each.modelled]
        return cls(name or str(run.path), measured, run.gaps, run.manifest)

    def levels(self, factor: str) -> list[Level]:
        cases = [each.factors for each in self.estimates] + [gap.factors for gap in self.gaps]
        declared = self.manifest.factors.get(factor, []) if self.manifest else []
        return list(dict.fromkeys([*declared, *(case[factor] for case in cases if factor in case)]))

    def factor_names(self) -> list[str]:
        cases = [each.factors for each in self.estimates] + [gap.factors for gap in self.gaps]
        return list(dict.fromkeys(name for case in cases for name in case))

    def at(self, factor: str, level: Level, name: str) -> Self:
        """The cases at one level of a factor, without that factor."""

        def rest(factors: Factors) -> Factors:
            return {other: each for other, each in factors.items() if other != factor}

        def kept(factors: Factors) -> bool:
            return same_level(factors.get(factor, level), level)

        estimates = [replace(each, factors=rest(each.factors)) for each in self.estimates if kept(each.factors)]
        gaps = [gap._replace(factors=rest(gap.factors)) for gap in self.gaps if kept(gap.factors)]
        return replace(self, name=name, estimates=estimates, gaps=gaps)


def read(source: Source, name: str) -> tuple[str, Run | pd.DataFrame]:
    """A side's name and contents."""
    if isinstance(source, pd.DataFrame):
        return name, source
    if isinstance(source, Run):
        return str(source.path), source
    path = Path(source).expanduser()
    return str(source), Run(path) if path.is_dir() else read_table(path)


def column(frame: pd.DataFrame, name: str, side: str) -> str:
    """Finds a column, whatever its letter case."""
    names = {str(each).lower(): each for each in frame.columns}
    if name not in frame.columns and name.lower() not in names:
        raise RunError(f"{side} has no column {name!r}{suggestion(name, frame.columns)}")
    return name if name in frame.columns else names[name.lower()]


def metric_columns(frames: Sequence[pd.DataFrame], by: Sequence[str]) -> list[str]:
    """The columns of the base whose direction is known. Beside a run, which derives many, those of the table."""
    frame = next((each for each in frames if each.index.name == "line"), frames[0])
    skipped = {name.lower() for name in by} | RESERVED
    names = [name for name in map(str, frame.columns) if name.lower() not in skipped and describe(name).better]
    if not names:
        raise RunError(f"no column is known as a metric; name one{suggestion('', frame.columns)}")
    return names


def case_columns(frames: Sequence[pd.DataFrame], metrics: Sequence[str]) -> list[str]:
    """The columns that look like factors: they are no metric, count no repeats, and have levels that recur."""
    skipped = {name.lower() for name in metrics} | _COUNTING | (RESERVED - {"measure"}) | METRICS.keys()

    def is_factor(values: pd.Series[float]) -> bool:
        levels = values.nunique(dropna=False)
        numeric = values.dtype.kind in "iuf"
        return 1 < levels <= len(values) / 2 and not (numeric and describe(str(values.name)).better)

    shared = [name for name in frames[0].columns if all(name in frame for frame in frames)]
    return [name for name in shared if str(name).lower() not in skipped and any(is_factor(f[name]) for f in frames)]


def of_table(name: str, frame: pd.DataFrame, metrics: Sequence[str], by: Sequence[str]) -> Side:
    """Takes a row for each repeat, and heeds the columns `valid`, `purpose` and `bound` where they are present."""
    usable = np.ones(len(frame), dtype=bool)
    if "valid" in frame:
        usable &= ~frame["valid"].astype(str).str.lower().isin(["false", "no", "0", "0.0"]).to_numpy()
    if "purpose" in frame:
        usable &= ~frame["purpose"].isin(["search", "ceiling"]).to_numpy()
    bounds = frame["bound"].to_numpy() if "bound" in frame else None
    levels = [[_level(cell) for cell in frame[column(frame, each, name)].tolist()] for each in by]
    groups: dict[tuple[Level | None, ...], list[int]] = {}
    for row, key in enumerate(zip(*levels, strict=True) if by else [()] * len(frame)):
        groups.setdefault(key, []).append(row)
    estimates, gaps = [], []
    for metric in metrics:
        values = _numbers(frame[column(frame, metric, name)], name)
        valid = usable & np.isfinite(values)
        for key, rows in groups.items():
            factors = {factor: level for factor, level in zip(by, key, strict=True) if level is not None}
            if not (kept := [row for row in rows if valid[row]]):
                gaps.append(Gap(factors, "", "invalid", "no valid value", len(rows)))
                continue
            found = set() if bounds is None or describe(metric).better == "lower" else set(bounds[kept])
            bound = next((each for each in ("lower", "upper") if each in found), None)
            estimates.append(Estimate(factors, "", metric, dict(enumerate(values[kept].tolist())), bound=bound))
    return Side(name, estimates, gaps)


def _level(cell: Level) -> Level | None:
    if pd.isna(cell):
        return None
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _numbers(cells: pd.Series[float], side: str) -> np.ndarray[tuple[int], np.dtype[np.float64]]:
    numbers = pd.to_numeric(cells, errors="coerce")
    if cells.dtype.kind not in "iuf" and len(bad := cells[numbers.isna() & cells.notna() & (cells != "")]):
        place = f"{side}:{bad.index[0]}" if cells.index.name == "line" else f"{side}, row {bad.index[0]}"
        raise RunError(f"{place}: {cells.name} is {text.level(bad.iloc[0])!r}, which is not a number")
    return numbers.to_numpy(dtype=float, na_value=np.nan)
