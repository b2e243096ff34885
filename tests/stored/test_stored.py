"""Results as each released format stored them. The folders beside this file are never regenerated."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import weir
from weir.analysis.report import conclude
from weir.fingerprint import likeness, model
from weir.model.run import FORMAT
from weir.model.run_folder import OUTCOMES, TRIALS, RunFolder

HERE = Path(__file__).parent
RUNS = sorted(HERE.glob("format-*/*"))


def name(path):
    return str(path.relative_to(HERE))


def holds(read, stored):
    """Whether all that was stored is in what was read, which may have more."""
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored, strict=True))
    return read == stored


def test_every_format_has_a_sample():
    assert {RunFolder(run).manifest.format for run in RUNS} == set(range(1, FORMAT + 1))


@pytest.mark.parametrize("run", RUNS, ids=name)
def test_a_run_opens_whole_and_reports(run, tmp_path):
    folder = RunFolder(run)
    assert holds(folder.manifest.model_dump(mode="json"), json.loads((run / "manifest.json").read_text()))
    assert holds([trial.model_dump(mode="json") for trial in folder.trials()], folder.rows(TRIALS))
    assert holds([outcome.model_dump(mode="json") for outcome in folder.outcomes()], folder.rows(OUTCOMES))
    loaded = weir.load(run)
    assert loaded.trials.received.tolist() == [row["received"] for row in folder.rows(TRIALS)]
    assert len(loaded.telemetry) == sum(len(pd.read_parquet(file)) for file in run.glob("telemetry/*.parquet"))
    conclude(shutil.copytree(run, tmp_path / "run"))
    assert list(tmp_path.glob("run/figures/*.pdf"))


@pytest.mark.parametrize("file", sorted(HERE.glob("format-*/*/fingerprint.json")), ids=name)
def test_a_fingerprint_opens_whole_and_compares(file):
    fingerprint = model.load(file)
    assert holds(fingerprint.model_dump(mode="json"), json.loads(file.read_text()))
    for each in fingerprint.configurations:
        assert likeness.nearest(each, [fingerprint])[0].configuration.name == each.name
