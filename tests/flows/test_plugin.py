import shutil
import subprocess
from pathlib import Path

import dp
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/plugin"


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    folder = Path(shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("outside") / "plugin"))
    subprocess.run(["make", "-sB", f"WEIR_DP={dp.DP}", "CFLAGS=-O1 -Wall -Werror"], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("fuse", ["off", "on"])
def test_the_example_builds_outside_the_tree_and_runs(plugin, fuse):
    flags = ["--plugin", "quota.so", f"--fuse={fuse}", "-h", "sent.count"]
    assert dp.run((plugin / "quota.click").read_text(), *flags, cwd=plugin).stdout.split() == ["10"]
