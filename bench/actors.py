"""The actor runtime beside the plain chain, then migration and recovery, between two processes over memif.

The first CPU has the generator, the sink, the switch and runtimes 1 and 2. The second has runtime 0 and the plain
chain. A `Switch` at each end chooses between the two, so that they take turns on the same link in the same processes.
"""

import json
import secrets
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from _docs import publish, table

from weir.agent import Host, Port, Site
from weir.agent.control import Control

CHAINS = (Path(__file__).resolve().parents[1] / "scenarios/actors/chains.click").read_text()
NEAR = """g :: TrafficGenerator(FLOWS {flows}, SIZE {size}, DST 198.19.0.1, DST_PORT 80, ACTIVE false);
    sink :: TrafficSink(g, ANSWERS false); link :: ToDPDKDevice(0);
    switch :: ActorSwitch(0, {member}); r1 :: ActorRuntime(1, {member}); r2 :: ActorRuntime(2, {member});
    g -> there :: Switch(1) -> link; there[1] -> MarkIPHeader(14) -> [1] switch [1] -> sink;
    FromDPDKDevice(0) -> back :: Switch(1) -> sink; back[1] -> wire :: Classifier(5/20, 5/00, 5/01, 5/02);
    wire[0] -> switch -> wire; wire[1] -> link; wire[2] -> r1 -> wire; wire[3] -> r2 -> wire;
    r1[1] -> {chain} -> [1] r1; r2[1] -> {chain} -> [1] r2;"""
FAR = """FromDPDKDevice(0) -> way :: Switch(1) -> MarkIPHeader(14) -> FlowTable -> {chain} -> link :: ToDPDKDevice(0);
    way[1] -> r0 :: ActorRuntime(0, {member}) -> link; r0[1] -> {chain} -> [1] r0;"""
MEMBERS = ["switch", "r0", "r1", "r2"]
ROUNDS = 5

Row = list[str]


def until(done: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not done():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.02)


@dataclass
class Pair:
    near: Control
    far: Control

    def at(self, name: str) -> Control:
        return self.far if name == "r0" else self.near

    def workload(self, name: str) -> dict[str, Any]:
        return dict(json.loads(self.at(name).read(f"{name}.workload")))

    def view(self, epoch: int, names: list[str], closed: str) -> None:
        words = " ".join(self.at(name).read(f"{name}.member").strip() for name in names)
        for name in names:
            self.at(name).write(f"{name}.cluster", f"{epoch} {words} {closed}")

    def choose(self, actors: bool) -> None:
        for end, name in ((self.near, "there"), (self.near, "back"), (self.far, "way")):
            end.write(f"{name}.switch", str(int(actors)))

    def replicate(self, replica: str) -> None:
        self.far.write("r0.replica", replica)
        until(lambda: replica == "none" or self.workload("r0")["protected"])

    def counts(self) -> dict[str, Any]:
        return dict(json.loads(self.near.read("g.counts")))

    def fill(self, flows: int) -> None:
        """New flows may come faster than the members get memory for them, and then it takes another pass."""

        def has_all() -> bool:
            self.near.write("g.begin", f"RATE 5e5, LIMIT {flows}")
            self.finish()
            return bool(self.workload("switch")["flows"] == flows)

        until(has_all)

    def finish(self) -> None:
        until(lambda: self.counts()["finished"])
        time.sleep(0.05)

    def cycles(self) -> list[float]:
        """Busy so far: the chain's CPU, the other, and within that the switch and the replica."""
        far, near = (json.loads(end.read("stats")) for end in (self.far, self.near))
        members = [self.workload(name)["busy_s"] * near["tsc_hz"] for name in ("switch", "r1")]
        return [far["threads"][0]["busy_cycles"], near["threads"][0]["busy_cycles"], *members]

    def flood(self) -> tuple[float, list[float]]:
        """Mpps after the first 50 ms, and the cycles for each packet that came back. Nothing is polled meanwhile."""
        before = self.cycles()
        self.near.write("g.begin", "DURATION 200ms, TIMELINE 50ms")
        time.sleep(0.21)
        self.finish()
        report = json.loads(self.near.read("g.report"))
        mpps = sum(interval["received"] for interval in report["timeline"][1:4]) / 0.15e6
        return mpps, [(new - old) / report["received"] for old, new in zip(before, self.cycles(), strict=True)]


@contextmanager
def pair(chain: str, flows: int, size: int = 64, reserve: int | None = None) -> Iterator[Pair]:
    with Host() as host:
        member = f"KEY_FILE {host.write('key', secrets.token_hex(32))}" + (
            "" if reserve is None else f", RESERVE {reserve}"
        )
        controls = []
        for role, cpu, text in (("server", 0, NEAR), ("client", -1, FAR)):
            port = Port("memif", f"net_memif0,id=0,role={role},socket={host.dir}/memif,socket-abstract=no,rsize=10")
            config = host.write(
                f"{role}.click", CHAINS + text.format(chain=chain, flows=flows, size=size, member=member)
            )
            controls.append(Site(role, host, [host.cpus[cpu]], [port]).start_weir_dp(config)[1])
        both = Pair(*controls)
        time.sleep(0.05)
        both.view(1, MEMBERS, "drain/1 drain/2")
        both.fill(flows)
        yield both


def rates(chain: str, size: int) -> Iterator[Row]:
    """The median of the rounds. Each way's share is of the one before it."""
    ways = {"Plain": (False, "none", ""), "In a runtime": (True, "none", "80%"), "With a replica": (True, "1", "60%")}
    trials: dict[str, list[tuple[float, list[float]]]] = {way: [] for way in ways}
    with pair(chain, 10_000, size) as both:
        for _ in range(ROUNDS):
            for way, (actors, replica, _) in ways.items():
                both.choose(actors)
                both.replicate(replica)
                trials[way].append(both.flood())
            both.replicate("none")
    base = 0.0
    for way, (_, _, target) in ways.items():
        ordered = sorted(trials[way])
        mpps, cycles = ordered[ROUNDS // 2]
        rate = f"{mpps:.1f} ({ordered[0][0]:.1f}-{ordered[-1][0]:.1f})"
        share = f"{mpps / base:.0%}" if base else ""
        yield [
            f"`{chain}`, {size} B",
            way,
            rate,
            share,
            target,
            *(f"{each:.0f}" if each >= 1 else "" for each in cycles),
        ]
        base = mpps


@dataclass(order=True)
class Trial:
    milliseconds: float
    lost: int = 0
    late: float = 0


def move(both: Pair, source: str, target: int, flows: int, batch: int) -> Trial:
    """Under 1 Mpps, which goes on until the last flow has moved."""
    both.at(source).write(f"{source}.batch", str(batch))
    seconds = 0.1 + flows * (4e-6 if batch == 1 else 1.2e-6)
    both.near.write("g.begin", f"RATE 1e6, DURATION {seconds}s")
    time.sleep(0.02)
    both.at(source).write(f"{source}.migrate", str(target))
    time.sleep(seconds)
    until(lambda: not both.workload(source)["migrating"])
    both.finish()
    workload, counts = both.workload(source), both.counts()
    if workload["migrated"] != flows:
        raise SystemExit(f"{workload['migrated']} of {flows} flows moved")
    return Trial(workload["migration_ms"], counts["offered"] - counts["received"], counts["worst_lateness_ns"] / 1e6)


def recover(both: Pair, flows: int) -> Trial:
    """Runtime 0 is expelled. The time runs from the call to recover, and includes the copy to the heir's replica."""
    both.replicate("1")
    both.near.write("r1.replica", "2")
    both.view(2, ["switch", "r1", "r2"], "")
    both.near.write("r1.recover", "0")
    time.sleep(flows * 5e-7)
    until(lambda: not both.workload("r1")["dead"])
    workload = both.workload("r1")
    if workload["recovered"] != flows:
        raise SystemExit(f"{workload['recovered']} of {flows} flows were recovered")
    return Trial(workload["recovery_ms"])


def times(flows: int, reserve: int | None, repeats: int) -> Iterator[Row]:
    """Each repeat has fresh processes, and so has recovery, so that flows find no memory that was used before."""
    headline = flows == 100_000
    ways = {"to the switch's CPU": ("r0", 1), "back": ("r1", 0)}
    trials: dict[str, list[Trial]] = defaultdict(list)
    for _ in range(repeats):
        with pair("Translate", flows, reserve=reserve) as both:
            for batch, setting in {256: "", 1: ", `BATCH 1`"}.items() if headline else [(256, "")]:
                for name, way in ways.items():
                    trials[f"Migration {name}{setting}"].append(move(both, *way, flows, batch))
        with pair("Translate", flows, reserve=reserve) as both:
            trials["Recovery"].append(recover(both, flows))
    medians = {name: statistics.median(trial.milliseconds for trial in each) for name, each in trials.items()}
    label = f"{flows:,}{', reserved' if reserve else ''}"
    for name, each in trials.items():
        found = f"{medians[name]:.0f}"
        if repeats > 1:
            found += f" ({min(each).milliseconds:.0f}-{max(each).milliseconds:.0f})"
        if name == "Recovery":
            yield [label, name, found, "30 ms" if headline else "", "", ""]
            continue
        target = "50 ms" if headline else ""
        if "BATCH" in name:
            found, target = f"{found}: {medians[name] / medians[name.partition(',')[0]]:.1f}x", "5x"
        yield [
            label,
            name,
            found,
            target,
            str(sum(trial.lost for trial in each)),
            f"{max(trial.late for trial in each):.1f}",
        ]


def all_rates() -> str:
    header = ["Chain", "", "Mpps", "Share", "Target", "Cycles: chain's CPU", "Other CPU", "Its switch", "Its replica"]
    cases = [("Translate", 64), ("Inspect", 64), ("Translate", 512), ("Translate", 1500)]
    return table(header, [row for case in cases for row in rates(*case)], labels=2)


def all_times() -> str:
    header = ["Flows", "", "ms", "Target", "Packets lost", "Longest stall, ms"]
    cases = [(100_000, None, 3), (1_000_000, 1_000_000, 1), (1_000_000, None, 1)]
    return table(header, [row for case in cases for row in times(*case)], labels=2)


if __name__ == "__main__":
    parts = {"rates": all_rates, "times": all_times}
    for part in sys.argv[1:] or parts:
        markdown = parts[part]()
        print(markdown, end="\n\n", flush=True)
        publish("actors.md", part, markdown)
