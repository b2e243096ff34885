"""Measures functions and hand-overs on this machine, with traffic that is made inside weir-dp."""

import bisect
import itertools
import json
import os
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from weir.chain import click, policy
from weir.chain.branches import unjoined
from weir.chain.dataplane import Dataplane
from weir.chain.functions import Catalogue, Function
from weir.chain.graph import Graph, compile_policy
from weir.chain.layout import Kind, Layout, Options, lay_out
from weir.chain.model import BATCH, Costs, Observation
from weir.model.errors import BadInput, TestbedError

_PAIR = "A :: IPFilter(deny dst tcp port 23, allow all)\nB :: IPFilter(deny dst tcp port 23, allow all)\nA -> B"
_LIGHT_PPS = 200_000
_FLOODS = 3


class Bench:
    def __init__(self, dataplane: Dataplane, size: int = 64, seconds: float = 0.05) -> None:
        self.dataplane, self.size, self.seconds = dataplane, size, seconds

    def capacity(self, layout: Layout) -> float:
        """Packets a second. Those that a function drops count, since it has dealt with them."""
        reports = self._trials(layout, "TRACK false", "", _FLOODS)
        return float(statistics.median(report["offered"] / report["duration_ns"] * 1e9 for report in reports))

    def latency(self, layout: Layout, pps: float, burst: int) -> float:
        """The median, in seconds."""
        [report] = self._trials(layout, f"PACING burst, BURST {burst}", f", RATE {pps:f}, LATENCY true", 1)
        if not report["latency_ns"]:
            raise TestbedError("no packet came through the graph")
        counts = list(itertools.accumulate(count for _, count in report["latency_ns"]))
        return float(report["latency_ns"][bisect.bisect_left(counts, counts[-1] / 2)][0] / 1e9)

    def _trials(self, layout: Layout, traffic: str, load: str, count: int) -> list[dict[str, Any]]:
        """The first is a warm-up, and is left out."""
        queues = layout.cores if layout.kind == "run-to-completion" else 1
        generator = f"g :: TrafficGenerator(SIZE {self.size}, QUEUES {queues}, ACTIVE false, {traffic})"
        config = click.configuration([layout], f"{generator} -> MarkIPHeader(14)", "TrafficSink(g)")
        trial = f'writeq g.begin "DURATION {self.seconds}{load}"'
        steps = [trial, f"wait {self.seconds + 0.01}", "print $(g.report)"] * (count + 1)
        output = self.dataplane.run(*click.flags([layout]), config=f"{config}DriverManager({', '.join(steps)}, stop)")
        return [json.loads(line) for line in output.splitlines()[1:]]


def alone(function: Function | None) -> Layout:
    functions = {function.name: function} if function else {}
    stages = [[name] for name in functions]
    graph = Graph("", "-", "sound", functions, stages, unjoined(stages), [], [], {}, [], [])
    return lay_out(graph, "run-to-completion", Options())


def measure(functions: Iterable[Function], catalogue: Catalogue, size: int = 64) -> Costs:
    if len(os.sched_getaffinity(0)) < 2:
        raise TestbedError("measuring a hand-over between cores needs two of them")
    bench = Bench(catalogue.dataplane, size)
    hz = float(json.loads(catalogue.dataplane.run("-q", "-h", "stats", config="Idle"))["tsc_hz"])
    [pair] = compile_policy(policy.parse(_PAIR, catalogue))

    def observe(layout: Layout) -> Observation:
        single, batch = (hz * bench.latency(layout, _LIGHT_PPS, burst) for burst in (1, BATCH))
        return Observation(hz / bench.capacity(layout), single, batch)

    shapes: dict[str, tuple[Kind, bool]] = {
        "hop": ("pipeline", True),
        "fork": ("parallel", True),
        "copying_fork": ("parallel", False),
    }
    seen = {name: observe(lay_out(pair, kind, Options(reuse=reuse))) for name, (kind, reuse) in shapes.items()}
    seen["io"] = observe(alone(None))

    def cost(function: Function) -> float:
        return max(hz / bench.capacity(alone(function)) - seen["io"].busy, 0)

    return Costs.fit(hz, seen, cost(pair.functions["A"]), {function.name: cost(function) for function in functions})


def read_costs(path: Path, names: Iterable[str]) -> Costs:
    try:
        costs = Costs.model_validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"{path}: {'.'.join(map(str, first['loc'])) or 'costs'}: {first['msg']}") from None
    if missing := [name for name in names if name not in costs.functions]:
        raise BadInput(f"{path} has no cost for {', '.join(missing)}; run `weir chain measure` on this policy")
    return costs
