"""Predicts a layout's latency and capacity from measured costs, and chooses among the layouts.

A batch passes each stage whole, so its latency is the sum of the slowest branch or thread of each stage, and of the
hand-overs. Times are in cycles of the time-stamp counter.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat

from weir.chain.graph import Graph
from weir.chain.layout import KINDS, Layout, Options, Stage, lay_out

BATCH = 32
HEADROOM = 0.95
"""Above this share of its capacity, a layout is taken not to carry the load."""


class Overhead(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, frozen=True)

    busy: float = Field(ge=0)
    """For each packet, on the busiest thread."""
    single: float
    """The latency of a lone packet."""
    batch: float
    """And of a lone batch."""

    def latency(self, packets: float) -> float:
        return max(self.single + (self.batch - self.single) * (packets - 1) / (BATCH - 1), 0)

    def plus(self, other: Self, times: float = 1) -> Self:
        return type(self)(**{name: max(value + times * getattr(other, name), 0) for name, value in self})


NOTHING = Overhead(busy=0, single=0, batch=0)


class Costs(BaseModel):
    """What `weir chain measure` stores."""

    model_config = ConfigDict(allow_inf_nan=False)

    format: int = Field(2, le=2)
    hz: float = Field(gt=0)
    io: Overhead
    """Of a configuration without functions. The `busy` of the next four includes its own."""
    hop: Overhead
    fork: Overhead
    """Of two branches that only read."""
    copying_fork: Overhead
    writing_fork: Overhead | None = None
    branch: Overhead = NOTHING
    """What each further branch adds."""
    writer: Overhead = NOTHING
    """What it adds to merge a further writer's bytes."""
    functions: dict[str, NonNegativeFloat]
    """For each packet."""
    calls: dict[str, NonNegativeFloat] = {}
    """What a function takes beyond that, for each batch."""

    def renamed(self, sources: Mapping[str, str]) -> Self:
        """For other functions, each of which costs what its source does."""
        functions = {name: self.functions[source] for name, source in sources.items()}
        calls = {name: self.calls.get(source, 0) for name, source in sources.items()}
        return self.model_copy(update={"functions": functions, "calls": calls})


class Prediction(NamedTuple):
    layout: Layout
    mpps: float
    latency_us: float
    """The median. It is infinite if the load is too high."""


def _fork_overhead(stage: Stage, costs: Costs) -> Overhead:
    writers = [branch.profile for branch in stage.branches if branch.profile.changes]
    copies, writing = any(branch.copy != "none" for branch in stage.branches), costs.writing_fork or costs.copying_fork
    overhead = writing if writers else costs.copying_fork if copies else costs.fork
    for earlier in writers[:-1]:
        merges_bytes = earlier.writes - {"annotations"} and not earlier.resizes
        overhead = overhead.plus(costs.writer if merges_bytes else writing.plus(costs.fork, -1))
    return overhead.plus(costs.branch, max(len(stage.branches) - 2, 0))


def _stage_latency(stage: Stage, costs: Costs, packets: float) -> float:
    threads: defaultdict[int, float] = defaultdict(float)
    paths = []
    for branch in stage.branches:
        work = [packets * costs.functions[name] + costs.calls.get(name, 0) for name, _ in branch.steps]
        hops = sum(a.thread != b.thread for a, b in itertools.pairwise(branch.steps))
        paths.append(sum(work) + hops * costs.hop.latency(packets))
        for step, cycles in zip(branch.steps, work, strict=True):
            threads[step.thread] += cycles
    return max(*paths, *threads.values())


def _overheads(layout: Layout, costs: Costs) -> tuple[list[Overhead], float]:
    """Those on a packet's way, with `io` first, and the cycles for each packet of the busiest thread."""
    overheads, thread = [costs.io], 0
    spent, handing = defaultdict(float, {0: costs.io.busy}), set()
    for stage in layout.stages:
        if stage.mergers:
            overheads.append(_fork_overhead(stage, costs))
            spent[stage.exit] += max(overheads[-1].busy - costs.io.busy, 0)
        elif stage.exit != thread:
            overheads.append(costs.hop)
            handing |= {thread, stage.exit}
        thread = stage.exit
    for thread in handing:
        spent[thread] = max(spent[thread], costs.hop.busy)
    for name, thread in layout.threads.items():
        spent[thread] += costs.functions[name]
    return overheads, max(*spent.values(), 1)


def predict(layout: Layout, costs: Costs, pps: float, burst: int = BATCH, spread: bool = False) -> Prediction:
    """`burst` packets arrive together: at one of the port's queues, as a flow's do, or else `spread` over all."""
    overheads, busy = _overheads(layout, costs)
    replicas = layout.cores if layout.kind == "run-to-completion" and not layout.graph.units else 1
    capacity, rate = replicas * costs.hz / busy, pps / replicas / costs.hz
    if pps > HEADROOM * capacity:
        return Prediction(layout, capacity / 1e6, math.inf)
    burst = math.ceil(burst / replicas) if spread else burst
    # A thread takes at once all that came during its last round, and a packet waits for half of that round.
    # The two sides of a hand-over or a fork each spend half of it.
    fixed = max([costs.io.single, *(overhead.single / 2 for overhead in overheads[1:])])
    gathered = min(rate * fixed / (1 - rate * busy), BATCH)
    packets = max(min(burst, BATCH), gathered)
    cycles = (fixed + packets * busy) / 2 if gathered > burst else max(burst - BATCH, 0) * busy / 2
    cycles += sum(overhead.latency(packets) for overhead in overheads)
    cycles += sum(_stage_latency(stage, costs, packets) for stage in layout.stages)
    return Prediction(layout, capacity / 1e6, cycles / costs.hz * 1e6)


def rank(
    graph: Graph, options: Options, costs: Costs, pps: float | None, burst: int = BATCH, spread: bool = False
) -> list[Prediction]:
    """The three layouts, best first. Without a load, it is half of what the slowest carries."""
    layouts = [lay_out(graph, kind, options, costs.functions) for kind in KINDS]
    load = pps or min(predict(layout, costs, 0).mpps for layout in layouts) * 1e6 / 2
    predictions = [predict(layout, costs, load, burst, spread) for layout in layouts]
    return sorted(predictions, key=lambda prediction: (prediction.latency_us, -prediction.mpps))
