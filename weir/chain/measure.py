"""Measures functions and hand-overs on this machine, with traffic that is made inside weir-dp."""

import bisect
import itertools
import json
import os
import statistics
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from weir.chain import click, probes
from weir.chain.awake import awake
from weir.chain.branches import unjoined
from weir.chain.dataplane import Dataplane
from weir.chain.functions import Catalogue, Function, key
from weir.chain.graph import Graph
from weir.chain.layout import Layout, Options, lay_out
from weir.chain.model import BATCH, HEADROOM, Costs, Overhead
from weir.model.errors import BadInput, TestbedError

_LIGHT_PPS = 100_000
_TRIALS = 3
_STARTS = 3
_ON_DEMAND = "ACTIVE false, STOP true, DRAIN 1ms"


class Load(NamedTuple):
    pps: float | None = None
    """Without it, a flood."""
    burst: int = BATCH
    spread: bool = False
    """Whether a burst is shared among the port's queues. Otherwise each gets whole bursts."""


class Bench:
    def __init__(self, dataplane: Dataplane, size: int = 64, seconds: float = 0.01) -> None:
        self.dataplane, self.size, self.seconds = dataplane, size, seconds

    def run(self, layout: Layout, *loads: Load) -> list[float]:
        """In one start: for a flood the packets a second, and for any other load the median latency in seconds."""
        queues = layout.cores if layout.kind == "run-to-completion" else 1
        # A flood fills the functions' tables and touches the buffers, which the first trial would otherwise pay for.
        everything = [Load(), *loads]
        parts, steps = [], []
        for n, (pps, burst, spread) in enumerate(everything):
            traffic = f"PACING burst, BURST {-(-burst // queues) if spread else burst}" if pps else "TRACK false"
            generator = f"TrafficGenerator(SIZE {self.size}, QUEUES {queues}, {_ON_DEMAND}, {traffic})"
            parts.append(f"g@{n} :: {generator} -> g@in; g@out [{n}] -> TrafficSink(g@{n});")
            if queues == 1:  # the layouts take packets to come from thread 0
                parts.append(f"StaticThreadSched(g@{n} 0);")
            trial = f"DURATION {self.seconds}" + (f", RATE {pps:f}, LATENCY true" if pps else "")
            once = [f'writeq g@{n}.begin "{trial}"', "pause", f"print $(g@{n}.report)"]
            steps += [f"write g@out.switch {n}", *once * _TRIALS]
        config = click.configuration([layout], "g@in :: MarkIPHeader(14)", "g@out :: Switch")
        config += f"{''.join(parts)} DriverManager({', '.join(steps)}, stop)"
        reports = map(json.loads, self.dataplane.run(*click.flags([layout]), config=config).splitlines())
        return [statistics.median(_result(next(reports), load) for _ in range(_TRIALS)) for load in everything][1:]


def _result(report: dict[str, Any], load: Load) -> float:
    if not load.pps:  # packets that a function drops count, since it has dealt with them
        return float(report["offered"] / max(report["duration_ns"], 1) * 1e9)
    counts = list(itertools.accumulate(count for _, count in report["latency_ns"]))
    return float(report["latency_ns"][bisect.bisect_left(counts, counts[-1] / 2)][0] / 1e9) if counts else 0


def alone(function: Function | None) -> Layout:
    functions = {function.name: function} if function else {}
    stages = [[name] for name in functions]
    graph = Graph("", "-", "sound", functions, stages, unjoined(stages), [], [], {}, [], [])
    return lay_out(graph, "run-to-completion", Options())


def observe(bench: Bench, hz: float, layouts: Mapping[str, Layout], starts: int) -> dict[str, Overhead]:
    """The starts take turns, so that a change of the machine meets all layouts alike."""
    loads = [Load(), Load(_LIGHT_PPS, 1), Load(_LIGHT_PPS, BATCH)]
    rounds = [[bench.run(layout, *loads) for layout in layouts.values()] for _ in range(starts)]
    seen = {}
    for name, results in zip(layouts, zip(*rounds, strict=True), strict=True):
        pps, single, batch = map(statistics.median, zip(*results, strict=True))
        if not pps:
            raise TestbedError(f"{name} took no packet in {bench.seconds} s; measuring needs two idle cores")
        # The latency of a function that cannot carry even that load is its queue's.
        light = pps * HEADROOM > _LIGHT_PPS
        seen[name] = Overhead(busy=hz / pps, single=hz * single * light, batch=hz * batch * light)
    return seen


def measure(functions: Iterable[Function], catalogue: Catalogue, size: int = 64) -> Costs:
    if len(os.sched_getaffinity(0)) < 2:
        raise TestbedError("measuring a hand-over between cores needs two of them")
    bench = Bench(catalogue.dataplane, size)
    hz = float(json.loads(catalogue.dataplane.run("-q", "-h", "stats", config="Idle"))["tsc_hz"])
    # The mark keeps them apart from the probes' functions.
    wanted = {f"@{function.name}": function for function in functions}
    everyone = wanted | {name: catalogue.declared(name, text) for name, text in probes.FUNCTIONS.items()}
    with awake():
        each = observe(bench, hz, {name: alone(function) for name, function in everyone.items()}, 1)
        layouts = {name: probes.probe_layout(name, catalogue) for name in probes.PROBES}
        seen = observe(bench, hz, layouts | {"io": alone(None)}, _STARTS)
    return probes.fit(hz, seen["io"], seen, each).renamed({function.name: name for name, function in wanted.items()})


def read_costs(path: Path, names: Collection[str]) -> Costs:
    try:
        costs = Costs.model_validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"{path}: {'.'.join(map(str, first['loc'])) or 'costs'}: {first['msg']}") from None
    written = {key(name): name for name in costs.functions}
    if missing := [name for name in names if key(name) not in written]:
        raise BadInput(f"{path} has no cost for {', '.join(missing)}; run `weir chain measure` on this policy")
    return costs.renamed({name: written[key(name)] for name in names})
