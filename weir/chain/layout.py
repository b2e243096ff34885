"""Puts a graph's functions on threads, and decides which get a copy of the packet."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any, Literal, NamedTuple

from weir.chain.branches import Fork, unjoined
from weir.chain.graph import Graph
from weir.chain.profile import Profile, can_write_in_place
from weir.model.errors import BadInput

Kind = Literal["run-to-completion", "pipeline", "parallel"]
KINDS: tuple[Kind, ...] = ("run-to-completion", "pipeline", "parallel")
Copy = Literal["none", "header", "whole"]
MAX_THREADS = 64


@dataclass(frozen=True)
class Options:
    cores: int | None = None
    """By default one for each function."""
    reuse: bool = True
    header_only: bool = True
    mergers: int = 1
    processes: bool = False
    check: Literal["off", "stop", "observe"] = "off"
    timeout: float | None = None
    """Seconds for which a full stage holds its sender up."""
    patience: float | None = None
    """Seconds after which a function that keeps its thread is given up."""


class Step(NamedTuple):
    function: str
    thread: int


class Branch(NamedTuple):
    steps: list[Step]
    copy: Copy
    profile: Profile


class Stage(NamedTuple):
    branches: list[Branch]
    mergers: list[int]
    """Their threads. Without any, the one function gets the packets themselves."""

    @property
    def steps(self) -> list[Step]:
        return [step for branch in self.branches for step in branch.steps]

    @property
    def exit(self) -> int:
        return self.mergers[0] if self.mergers else self.steps[0].thread


@dataclass(frozen=True)
class Layout:
    graph: Graph
    kind: Kind
    options: Options
    stages: list[Stage]
    cores: int

    @property
    def threads(self) -> dict[str, int]:
        return dict(step for stage in self.stages for step in stage.steps)

    @property
    def copies(self) -> dict[str, Copy]:
        """By the first function of the branch that gets one."""
        branches = (branch for stage in self.stages for branch in stage.branches)
        return {branch.steps[0].function: branch.copy for branch in branches if branch.copy != "none"}

    @property
    def forks(self) -> list[Fork]:
        return [[[step.function for step in branch.steps] for branch in stage.branches] for stage in self.stages]

    def as_json(self) -> dict[str, Any]:
        return {"layout": self.kind, "cores": self.cores, "threads": self.threads, "copies": self.copies}


def lay_out(graph: Graph, kind: Kind, options: Options, cycles: Mapping[str, float] | None = None) -> Layout:
    """`cycles` is each function's cost, by which they are spread over too few cores. By default all cost the same."""
    costs = {name: max(cycles[name], 1) if cycles else 1 for name in graph.functions}
    cores = options.cores or (1 if kind == "run-to-completion" else max(len(costs), 1) + options.processes)
    cores = min(cores, MAX_THREADS)
    # A checked function needs a copy of its own, so it shares no branch.
    side_by_side = graph.forks if options.check == "off" else unjoined(graph.stages)
    groups = side_by_side if kind == "parallel" else unjoined(_in_sequence(graph))
    threads = _threads(groups, kind, cores, options.processes, costs)
    stages = []
    for index, group in enumerate(groups):
        profiles = [reduce(or_, (graph.functions[name].profile for name in names)) for names in group]
        if options.processes and profiles[0].emits:
            raise BadInput(f"{group[0][0]} may make packets of its own, which a process cannot hand back")
        merged = len(group) > 1 or options.processes or (options.check != "off" and not profiles[0].emits)
        copies: list[Copy] = _copies(profiles, options) if merged else ["none"]
        steps = [[Step(name, threads[name]) for name in names] for names in group]
        branches = list(map(Branch, steps, copies, profiles, strict=True))
        # Several mergers interleave flows, which would change what a later function's state comes to hold.
        later = [graph.functions[name].profile for name in _names(groups[index + 1 :])]
        count = 1 if any(profile.keeps for profile in later) or kind != "parallel" else options.mergers
        first = 0 if options.processes else steps[0][-1].thread
        stages.append(Stage(branches, [(first + merger) % cores for merger in range(count)] if merged else []))
    return Layout(graph, kind, options, stages, cores)


def _in_sequence(graph: Graph) -> list[list[str]]:
    """Priority rules still need a merger, to settle who wins."""
    units = {name: unit for unit in graph.units for name in unit}
    names = itertools.chain(*graph.stages)
    return [list(unit) for unit in dict.fromkeys(units.get(name, (name,)) for name in names)]


def _names(groups: list[Fork]) -> list[str]:
    return [name for group in groups for branch in group for name in branch]


def _threads(groups: list[Fork], kind: Kind, cores: int, processes: bool, costs: dict[str, float]) -> dict[str, int]:
    names = _names(groups)
    if processes:  # the first core splits and merges
        return {name: 1 + index % (cores - 1) if cores > 1 else 0 for index, name in enumerate(names)}
    if kind == "run-to-completion":
        return dict.fromkeys(names, 0)
    if cores >= len(names):
        return {name: index for index, name in enumerate(names)}
    if kind == "pipeline":
        return dict(zip(names, _cut([costs[name] for name in names], cores), strict=True))
    return _share(groups, cores, costs)


def _share(groups: list[Fork], cores: int, costs: dict[str, float]) -> dict[str, int]:
    """Evens out each stage, for latency, and then the whole, for capacity. A lone function needs no hand-over."""
    threads: dict[str, int] = {}
    totals, last = [0.0] * cores, 0
    for group in groups:
        loads = [0.0] * cores
        for branch in sorted(group, key=lambda branch: -sum(map(costs.__getitem__, branch))):
            thread = min(zip(loads, totals, range(cores), strict=True))[-1] if len(group) > 1 else last
            threads |= dict.fromkeys(branch, thread)
            loads[thread] += (cost := sum(map(costs.__getitem__, branch)))
            totals[thread] += cost
        last = threads[group[0][-1]]
    return threads


def _cut(costs: list[float], cores: int) -> list[int]:
    """Cuts a chain into at most that many runs, of which the dearest is as cheap as it can be."""

    def runs(limit: float) -> list[int]:
        threads, thread, load = [], 0, 0.0
        for cost in costs:
            thread, load = (thread + 1, cost) if load + cost > limit else (thread, load + cost)
            threads.append(thread)
        return threads

    sums = {total for start in range(len(costs)) for total in itertools.accumulate(costs[start:])}
    return next(threads for limit in sorted(sums) if limit >= max(costs) and (threads := runs(limit))[-1] < cores)


def _copies(profiles: list[Profile], options: Options) -> list[Copy]:
    if options.check != "off":
        return ["whole"] * len(profiles)
    copies: list[Copy] = []
    for index, profile in enumerate(profiles):
        if profile.changes:
            others = profiles[:index] + profiles[index + 1 :]
            shares = options.reuse and not options.processes and can_write_in_place(profile, others)
        else:
            shares = options.reuse or "none" not in copies
        header = options.header_only and "payload" not in profile.reads | profile.writes
        copies.append("none" if shares else "header" if header else "whole")
    return copies
