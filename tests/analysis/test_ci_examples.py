"""Runs the `weir ab` command of each CI example, with the installed program on both sides."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

import weir
from weir.model.install import PROGRAMS, dataplane

EXAMPLES = Path(__file__).parents[2] / "examples" / "ci"


def commands(example):
    document = yaml.safe_load((EXAMPLES / example).read_text())
    if "jobs" in document:
        return [step.get("run", "") for step in document["jobs"]["gate"]["steps"]]
    return document["performance"]["script"]


@pytest.mark.exclusive
@pytest.mark.parametrize(
    ("example", "written", "content"),
    [("github-actions.yml", "summary.md", "### "), ("gitlab-ci.yml", "results/gate.xml", "<testcase ")],
)
def test_the_example_runs_both_sides_and_writes_its_summary(tmp_path, example, written, content):
    (command,) = (each for each in commands(example) if "weir ab" in each)
    command = re.sub(r"--budget \S+", "--budget 1ms --set repeats=1 --set limits.duration_error=90%", command)
    command = command.replace(".venv/bin", str(PROGRAMS)).replace("HEAD", '"$BASE"')
    variables = dict.fromkeys(["BASE", "CI_MERGE_REQUEST_DIFF_BASE_SHA"], str(dataplane()))
    environment = os.environ | variables | {"GITHUB_STEP_SUMMARY": "summary.md"}
    done = subprocess.run(command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr  # one repeat decides nothing, and that does not pass
    assert sorted(weir.load(tmp_path / "results" / "gate").trials.build) == ["base", "new"]
    assert content in (tmp_path / written).read_text()
