"""Writes a run's records, and hands those of an interrupted run back to the measures that ask for them again.

A measure is a function of its trials' results. So a resumed run simply starts over: each trial that is already on
disk is answered from there, and a search goes on where it stopped.
"""

import os
from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from weir.model.run import Outcome, Trial
from weir.model.run_folder import OUTCOMES, TRIALS, RunFolder

SET_ASIDE = "superseded-{}"


class Journal:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.reused = 0
        self.set_aside = 0
        self._trials: dict[Any, deque[Trial]] = defaultdict(deque)
        self._outcomes: set[Any] = set()

    def resume(self, keys: Collection[str]) -> None:
        """Records of another configuration go to files of their own, and come back if it does."""
        for name in (TRIALS, OUTCOMES):
            current = self.folder.rows(name)
            rows = {to_json(row): row for row in [*self.folder.rows(SET_ASIDE.format(name)), *current]}
            kept = dict.fromkeys(line for line, row in rows.items() if _still_holds(row, keys))
            self.set_aside += sum(row.get("key") not in keys for row in current if name == TRIALS)
            # In this order, a crash between the steps leaves a record in both files rather than in neither.
            aside = self.folder.path / SET_ASIDE.format(name)
            if len(kept) < len(rows):
                _replace(aside, rows)
            _replace(self.folder.path / name, kept)
            if len(kept) < len(rows):
                _replace(aside, (line for line in rows if line not in kept))
            else:
                aside.unlink(missing_ok=True)
        for trial in self.folder.trials():
            if not trial.details.get("fatal"):
                self._trials[trial.key, trial.repeat, trial.measure, trial.details.get("asked")].append(trial)
        self._outcomes = {_identity(outcome) for outcome in self.folder.outcomes()}

    def recall(self, key: str, repeat: int, measure: str, asked: str) -> Trial | None:
        if not (earlier := self._trials.get((key, repeat, measure, asked))):
            return None
        self.reused += 1
        return earlier.popleft()

    def concluded(self, key: str, repeat: int, measure: str) -> bool:
        return any(outcome[:3] == (key, repeat, measure) for outcome in self._outcomes)

    def add(self, record: Trial | Outcome) -> None:
        if isinstance(record, Trial) or _identity(record) not in self._outcomes:
            self.folder.append(record)


def _still_holds(row: dict[str, Any], keys: Collection[str]) -> bool:
    return row.get("key") in keys and row.get("status", "measured") == "measured"


def _identity(outcome: Outcome) -> Any:
    return outcome.key, outcome.repeat, outcome.measure, outcome.status, *sorted(outcome.metrics)


def _replace(path: Path, lines: Iterable[bytes]) -> None:
    draft = path.with_suffix(".tmp")
    try:
        with draft.open("wb") as file:
            file.writelines(line + b"\n" for line in lines)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
