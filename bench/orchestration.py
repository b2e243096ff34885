"""The demo through ansible-playbook: how long it takes, how much of that is not trials, and what root would add."""

import argparse
import os
import pwd
import subprocess
import tempfile
import time
from pathlib import Path

from _docs import Figures
from _hugepages import hugepages

import weir
from weir.model.install import PLAYBOOKS, PROGRAMS


def play(scratch: Path, *variables: str, ordinary: bool) -> tuple[weir.Run, float]:
    home = Path(tempfile.mkdtemp(dir=scratch))
    identity = {}
    if ordinary and os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        os.chown(home, nobody.pw_uid, nobody.pw_gid)
        identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    words = [word for each in ("scenario=demo", f"out={home}/run", *variables) for word in ("-e", each)]
    environment = {"HOME": str(home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
    began = time.monotonic()
    subprocess.run(
        [PROGRAMS / "ansible-playbook", PLAYBOOKS / "run.yml", *words],
        env=environment | {"WEIR_LOCK": os.environ.get("WEIR_LOCK", "testbed")},
        stdin=subprocess.DEVNULL,
        check=True,
        **identity,
    )
    return weir.load(home / "run"), time.monotonic() - began


def fused_mpps(run: weir.Run) -> float:
    trials = run.trials.query("measure == 'capacity' and framework == 'fused' and valid")
    return float((trials.received / trials.duration_s).median() / 1e6)


def main() -> None:
    show = Figures()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = parser.parse_args().keep or Path(temporary)
        scratch.chmod(0o755)
        run, seconds = play(scratch, ordinary=True)
        in_trials = float(run.trials.duration_s.sum())
        show("The whole run", f"{seconds:.1f} s", "< 180 s")
        outside = f"Outside the {in_trials:.1f} s of trials: Ansible, the starts with their warm-ups, and the report"
        show(outside, f"{seconds - in_trials:.1f} s", f"< {15 + in_trials / 10:.1f} s")
        if os.geteuid():
            return
        only = ["framework=fused", "measures=capacity", '{"set": ["dut.hugepages=true", "figures=[]", "expect=[]"]}']
        with hugepages(512):
            with_them, _ = play(scratch, *only, ordinary=False)
        share = fused_mpps(run) / fused_mpps(with_them)
        show("The fused router without hugepages, against root with them", f"{share:.1%}", ">= 90%")
    show.publish("method.md", "orchestration")


if __name__ == "__main__":
    main()
