"""Runs the commands that README.md shows, in its blocks and in its text, with shorter runs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import weir
from weir.model.install import PROGRAMS, SCENARIOS

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()
BLOCKS = re.findall(r"```sh\n(.*?)```", README, re.DOTALL)
COMMANDS = [line.partition("#")[0].strip() for block in BLOCKS for line in block.splitlines()]
MENTIONS = re.findall(r"`((?:weir|weir-dp|make|ansible-playbook) [^`]+)`", README.replace("\n", " "))
STAND_INS = {"NAME": "demo", "OLD-RUN": ROOT / "results/reference/demo", "NEW-RUN": ROOT / "results/reference/demo"}


def shell(command, folder):
    environment = os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}", "MAKEFLAGS": "", "MAKELEVEL": ""}
    command = re.sub(r"\b[A-Z][A-Z-]+\b", lambda word: str(STAND_INS.get(word[0], word[0])), command)
    done = subprocess.run(command, shell=True, cwd=folder, env=environment, input="", capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def recipe(command):
    """What make would run once all is built. The targets that test, benchmark or serve cannot run inside a test."""
    return shell(f"{command} --dry-run --old-file=all", ROOT).splitlines()


@pytest.mark.exclusive
@pytest.mark.parametrize("command", COMMANDS)
def test_command_works_as_written(command, tmp_path):
    out = tmp_path / "run"
    if command == "make demo":
        [playbook] = recipe(command)
        printed = shell(f"{playbook} -e quick=true -e out={out}", ROOT)
        assert all(word in printed for word in ("unbatched", "fused", "report.html"))
    elif command.startswith("make "):
        steps = recipe(command)
        assert steps
        assert all((ROOT / name).exists() for name in re.findall(r"notebooks/\S+", " ".join(steps)))
    elif command.startswith("weir run "):
        shutil.copy(SCENARIOS / "starter/experiment.click", tmp_path / "my.click")
        shell(f"{command} --quick --set limits.duration_error=99% --out {out}", tmp_path)
    else:
        printed = shell(command, tmp_path)
        assert printed
        for suggestion in re.findall(r"Next: (.*)", printed):
            shell(f"{suggestion} --dry-run", tmp_path)
    if command.startswith(("make demo", "weir run ")):
        assert {"mpps", "latency_p50_us"} <= {each.metric for each in weir.load(out).estimates}
        assert (out / "report.html").is_file()


@pytest.mark.parametrize("command", MENTIONS)
def test_command_in_the_text_is_accepted(command):
    option = " --check" if command.startswith("ansible-playbook") else " --dry-run" * command.startswith("weir run")
    assert recipe(command) if command.startswith("make ") else shell(command + option, ROOT)


def test_the_commands_were_found_and_the_links_lead_somewhere():
    assert {"make demo", "make test"} <= set(COMMANDS)
    assert MENTIONS
    for name, anchor in re.findall(r"\]\(([^):#]+)(?:#([^)]+))?\)", README):
        assert (ROOT / name).exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", (ROOT / name).read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
