"""Does what docs/tutorial.md says, with shorter runs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import weir
from weir.model.install import PROGRAMS

TUTORIAL = Path(__file__).parents[1] / "docs/tutorial.md"
BRIEFLY = "--set repeats=1 --set measures.capacity.duration=0.3s --set warmup=10ms --set limits.duration_error=99%"


def shortened(script):
    script = script.replace("--out results/first", f"--out results/first --set flows=1000,2000 --set size=64 {BRIEFLY}")
    # One repeat decides nothing, and that does not pass.
    return re.sub(r"--budget 2min(.*)", rf"--budget 1ms {BRIEFLY}\1 || test $? = 1", script)


@pytest.mark.exclusive
def test_the_tutorial_works_as_written(tmp_path):
    environment = os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
    printed = []
    for name, language, text in re.findall(r"(?:as `(\S+)`:\n\n)?```(\w+)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL):
        if name:
            (tmp_path / name).write_text(text)
        elif "pdflatex" not in text or shutil.which("pdflatex"):
            command = ["python", "-c", text] if language == "python" else ["bash", "-ec", shortened(text)]
            done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            printed.append(done.stdout)

    assert printed[0].split() == ["5"]
    trials = weir.load(tmp_path / "results/first").trials
    assert sorted(set(trials.function)) == ["elephants", "monitor"]
    assert trials.received.min() > 0
    assert '"fused":false' not in (tmp_path / "results/first/trials.jsonl").read_text().replace(" ", "")
    assert "<testcase " in (tmp_path / "gate.xml").read_text()
    for figure in ("results/first/figures/by-flows.pdf", "figures/small-frames.pdf"):
        assert (tmp_path / figure).read_bytes().startswith(b"%PDF")
