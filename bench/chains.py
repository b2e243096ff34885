"""Parallel chains against their targets, on two cores, with traffic that is made inside weir-dp.

Name `latency`, `copying` or `choice` to run only that part, and numbers to choose the cycles of the last.
With `asleep`, the CPUs may sleep between starts, and so a hypervisor may move them.
"""

import json
import statistics
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

from _docs import publish, table

from weir.chain import model, policy
from weir.chain.awake import awake
from weir.chain.functions import Catalogue
from weir.chain.graph import Graph, compile_policy
from weir.chain.layout import KINDS, Layout, Options, lay_out
from weir.chain.measure import Bench, Load, measure

CATALOGUE = Catalogue()
BENCH = Bench(CATALOGUE.dataplane)
TWO_CORES = Options(cores=2)
STARTS = 3
PPS = 400_000  # half of what two cores carry at 3,000 cycles a function
ARRIVALS = {"Single packets": Load(PPS, 1), "Bursts of 32": Load(PPS, 32), "Spread bursts": Load(PPS, 32, spread=True)}


def pair(cycles: int) -> Graph:
    """As in the paper: firewalls that then spin."""
    function = f"IPFilter(deny dst tcp port 23, allow all) -> SpendCycles({cycles})"
    return compile_policy(policy.parse(f"A :: {function}\nB :: {function}\nA -> B", CATALOGUE))[0]


def medians(layouts: Sequence[Layout], *loads: Load) -> list[list[float]]:
    """For each load, each layout's result. The layouts take turns."""
    starts = [[BENCH.run(layout, *loads) for layout in layouts] for _ in range(STARTS)]
    return [
        [statistics.median(start[layout][load] for start in starts) for layout in range(len(layouts))]
        for load in range(len(loads))
    ]


def latency() -> str:
    layouts = [lay_out(pair(3000), kind, TWO_CORES) for kind in ("pipeline", "parallel")]
    [[serial, parallel]] = medians(layouts, Load())
    found = medians(layouts, Load(serial / 2, 32), Load(serial / 2, 1))
    rows = [
        [
            f"Median latency, {name}",
            f"{before * 1e6:.2f} µs",
            f"{after * 1e6:.2f} µs",
            f"{1 - after / before:.1%} less",
            goal,
        ]
        for (name, goal), (before, after) in zip(
            [("bursts of 32", "45% less"), ("single packets", "")], found, strict=True
        )
    ]
    rows.append(
        ["Capacity", f"{serial / 1e6:.3f} Mpps", f"{parallel / 1e6:.3f} Mpps", f"{parallel / serial:.1%}", "90%"]
    )
    return table(["", "Pipeline", "Parallel", "That is", "Target"], rows)


def cycles_of(path: str, rest: str = "") -> float:
    generator = "g :: TrafficGenerator(SIZE 1500, PAYLOAD untouched, TRACK false, DURATION 0.2, STOP true, DRAIN 0)"
    config = f"{generator} -> MarkIPHeader(14) -> {path} -> Discard; {rest} DriverManager(pause, print $(g.counts))"
    report = json.loads(CATALOGUE.dataplane.run(config=f"{config[:-1]}, print $(stats))").replace("}\n{", ",", 1))
    return float(report["duration_ns"] * report["tsc_hz"] / 1e9 / report["offered"])


def copying() -> str:
    """On one thread, so that nothing is hidden by overlap. The cost is what each adds to the plain chain."""
    reader, writer = "Monitor", "LoadBalancer(172.16.0.1, 172.16.0.2)"
    nfp = f"s :: NFPSplit -> NFPRuntime(0, COPY none) -> {reader} -> m :: NFPMerge"
    graphs = {
        "plain": (f"{reader} -> {writer}", ""),
        "nfp": (nfp, f"s [1] -> NFPRuntime(0, COPY header) -> {writer} -> [1] m;"),
        "parabox": ("b :: ParaBox(1+2)", f"b [1] -> {reader} -> [1] b; b [2] -> {writer} -> [2] b;"),
    }
    starts = [[cycles_of(*graph) for graph in graphs.values()] for _ in range(STARTS)]
    plain, *both = map(statistics.median, zip(*starts, strict=True))
    ours, theirs = (cycles - plain for cycles in both)
    row = ["Cycles for each packet", f"{theirs:.0f}", f"{ours:.0f}", f"{ours / theirs:.0%}", "50%"]
    return table(["", "ParaBox", "NFP", "That is", "Target"], [row])


def choice() -> str:
    """The choice is made before any layout of the pair has run, from the costs that `weir chain measure` finds."""
    wanted = [int(word) for word in sys.argv if word.isdigit()] or [0, 30, 100, 300, 1000, 3000]
    graphs = {str(cycles): pair(cycles) for cycles in wanted}
    costs = measure([replace(graph.functions["A"], name=f"f{cycles}") for cycles, graph in graphs.items()], CATALOGUE)
    rows, worst = [], 0.0
    for cycles, graph in graphs.items():
        known = costs.renamed(dict.fromkeys("AB", f"f{cycles}"))
        results = medians([lay_out(graph, kind, TWO_CORES) for kind in KINDS], *ARRIVALS.values())
        for (name, load), found in zip(ARRIVALS.items(), results, strict=True):
            chosen = KINDS.index(model.rank(graph, TWO_CORES, known, *load)[0].layout.kind)
            cells = [f"**{each * 1e6:.2f}**" if n == chosen else f"{each * 1e6:.2f}" for n, each in enumerate(found)]
            worst = max(worst, excess := found[chosen] / min(found) - 1)
            rows.append([name, cycles, *cells, f"{excess:.1%}"])
    rows.sort(key=lambda row: list(ARRIVALS).index(row[0]))
    summary = (
        f"The choice is at most {worst:.1%} over the best (target: 10%). "
        f"A fork cost {costs.fork.single:,.0f} cycles for a packet, and {costs.fork.batch:,.0f} for 32."
    )
    return f"{table(['Arrivals', 'Cycles', *map(str.capitalize, KINDS), 'Over the best'], rows)}\n\n{summary}"


if __name__ == "__main__":
    parts = [part for part in (latency, copying, choice) if part.__name__ in sys.argv] or [latency, copying, choice]
    with nullcontext() if "asleep" in sys.argv else awake():
        for part in parts:
            print(markdown := part(), end="\n\n", flush=True)
            if len(sys.argv) == 1:
                publish("chains.md", part.__name__, markdown)
