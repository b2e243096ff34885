"""Predicts a layout's latency and capacity from measured costs, and chooses among the layouts.

A batch passes each stage whole, so its latency is the sum of the slowest thread of each stage, and of the hand-overs.
Times are in cycles of the time-stamp counter.
"""

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple, Self

from pydantic import BaseModel, Field

from weir.chain.graph import Graph
from weir.chain.layout import KINDS, Layout, Options, lay_out

BATCH = 32
HEADROOM = 0.95
"""Above this share of its capacity, a layout is taken not to carry the load."""


class Observation(NamedTuple):
    """Of one layout: cycles for each packet under a flood, and the latency of a lone packet and of a lone batch."""

    busy: float
    single: float
    batch: float


class Overhead(BaseModel):
    busy: float = Field(ge=0)
    """For each packet, on the busiest thread."""
    single: float
    batch: float

    def latency(self, packets: float) -> float:
        return max(self.single + (self.batch - self.single) * (packets - 1) / (BATCH - 1), 0)


class Costs(BaseModel):
    """What `weir chain measure` stores."""

    format: int = Field(1, le=1)
    hz: float = Field(gt=0)
    io: Overhead
    """Of a configuration without functions."""
    hop: Overhead
    fork: Overhead
    copying_fork: Overhead
    functions: dict[str, float]

    @classmethod
    def fit(cls, hz: float, seen: Mapping[str, Observation], each: float, functions: Mapping[str, float]) -> Self:
        """`seen` has `io`, and for the other overheads two functions that cost `each` on two cores."""
        io = seen["io"]

        def beyond(name: str, in_sequence: int) -> Overhead:
            work = in_sequence * each
            return Overhead(
                busy=max(seen[name].busy - each, 0),
                single=seen[name].single - io.single - work,
                batch=seen[name].batch - io.batch - work * BATCH,
            )

        others = {"hop": beyond("hop", 2), "fork": beyond("fork", 1), "copying_fork": beyond("copying_fork", 1)}
        return cls(hz=hz, io=Overhead(**io._asdict()), functions=dict(functions), **others)


class Prediction(NamedTuple):
    layout: Layout
    mpps: float
    latency_us: float
    """The median. It is infinite if the load is too high."""


def predict(layout: Layout, costs: Costs, pps: float, burst: int = BATCH) -> Prediction:
    """`burst` packets arrive together."""
    overheads, work, thread = [costs.io], 0.0, 0
    loads: Counter[int] = Counter()
    for stage in layout.stages:
        here: Counter[int] = Counter()
        for step in stage.steps:
            here[step.thread] += round(costs.functions[step.function])
        loads.update(here)
        work += max(here.values())
        if stage.mergers:
            copies = any(branch.copy != "none" for branch in stage.branches)
            overheads.append(costs.copying_fork if copies else costs.fork)
        elif stage.exit != thread:
            overheads.append(costs.hop)
        thread = stage.exit

    replicas = layout.cores if layout.kind == "run-to-completion" and not layout.graph.units else 1
    busy = max(max(loads.values(), default=0) + max(overhead.busy for overhead in overheads), 1)
    capacity, rate = replicas * costs.hz / busy, pps / replicas / costs.hz
    if pps > HEADROOM * capacity:
        return Prediction(layout, capacity / 1e6, math.inf)
    # A thread takes at once all that came during its last round, and a packet waits for half of that round.
    fixed = max(overhead.single for overhead in overheads)
    gathered = min(rate * fixed / (1 - rate * busy), BATCH)
    packets = max(min(burst, BATCH), gathered)
    waiting = (fixed + packets * busy) / 2 if gathered > burst else max(burst - BATCH, 0) * busy / 2
    cycles = sum(overhead.latency(packets) for overhead in overheads) + packets * work + waiting
    return Prediction(layout, capacity / 1e6, cycles / costs.hz * 1e6)


def rank(graph: Graph, options: Options, costs: Costs, pps: float | None, burst: int = BATCH) -> list[Prediction]:
    """The three layouts, best first. Without a load, it is half of what the slowest carries."""
    layouts = [lay_out(graph, kind, options, costs.functions) for kind in KINDS]
    load = pps or min(predict(layout, costs, 0).mpps for layout in layouts) * 1e6 / 2
    predictions = [predict(layout, costs, load, burst) for layout in layouts]
    return sorted(predictions, key=lambda prediction: (prediction.latency_us, -prediction.mpps))
