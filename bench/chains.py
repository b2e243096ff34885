"""Parallel chains against their targets, on two cores, with traffic that is made inside weir-dp.

Name `latency`, `copying` or `choice` to run only that part, and numbers to choose the cycles of the last.
"""

import json
import statistics
import sys
from dataclasses import replace

from weir.chain import model, policy
from weir.chain.functions import Catalogue
from weir.chain.graph import Graph, compile_policy
from weir.chain.layout import KINDS, Options, lay_out
from weir.chain.measure import Bench, measure

CATALOGUE = Catalogue()
BENCH = Bench(CATALOGUE.dataplane)
TWO_CORES = Options(cores=2)
LOAD = 400_000  # packets a second: half of what two cores carry at 3,000 cycles a function


def pair(cycles: int) -> Graph:
    """As in the paper: firewalls that then spin."""
    function = f"IPFilter(deny dst tcp port 23, allow all) -> SpendCycles({cycles})"
    return compile_policy(policy.parse(f"A :: {function}\nB :: {function}\nA -> B", CATALOGUE))[0]


def latency() -> None:
    layouts = [lay_out(pair(3000), kind, TWO_CORES) for kind in ("pipeline", "parallel")]
    serial, parallel = map(BENCH.capacity, layouts)
    print(f"capacity: {parallel / 1e6:.3f} against {serial / 1e6:.3f} Mpps, {parallel / serial:.1%} (target: 90%)")
    for burst, target in [(32, " (target: 45%)"), (1, "")]:
        before, after = (BENCH.latency(layout, serial / 2, burst) * 1e6 for layout in layouts)
        print(
            f"bursts of {burst}, half load: {after:.2f} against {before:.2f} µs, {1 - after / before:.1%} less{target}"
        )


def cycles_of(path: str, rest: str = "") -> float:
    generator = "g :: TrafficGenerator(SIZE 1500, PAYLOAD untouched, TRACK false, DURATION 0.2, STOP true, DRAIN 0)"
    config = f"{generator} -> MarkIPHeader(14) -> {path} -> Discard; {rest} DriverManager(pause, print $(g.counts))"
    report = json.loads(CATALOGUE.dataplane.run(config=f"{config[:-1]}, print $(stats))").replace("}\n{", ",", 1))
    return float(report["duration_ns"] * report["tsc_hz"] / 1e9 / report["offered"])


def copying() -> None:
    """On one thread, so that nothing is hidden by overlap. The cost is what each adds to the plain chain."""
    reader, writer = "Monitor", "LoadBalancer(172.16.0.1, 172.16.0.2)"
    nfp = f"s :: NFPSplit -> NFPRuntime(0, COPY none) -> {reader} -> m :: NFPMerge"
    graphs = {
        "plain": (f"{reader} -> {writer}", ""),
        "nfp": (nfp, f"s [1] -> NFPRuntime(0, COPY header) -> {writer} -> [1] m;"),
        "parabox": ("b :: ParaBox(1+2)", f"b [1] -> {reader} -> [1] b; b [2] -> {writer} -> [2] b;"),
    }
    plain, *both = (statistics.median(cycles_of(*graph) for _ in range(3)) for graph in graphs.values())
    ours, theirs = (cycles - plain for cycles in both)
    print(
        f"copy and merge, 1,500 bytes: NFP {ours:.0f} cycles, ParaBox {theirs:.0f}, {ours / theirs:.0%} (target: 50%)"
    )


def choice() -> None:
    wanted = [word for word in sys.argv if word.isdigit()]
    graphs = {cycles: pair(cycles) for cycles in map(int, wanted or (0, 30, 100, 300, 1000, 3000))}
    print("cycles burst  " + "".join(f"{kind:>19}" for kind in KINDS) + "  chosen, over the best (target: 10%)")
    measured = measure(
        [replace(graph.functions["A"], name=f"f{cycles}") for cycles, graph in graphs.items()], CATALOGUE
    )
    for cycles, graph in graphs.items():
        costs = measured.model_copy(update={"functions": dict.fromkeys("AB", measured.functions[f"f{cycles}"])})
        for burst in (32, 1):
            chosen = model.rank(graph, TWO_CORES, costs, LOAD, burst)[0].layout.kind
            # A virtual machine's cores may be nearer or further apart at each start.
            starts = [[BENCH.latency(lay_out(graph, kind, TWO_CORES), LOAD, burst) for kind in KINDS] for _ in range(3)]
            found = {kind: statistics.median(start[n] for start in starts) * 1e6 for n, kind in enumerate(KINDS)}
            row = "".join(f"{each:16.2f} µs" for each in found.values())
            print(f"{cycles:6} {burst:5}  {row}  {chosen}, {found[chosen] / min(found.values()) - 1:.1%}", flush=True)


if __name__ == "__main__":
    for part in (latency, copying, choice):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
