"""`weir allocate`: its speed on a large problem, and whether its predictions and placements hold when they are run."""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml
from _docs import publish, table

import weir
from weir.fingerprint.allocation import output
from weir.fingerprint.allocation.plan import NothingFits, allocate
from weir.fingerprint.allocation.problem import Allocation, Chain, Host, Problem, Slot, read_allocation
from weir.fingerprint.allocation.profiles import Profiles
from weir.loop.request import Request
from weir.loop.run import execute

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from allocation_kit import random_problem

# A line is one core's chains. None was profiled as a whole.
UNSEEN = [
    ["firewall, nat"],
    ["conntrack, balancer"],
    ["monitor, ids"],
    ["firewall, ids, nat"],
    ["conntrack, nat, balancer"],
    ["firewall, monitor, balancer, shaper"],
    ["firewall, nat", "monitor, shaper"],
    ["ids, balancer", "conntrack, monitor"],
    ["firewall, balancer", "nat, shaper", "monitor, nat"],
    ["conntrack, ids", "monitor, balancer", "firewall, shaper", "nat, monitor"],
]
SLA = {"loss": 0.005, "p99": 2e-3}
SLAS = [SLA, {"loss": 0.01, "p99": None}, {"loss": 0.002, "p99": 1e-3}]
REFERENCE = Path(__file__).resolve().parents[1] / "results/reference/profiles"
LEAST_LOAD = 0.8
# Only what those need, to keep the benchmark short.
PROFILED = [
    "function=forward,firewall,conntrack,nat,balancer,monitor,shaper,ids",
    "company=alone,shared",
    "size=64",
    "burst=128",
]


def run(scenario: str, out: Path, *settings: str) -> weir.Run:
    if error := execute(Request(scenario=scenario, out=out, settings=list(settings))).error:
        raise SystemExit(error)
    return weir.load(out)


def scale(folder: Path) -> None:
    """Through the command, so that starting and reading the profiles count too."""
    rows = []
    for seed in range(3):
        problem = random_problem(seed, chains=200, hosts=50, cores=(2, 6), links=(25e9, 100e9), memory=(3e8, 8e8))
        data = problem.model_dump(mode="json") | {"profiles": str(REFERENCE)}
        for number, chain in enumerate(data["chains"].values()):
            chain |= SLAS[number % len(SLAS)]
        (folder / "problem.yml").write_text(yaml.safe_dump(data))
        began = time.monotonic()
        command = [Path(sys.executable).with_name("weir"), "allocate", folder / "problem.yml", "-o", folder / "plan"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds, found = time.monotonic() - began, read_allocation(folder / "plan")
        rows.append([seed + 1, f"{seconds:.1f} s", found.cores, f"{found.cores / found.bound - 1:.1%}"])
    shown = table(["Problem", "Time (target: under 10 s)", "Cores", "Above the bound"], rows)
    print(shown)
    publish("allocation.md", "scale", shown)


def fullest(problem: Problem, profiles: Profiles) -> tuple[dict[str, Chain], Slot | None]:
    """Scales the rates to the most that the allocator will put on the problem's one core."""
    low, high, found = 0.0, 1e8, ({}, None)
    while high - low > 0.002 * high and high > 1:
        factor = (low + high) / 2
        mix = {name: each.model_copy(update={"rate": each.rate * factor}) for name, each in problem.chains.items()}
        try:
            [slot] = allocate(problem.model_copy(update={"chains": mix}), profiles).slots
            low, found = factor, (mix, slot)
        except NothingFits:
            high = factor
    return found


def plan(profiled: Path, folder: Path) -> list[Slot]:
    """Writes verify.yml."""
    profiles, draw, chains, slots = Profiles.of(weir.load(profiled)), random.Random(1), {}, []
    hosts = {f"h{number}": Host(cores=1) for number in range(len(UNSEEN))}
    for host, texts in zip(hosts, UNSEEN, strict=True):
        mix = {f"{host}c{n}": Chain(functions=text, rate=draw.uniform(1, 3), **SLA) for n, text in enumerate(texts)}
        mix, slot = fullest(Problem(profiles=profiled, hosts={host: hosts[host]}, chains=mix), profiles)
        if slot:
            chains |= mix
            slots.append(slot)
        else:
            print(f"{' | '.join(texts)}: refused at any rate: MISSED")
    allocation = Allocation(cores=len(slots), bound=len(slots), slots=slots)
    scenario = output.verification(allocation, Problem(profiles=profiled, hosts=hosts, chains=chains), profiles)
    (folder / "verify.yml").write_text(yaml.safe_dump(scenario, sort_keys=False))
    return slots


def judge(slots: list[Slot], verified: weir.Run) -> str:
    found, trials = verified.summary.set_index(["core", "measure"]), verified.trials.query("measure == 'sla'")
    rows, errors, kept = [], [], []
    for slot in slots:
        core = f"{slot.host}:0"
        capacity, sla = (found.loc[core, measure] for measure in ("capacity", "sla"))
        errors.append(slot.capacity_mpps / capacity.mpps - 1)
        good = sla.loss_percent <= 100 * SLA["loss"] and sla.latency_p99_us <= 1e6 * SLA["p99"]
        kept += [slot] * bool(good and slot.load >= LEAST_LOAD)
        rows.append(
            [
                "; ".join(UNSEEN[int(slot.host[1:])]),
                f"{slot.capacity_mpps:.1f} ({errors[-1]:+.1%})",
                f"{slot.load:.0%} ({slot.load * (1 + errors[-1]):.0%})",
                f"{sla.loss_percent:.2f}% ({trials[trials.core == core].loss_percent.max():.2f}%)",
                f"{sla.latency_p99_us:.0f} µs",
                "Met" if slot in kept else "Missed",
            ]
        )
    header = ["A core's chains", "Predicted Mpps (error)", "Load (of measured)", "Loss (worst start)", "p99", "SLA"]
    return (
        f"{table(header, rows)}\n\n"
        f"The median error is {statistics.median(map(abs, errors)):.1%} (target: under 10%). {len(kept)} of "
        f"{len(UNSEEN)} met their SLA at {LEAST_LOAD:.0%} of the predicted capacity or more (target: 9),\n"
        f"{sum(len(slot.chains) > 1 for slot in kept)} of them on shared cores (target: 3)."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["scale", "accuracy"])
    parser.add_argument("--profiles", type=Path, help="a run of the profiles scenario on this machine")
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        if arguments.part != "accuracy":
            scale(folder)
        if arguments.part != "scale":
            slots = plan(arguments.profiles or run("profiles", folder / "profiles", *PROFILED).path, folder)
            print(shown := judge(slots, run(str(folder / "verify.yml"), folder / "verified")))
            if not arguments.profiles:
                publish("allocation.md", "accuracy", shown)


if __name__ == "__main__":
    main()
