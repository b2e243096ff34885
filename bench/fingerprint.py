"""Telemetry: how well it reads loads of known size, what it costs, and whether a fingerprint finds its workload."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import yaml
from _docs import publish, table

import weir
from weir.analysis.estimates import Estimate
from weir.fingerprint import likeness, model, summary
from weir.fingerprint.program import Watch
from weir.loop import telemetry
from weir.loop.request import Request
from weir.loop.run import execute
from weir.model.install import SCENARIOS

Row = tuple[str, str, str]

HALF_BUSY = """import time
while True:
    while time.monotonic() % 0.02 < 0.01: pass
    time.sleep(0.02 - time.monotonic() % 0.02)"""
PROGRAMS = {
    "gzip": "gzip -c </dev/urandom",
    "xz": "xz -c </dev/urandom",
    "sha256sum": "sha256sum /dev/zero",
    "yes": "yes",
    "sleep": "sleep 9",
    "dd": "dd if=/dev/zero of=file bs=64k oflag=direct",
    "fio": "fio --name=file --rw=write --size=32m --rate=10m --direct=1",
    "stress-ng cpu": "stress-ng --cpu 1 --cpu-load 20 --cpu-load-slice 5",
    "stress-ng vm": "stress-ng --vm 1 --vm-bytes 64m --vm-method flip",
    "stress-ng switch": "stress-ng --switch 1",
}


def run(folder: Path, scenario: dict) -> weir.Run:
    path = folder / f"{time.time_ns()}.yml"
    path.write_text(yaml.safe_dump({"repeats": 1, "figures": [{"name": "none", "kind": "table"}]} | scenario))
    if error := execute(Request(scenario=str(path), out=path.with_suffix(""))).error:
        raise SystemExit(error)
    return weir.load(path.with_suffix(""))


def known(folder: Path) -> Iterator[Row]:
    roles = {
        "cpu": {"command": [sys.executable, "-c", HALF_BUSY]},
        "disk": {"device": "fio", "params": {"rate": "20m"}, "cores": 0},
    }
    tools = run(folder, {"generator": "none", "roles": roles, "measures": {"observe": {"duration": 2}}}).telemetry
    paced = {"timeline": {"load": "2Mpps", "duration": 1}}
    router = run(folder, {"dut": str(SCENARIOS / "click/router.click"), "measures": paced})
    for what, read, true in (
        ("a 50% duty cycle", tools.query("role == 'cpu'").cpu_percent.mean(), 50),
        ("20 MiB/s written", tools.query("role == 'disk'").write_bytes_per_s.mean(), 20 << 20),
        ("the same at the disk", tools[tools.role.isna()].write_bytes_per_s.mean(), 20 << 20),
        ("2 Mpps", model.load(router.path).configuration().metrics["rx_pps"].mean, 2e6),
    ):
        yield f"Reading {what}", f"Off by {read / true - 1:+.2%}", "5%"


def cost(folder: Path, pairs: int = 90) -> Iterator[Row]:
    """One start of the router, since starts differ by more than 1%. The collector rests in every other trial."""
    turns = iter(range(4 * pairs))
    begins, ended = telemetry.Recorder.trial_begins, telemetry.Recorder.trial_ended

    def skip_some(recorder, load):
        recorder.resting = next(turns) % 4 in (1, 2)
        return recorder.resting or begins(recorder, load)

    telemetry.Recorder.trial_begins = skip_some
    telemetry.Recorder.trial_ended = lambda recorder, trial: recorder.resting or ended(recorder, trial)
    try:
        measures = {"capacity": {"duration": 0.31, "trials": 2 * pairs}}
        made = run(folder, {"dut": str(SCENARIOS / "click/router.click"), "drain": 0.005, "measures": measures})
    finally:
        telemetry.Recorder.trial_begins, telemetry.Recorder.trial_ended = begins, ended
    shares = [row["details"].get("collector_percent") for row in made.trial_rows]
    rates = {on: [r for r, s in zip(made.trials.mpps, shares, strict=True) if (s is not None) == on] for on in (0, 1)}
    changes = dict(enumerate(on / off - 1 for on, off in zip(rates[1], rates[0], strict=True)))
    (change := Estimate({}, "capacity", "mpps", changes)).settle()
    yield "The collector, at 10 samples a second", f"{statistics.mean(filter(None, shares)):.2f}% of a core", "1%"
    yield (
        f"Its effect on the router's {statistics.median(rates[0]):.0f} Mpps, at the median of {pairs} pairs of trials",
        f"{change.value:+.2%} (95%: {change.low:+.2%} to {change.high:+.2%})",
        "1%",
    )


def programs(folder: Path, rounds: int = 3) -> Iterator[Row]:
    """The first round is the library."""
    prints = [
        Watch(name, duration=0.6).command(["sh", "-c", f"cd {folder}; exec {command} >/dev/null 2>&1"])[0]
        for _ in range(rounds)
        for name, command in PROGRAMS.items()
    ]
    yield judge("ordinary programs, from 0.6 s of each", prints[: len(PROGRAMS)], prints[len(PROGRAMS) :])


def nearest(folder: Path) -> Iterator[Row]:
    """One start of each workload is the library, and each of three more is looked up."""
    for name, repeats in (("known", 1), ("fresh", 3)):
        execute(Request(scenario="fingerprint", out=folder / name, settings=[f"repeats={repeats}"]))
    fresh = weir.load(folder / "fresh")
    prints = [summary.of_run(fresh, [repeat]) for repeat in fresh.trials.repeat.unique()]
    yield judge("workloads of `weir run fingerprint`, from 1 s of each", [model.load(folder / "known")], prints)


def judge(what: str, library: list[model.Fingerprint], prints: list[model.Fingerprint]) -> Row:
    ranked = [(each.name, likeness.nearest(each, library)) for one in prints for each in one.configurations]
    wrong = [f"; {name} as {found}" for name, (best, *_) in ranked if (found := best.configuration.name) != name]
    right = f"Right {len(ranked) - len(wrong)} times in {len(ranked)}"
    return f"The nearest of {len(ranked[0][1])} {what}", right + "".join(wrong), "95%"


def main() -> None:
    parts = {part.__name__: part for part in (known, cost, programs, nearest)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        rows = [row for name, part in parts.items() if arguments.part in (None, name) for row in part(folder)]
    print(shown := table(["Check", "Result", "Target"], rows, labels=2))
    if not arguments.part:
        publish("fingerprints.md", "accuracy", shown)


if __name__ == "__main__":
    main()
