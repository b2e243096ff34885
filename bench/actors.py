"""The actor runtime beside the plain chain, then migration and recovery, between two processes over memif.

The first CPU has the generator, the switch and runtimes 1 and 2. The second has runtime 0, or the plain chain.
"""

import json
import secrets
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from weir.agent import Host, Port, Site
from weir.agent.control import Control

CHAINS = (Path(__file__).resolve().parents[1] / "scenarios/actors/chains.click").read_text()
ENDS = """g :: TrafficGenerator(FLOWS {flows}, SIZE {size}, DST 198.19.0.1, DST_PORT 80, ACTIVE false);
    sink :: TrafficSink(g, ANSWERS false);"""
PLAIN = (
    "g -> ToDPDKDevice(0); FromDPDKDevice(0) -> sink;",
    "FromDPDKDevice(0) -> MarkIPHeader(14) -> FlowTable -> {chain} -> ToDPDKDevice(0);",
)
ACTORS = (
    """switch :: ActorSwitch(0, KEY_FILE {key}); r1 :: ActorRuntime(1, KEY_FILE {key});
    r2 :: ActorRuntime(2, KEY_FILE {key});
    g -> MarkIPHeader(14) -> [1] switch [1] -> sink;
    wire :: Classifier(5/20, 5/00, 5/01, 5/02); FromDPDKDevice(0) -> wire;
    wire[0] -> switch -> wire; wire[1] -> ToDPDKDevice(0); wire[2] -> r1 -> wire; wire[3] -> r2 -> wire;
    r1[1] -> {chain} -> [1] r1; r2[1] -> {chain} -> [1] r2;""",
    "FromDPDKDevice(0) -> r0 :: ActorRuntime(0, KEY_FILE {key}) -> ToDPDKDevice(0); r0[1] -> {chain} -> [1] r0;",
)


def show(what: str, found: str, target: str = "") -> None:
    print(f"{what:<58}{found:>62}{'   target ' + target if target else ''}", flush=True)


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

    def counts(self) -> dict[str, Any]:
        return dict(json.loads(self.near.read("g.counts")))

    def fill(self, flows: int) -> None:
        self.near.write("g.begin", f"RATE 5e5, LIMIT {flows}")
        self.finish()

    def finish(self) -> None:
        while not self.counts()["finished"]:
            time.sleep(0.02)
        time.sleep(0.05)

    def busy(self) -> list[int]:
        return [json.loads(end.read("stats"))["threads"][0]["busy_cycles"] for end in (self.near, self.far)]

    def flood(self) -> tuple[float, list[float]]:
        """Mpps, and each CPU's busy cycles for each packet that came back."""
        self.near.write("g.begin", "DURATION 0.17s")
        time.sleep(0.04)
        marks = []
        for pause in (0.1, 0.05):
            marks.append((self.busy(), self.counts()["received"], time.perf_counter()))
            time.sleep(pause)
        (busy, packets, start), (later_busy, later_packets, end) = marks
        packets = max(later_packets - packets, 1)
        return packets / (end - start) / 1e6, [
            (after - before) / packets for before, after in zip(busy, later_busy, strict=True)
        ]


@contextmanager
def pair(configs: tuple[str, str], chain: str, flows: int, size: int = 64) -> Iterator[Pair]:
    with Host() as host:
        values = {"chain": chain, "flows": flows, "size": size, "key": host.write("key", secrets.token_hex(32))}
        controls = []
        for role, cpu, text in (("server", 0, ENDS + configs[0]), ("client", -1, configs[1])):
            port = Port("memif", f"net_memif0,id=0,role={role},socket={host.dir}/memif,socket-abstract=no,rsize=10")
            config = host.write(f"{role}.click", CHAINS + text.format(**values))
            controls.append(Site(role, host, [host.cpus[cpu]], [port]).start_weir_dp(config)[1])
        both = Pair(*controls)
        time.sleep(0.05)
        if configs is ACTORS:
            both.view(1, ["switch", "r0", "r1", "r2"], "drain/1 drain/2")
        both.fill(flows)
        yield both


def rate(what: str, both: Pair, base: float | None = None, target: str = "") -> float:
    mpps, (near, far) = sorted(both.flood() for _ in range(3))[1]
    share = f", {mpps / base:4.0%}" if base else ""
    show(what, f"{mpps:.1f} Mpps{share}; cycles: {far:.0f} at the chain, {near:.0f} at the rest", target)
    return mpps


def rates(chain: str, size: int) -> None:
    with pair(PLAIN, chain, 10_000, size) as both:
        plain = rate(f"{chain}, {size} B: plain", both)
    with pair(ACTORS, chain, 10_000, size) as both:
        alone = rate("  in a runtime", both, plain, "80%")
        both.far.write("r0.replica", "1")
        rate("  with a replica", both, alone, "60%")


def move(both: Pair, source: str, target: int, flows: int, batch: int) -> float:
    seconds = 0.1 + flows * (5e-6 if batch == 1 else 1e-6)
    both.at(source).write(f"{source}.batch", str(batch))
    both.near.write("g.begin", f"RATE 1e6, DURATION {seconds}s")
    time.sleep(0.02)
    both.at(source).write(f"{source}.migrate", str(target))
    both.finish()
    while both.workload(source)["migrating"]:
        time.sleep(0.02)
    counts, workload = both.counts(), both.workload(source)
    found = (
        f"{workload['migrated']:,} in {workload['migration_ms']:.1f} ms; {counts['offered'] - counts['received']} lost"
    )
    found += f", sent up to {counts['worst_lateness_ns'] / 1e6:.1f} ms late"
    show(
        f"migration under 1 Mpps, {batch} in a message",
        found,
        "50 ms, 0 lost" if flows == 100_000 and batch > 1 else "",
    )
    return float(workload["migration_ms"])


def migration() -> None:
    with pair(ACTORS, "Translate", 100_000) as both:
        batched, single = ([move(both, *way, 100_000, batch) for way in (("r0", 1), ("r1", 0))] for batch in (256, 1))
    show("  batched against one flow in a message", f"{statistics.mean(single) / statistics.mean(batched):.1f}x", "5x")
    with pair(ACTORS, "Translate", 1_000_000) as both:
        move(both, "r0", 1, 1_000_000, 256)


def recovery() -> None:
    for flows in (100_000, 1_000_000):
        with pair(ACTORS, "Translate", flows) as both:
            both.far.write("r0.replica", "1")
            while not both.workload("r0")["protected"]:
                time.sleep(0.01)
            both.view(2, ["switch", "r1", "r2"], "")
            both.near.write("r1.replica", "2")
            both.near.write("r1.recover", "0")
            while (workload := both.workload("r1"))["dead"]:
                time.sleep(0.02)
            found = f"{workload['recovered']:,} in {workload['recovery_ms']:.1f} ms"
            show("recovery, with the copy to a new replica", found, "30 ms" if flows == 100_000 else "")


if __name__ == "__main__":
    rates("Translate", 64)
    migration()
    recovery()
    rates("Inspect", 64)
    rates("Translate", 1024)
