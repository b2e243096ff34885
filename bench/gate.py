"""The gate on real replay runs: a build against itself, and against a router that is 5% slower."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from _docs import Figures

import weir
from weir.loop.request import Request
from weir.loop.run import execute
from weir.model.install import SCENARIOS

DROP = 0.05
OUTPUT = "-> ToDPDKDevice(1)"
show = Figures()


def ab_run(scratch: Path, cycles: float | None, *settings: str) -> weir.Run:
    """Calls the trial loop as the playbook does, to spare forty starts of Ansible."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    router = (SCENARIOS / "click" / "router.click").read_text()
    assert OUTPUT in router
    for side, spent in (("base", 0), ("new", cycles)):
        slowed = router if cycles is None else router.replace(OUTPUT, f"-> SpendCycles({spent}) {OUTPUT}")
        (folder / f"{side}.click").write_text(slowed)
    sides = ["factors.side=[base, new]", f"dut={folder}/${{side}}.click", f"seed={time.time_ns() % 10**9}"]
    status = execute(Request(scenario="gate", out=folder / "run", settings=[*sides, *settings]))
    if status.error:
        raise SystemExit(status.error)
    return weir.load(folder / "run")


def drop_in(runs: list[weir.Run]) -> float:
    blocks = [run.repeats.pivot(index="repeat", columns="side", values="mpps").dropna() for run in runs]
    return 1 - float(np.median(np.concatenate([each.new / each.base for each in blocks])))


def calibrate(scratch: Path) -> float:
    """The cycles for each packet that cost this router 5% of its rate.

    Part of a wait hides behind work that is still in flight, so the answer is read from a line through two tries.
    """
    share = float(ab_run(scratch, 0, "repeats=1").repeats.cycles_per_packet.median()) * DROP
    tries = [share, 2.5 * share]
    drops = [drop_in([ab_run(scratch, cycles, "repeats=14")]) for cycles in tries]
    cycles = float(np.interp(DROP, [0, *drops], [0, *tries]))
    print(
        f"{tries[0]:.2f} cycles cost {drops[0]:.1%}, and {tries[1]:.2f} cost {drops[1]:.1%}: taking {cycles:.2f}",
        flush=True,
    )
    return cycles


def series(scratch: Path, cycles: float | None, count: int, budget: str, settings: list[str]) -> None:
    runs, verdicts, seconds = [], [], []
    for _ in range(count):
        start = time.monotonic()
        runs.append(ab_run(scratch, cycles, f"compare={{factor: side, budget: {budget}}}", *settings))
        seconds.append(time.monotonic() - start)
        (row,) = weir.compare(runs[-1], factor="side").itertuples()
        verdicts.append(row.verdict)
        interval = f"[{row.low:+.1%}, {row.high:+.1%}]"
        print(
            f"  {row.verdict:<13}{row.change:+.1%} {interval}, {row.new_repeats} repeats, {seconds[-1]:.0f} s",
            flush=True,
        )
    if cycles is None:
        alarms = verdicts.count("regression") + verdicts.count("improvement")
        show(f"The router and itself: alarms in {count} runs", str(alarms), "<= 1 in 20")
    else:
        slower = f"The router, and one {drop_in(runs):.1%} slower ({cycles:.2f} more cycles): caught in {count} runs"
        show(slower, str(verdicts.count("regression")), ">= 18 in 20")
    show(
        f"The longest of these, of which {verdicts.count('inconclusive')} were inconclusive",
        f"{max(seconds):.0f} s",
        "< 60 s",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["same", "slower"])
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--budget", default="50s")
    parser.add_argument("--cycles", type=float, help="skips the calibration")
    parser.add_argument("--set", action="append", default=[], help="changes the scenario, as for weir run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if options.only != "slower":
            series(Path(name), None, options.count, options.budget, options.set)
        if options.only != "same":
            series(Path(name), options.cycles or calibrate(Path(name)), options.count, options.budget, options.set)
    if not options.only and not options.set:
        show.publish("compare.md", "real")
