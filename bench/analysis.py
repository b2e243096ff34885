"""The speed of loading, reporting and comparing, and the gate's error rates over many simulations."""

import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from _docs import Figures
from simulated_runs import ab_run, latency, noisy_side, trial, write_run

import weir

TRIALS = 100_000
show = Figures()


def in_new_process(*arguments: str | Path) -> str:
    """The time includes starting Python and importing."""
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return f"{time.perf_counter() - start:.2f} s"


def large_run(path: Path, flows: int, with_latency: float, trials: int = TRIALS) -> Path:
    random = np.random.default_rng(0)
    factors = {"engine": ["fused", "batched"], "size": [64, 128, 256, 512, 1518], "flows": list(range(1, flows + 1))}
    cases = [dict(zip(factors, levels, strict=True)) for levels in itertools.product(*factors.values())]
    probes = [latency(random.lognormal(2, 0.5, 3000)) for _ in range(19)]
    extras = {"counters": {"ttl_expired": 0, "no_route": 3}, "details": {"fused": True, "steal": 0.001}}
    records = []
    for index in range(trials):
        repeat, case = index // len(cases), cases[index % len(cases)]
        fields = {"frame_bytes": case["size"], "busy_cycles": 2e9, **extras}
        if index < trials * with_latency:
            case, fields = case | {"load": "50%"}, fields | {"measure": "latency", "latency": probes[index % 19]}
        records.append(trial(random.normal(20, 0.4), repeat, factors=case, **fields))
    return write_run(path, records, factors)


def speed(folder: Path) -> None:
    for flows, with_latency in ((10, 0), (10, 0.5), (1000, 0)):
        path = large_run(folder / f"{flows}-{with_latency}", flows, with_latency)
        run = f"{TRIALS:,} trials of {10 * flows:,} cases, {with_latency:.0%} with histograms"
        show(f"Load {run}", in_new_process("-c", f"import weir; weir.load({str(path)!r}).trials"), "< 2 s")
        show(f"Report {run}", in_new_process("-m", "weir", "report", path), "< 15 s")
    random = np.random.default_rng(0)
    base, new, compare = noisy_side(random), noisy_side(random), weir.compare
    start = time.perf_counter()
    compare(base, new, metric="mpps", by="case")
    show("Compare 20 cases of 12 repeats", f"{(time.perf_counter() - start) * 1000:.1f} ms", "< 100 ms")
    show.publish("results.md", "speed")


def error_rates(folder: Path, rounds: int = 2000) -> None:
    random = np.random.default_rng(1)
    alarm = ["regression", "improvement"]
    for stalls, least in ((0, "90%"), (0.05, "70%")):
        alarms = caught = 0
        for _ in range(rounds):
            base, same, slowed = (noisy_side(random, stalls=stalls, drop=drop) for drop in (0, 0, 0.05))
            alarms += weir.compare(base, same, "mpps", "case").verdict.isin(alarm).any()
            caught += weir.compare(base, slowed, "mpps", "case").verdict[0] == "regression"
        show(f"Any false alarm in 20 cases, {stalls:.0%} stalls", f"{alarms / rounds:.1%}", "<= 2%")
        show(f"A 5% drop in one of them is caught, {stalls:.0%} stalls", f"{caught / rounds:.1%}", f">= {least}")
    paths = (ab_run(folder / str(seed), [0], [0.2], budget=60, seed=seed) for seed in range(rounds // 4))
    alarms = sum(weir.compare(path, factor="build").verdict.isin(alarm).any() for path in paths)
    show("False alarms of A/B runs at 20% noise, up to 30 blocks", f"{alarms / (rounds // 4):.1%}", "<= 2%")
    show.publish("compare.md", "simulated")


if __name__ == "__main__":
    for part in (speed, error_rates):
        if sys.argv[1:] in ([], [part.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
