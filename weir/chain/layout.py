"""Puts a graph's functions on threads, and decides which get a copy of the packet."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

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


class Branch(NamedTuple):
    function: str
    thread: int
    copy: Copy = "none"


class Stage(NamedTuple):
    branches: list[Branch]
    mergers: list[int]
    """Their threads. Without any, the one function gets the packets themselves."""

    @property
    def exit(self) -> int:
        return self.mergers[0] if self.mergers else self.branches[0].thread


@dataclass(frozen=True)
class Layout:
    graph: Graph
    kind: Kind
    options: Options
    stages: list[Stage]
    cores: int

    def as_json(self) -> dict[str, Any]:
        branches = [branch for stage in self.stages for branch in stage.branches]
        return {
            "layout": self.kind,
            "cores": self.cores,
            "threads": {branch.function: branch.thread for branch in branches},
            "copies": {branch.function: branch.copy for branch in branches if branch.copy != "none"},
        }


def lay_out(graph: Graph, kind: Kind, options: Options, cycles: Mapping[str, float] | None = None) -> Layout:
    """`cycles` is each function's cost, by which they are spread over too few cores. By default all cost the same."""
    costs = {name: max(cycles[name], 1) if cycles else 1 for name in graph.functions}
    cores = options.cores or (1 if kind == "run-to-completion" else max(len(costs), 1) + options.processes)
    cores = min(cores, MAX_THREADS)
    groups = graph.stages if kind == "parallel" else _in_sequence(graph)
    threads = _threads(groups, kind, cores, options.processes, costs)
    stages = []
    for index, group in enumerate(groups):
        profiles = [graph.functions[name].profile for name in group]
        if options.processes and profiles[0].emits:
            raise BadInput(f"{group[0]} may make packets of its own, which a process cannot hand back")
        merged = len(group) > 1 or options.processes or (options.check != "off" and not profiles[0].emits)
        copies: list[Copy] = _copies(profiles, options) if merged else ["none"]
        branches = [Branch(name, threads[name], copy) for name, copy in zip(group, copies, strict=True)]
        # Several mergers interleave flows, which would change what a later function's state comes to hold.
        later = [graph.functions[name].profile for each in groups[index + 1 :] for name in each]
        count = 1 if any(profile.keeps for profile in later) or kind != "parallel" else options.mergers
        first = 0 if options.processes else branches[0].thread
        stages.append(Stage(branches, [(first + merger) % cores for merger in range(count)] if merged else []))
    return Layout(graph, kind, options, stages, cores)


def _in_sequence(graph: Graph) -> list[list[str]]:
    """Priority rules still need a merger, to settle who wins."""
    units = {name: unit for unit in graph.units for name in unit}
    names = itertools.chain(*graph.stages)
    return [list(unit) for unit in dict.fromkeys(units.get(name, (name,)) for name in names)]


def _threads(
    groups: list[list[str]], kind: Kind, cores: int, processes: bool, costs: dict[str, float]
) -> dict[str, int]:
    names = list(itertools.chain(*groups))
    if processes:  # the first core splits and merges
        return {name: 1 + index % (cores - 1) if cores > 1 else 0 for index, name in enumerate(names)}
    if kind == "run-to-completion":
        return dict.fromkeys(names, 0)
    if cores >= len(names):
        return {name: index for index, name in enumerate(names)}
    if kind == "pipeline":
        return dict(zip(names, _cut([costs[name] for name in names], cores), strict=True))
    threads = {}
    for group in groups:
        loads = [0.0] * cores
        for name in sorted(group, key=costs.__getitem__, reverse=True):
            threads[name] = loads.index(min(loads))
            loads[threads[name]] += costs[name]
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
