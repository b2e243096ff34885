"""Runs every notebook as it is, and checks every reference run."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import weir

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebook_runs_and_shows_a_figure(path):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "commit notebooks without their outputs"
    for name in re.findall(r"results/reference/[\w-]+", path.read_text()):
        if not (ROOT / name).exists():
            pytest.skip(f"{name} has not been exported yet")
    NotebookClient(notebook, resources={"metadata": {"path": path.parent}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)


@pytest.mark.parametrize("path", sorted(ROOT.glob("results/reference/*/")), ids=lambda path: path.name)
def test_reference_run_is_small_and_names_no_machine(path):
    assert weir.load(path).estimates
    data = [*path.glob("*.json*"), *path.glob("telemetry/**/*.parquet")]
    assert sum(file.stat().st_size for file in data) < 1_000_000
    for file in path.glob("*.json*"):
        text = re.sub(r'"histogram":"[^"]*"', "", file.read_text())
        assert not re.search(r"(?<![\w.}])/(home|root|tmp|opt|srv|mnt|var|Users)/", text), "use `weir export`"
