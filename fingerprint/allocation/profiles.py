"""What a run of the `profiles` scenario says of each function, and what follows for a chain."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple, Self

import numpy as np

from weir.analysis.estimates import case_key
from weir.analysis.run import Run
from weir.fingerprint.allocation import steadiness
from weir.fingerprint.allocation.problem import Chain
from weir.fingerprint.allocation.steadiness import Disturbance, Outcome
from weir.model.errors import BadInput, suggestion
from weir.model.run import Level

BASE = "forward"
"""The function that does nothing, and so measures what a chain pays once: receiving, checking and sending."""
_FACTORS = ("function", "burst", "size", "company")


class Point(NamedTuple):
    """How a function or a chain behaves at a share of its capacity."""

    load: float
    loss: float
    p99_s: float
    backlog: float = 0
    """Packets that it must also get through, after the machine has stalled."""


class Curve(dict[int, dict[int, float]]):
    """Seconds of a core for each packet, by burst and frame size."""

    def at(self, burst: int, size: int) -> float:
        """At the nearest burst, and between the sizes."""
        if not self:
            return 0
        sizes, costs = zip(*sorted(self[min(self, key=lambda each: abs(each - burst))].items()), strict=True)
        return float(np.interp(size, sizes, costs))


@dataclass
class Profile:
    """Of one function."""

    cost: Curve = field(default_factory=Curve)
    shared: dict[int, Curve] = field(default_factory=dict)
    """What it costs more when so many of it take turns on a core."""
    neighbour: Curve = field(default_factory=Curve)
    """What it costs more when another core fills the cache and the memory bus."""
    points: dict[int, list[Point]] = field(default_factory=lambda: defaultdict(list))
    """By burst."""
    timed_size: int = 0
    """The largest frames that the points were taken with."""
    memory_bytes: float | None = None

    def p99_s(self, points: Sequence[Point], burst: int, size: int) -> float:
        """Larger frames wait longer by as much as they cost more."""
        dearer = self.cost.at(burst, size) / self.cost.at(burst, self.timed_size)
        return max(point.p99_s for point in points) * max(dearer, 1)


@dataclass
class Profiles:
    functions: dict[str, Profile]
    scenario: dict[str, Any] = field(default_factory=dict)
    machine: dict[float, Disturbance] = field(default_factory=dict)
    """By load."""
    usable: float = 1
    """The share of a predicted capacity that is counted on."""
    left_out: int = 0
    """The starts in a slow spell of the machine, which decide no cost and no headroom."""

    @classmethod
    def of(cls, run: Run) -> Self:
        declared = run.manifest.scenario.get("factors", {})
        if missing := [name for name in _FACTORS if name not in declared]:
            raise BadInput(f"{run.path} is not a run of `weir run profiles`: it has no factor {missing[0]!r}")
        starts = _starts(run)
        spell, capacities = steadiness.slow_spell(starts), defaultdict(list)
        for case, mpps in [*starts[: spell.start], *starts[spell.stop :]]:
            capacities[case].append(mpps)
        functions: dict[str, Profile] = defaultdict(Profile)
        for (name, burst, size, company), capacity in capacities.items():
            if not (alone := capacities.get((name, burst, size, "alone"))):
                continue
            profile, cost = functions[str(name).lower()], 1e-6 / median(capacity)
            if company == "alone":
                curve = profile.cost
            else:
                ways, cost = declared["company"][company].get("ways", 1), max(cost - 1e-6 / median(alone), 0)
                curve = profile.shared.setdefault(ways, Curve()) if ways > 1 else profile.neighbour
            costs = curve.setdefault(int(burst), {})
            costs[int(size)] = max(cost, costs.get(int(size), 0))
        if BASE not in functions:
            raise BadInput(f"{run.path} has no valid capacity for the function `{BASE}`, which every chain needs")
        found = cls(dict(functions), run.manifest.scenario, left_out=len(spell))
        found.usable = steadiness.usable(each for (*_, company), each in capacities.items() if company == "alone")
        found._add_points(run)
        found._add_memory(run)
        return found

    def _add_points(self, run: Run) -> None:
        began = {(*t["factors"].items(), t.get("repeat", 0)): t for t in run.trial_rows if "load" in t["factors"]}
        losses = {tuple(each.factors.items()): each.repeats for each in run.estimates if each.metric == "loss_percent"}
        cases = defaultdict(list)
        for p99 in (each for each in run.estimates if each.metric == "latency_p99_us" and each.repeats):
            factors, case = p99.factors, tuple(p99.factors.items())
            profile, level = self.functions.get(str(factors["function"]).lower()), str(factors.get("load"))
            if not (profile and level.endswith("%")):
                continue
            load, burst, size = float(level[:-1]) / 100, int(factors["burst"]), int(factors["size"])
            trials = [
                Outcome(row.get("started_at", 0), row["duration_s"], losses[case][repeat] / 100, value / 1e6)
                for repeat, value in p99.repeats.items()
                if (row := began.get((*case, repeat)))
            ]
            own = (steadiness.recurring(getattr(each, name) for each in trials) for name in ("loss", "p99_s"))
            profile.points[burst].append(Point(load, *own))
            profile.timed_size = max(profile.timed_size, size)
            cases[load].append((profile.cost.at(burst, size), trials))
        self.machine = {load: steadiness.disturbance(each) for load, each in cases.items()}

    def _add_memory(self, run: Run) -> None:
        if "memory_bytes" not in run.telemetry:
            return
        peaks = run.telemetry.query("role == 'dut'").groupby("started_at")["memory_bytes"].max()
        alone = run.trials.query("company == 'alone'")
        for name, peak in alone["started_at"].map(peaks).groupby(alone["function"]).max().dropna().items():
            if profile := self.functions.get(str(name).lower()):
                profile.memory_bytes = float(peak)

    def _parts(self, chain: Chain) -> list[Profile]:
        return [self.functions[name] for name in (BASE, *chain.functions)]

    def lacking(self, chain: Chain, needs_memory: bool = False) -> tuple[str, str] | None:
        """The key of a chain that these profiles do not cover, and why."""
        for name in chain.functions:
            if name not in self.functions:
                return "functions", f"there is no profile of {name!r}{suggestion(name, self.functions)}"
        if not self.bursts(chain):
            return "size", f"its functions have no profile at {chain.size} bytes or more; add that size to `profiles`"
        if needs_memory and self.memory_bytes(chain) is None:
            return "functions", "the profiles do not tell their memory; take them with telemetry, or give its `memory`"
        return None

    def bursts(self, chain: Chain) -> list[int]:
        """Those that were measured for all its functions, at its frame size or beyond."""
        parts = self._parts(chain)
        return [
            burst for burst in sorted(parts[0].cost) if all(chain.size <= max(p.cost.get(burst, [0])) for p in parts)
        ]

    def most_sharing(self, chain: Chain) -> int:
        """Sharing is never planned beyond what was measured."""
        return max(_degrees(self._parts(chain)), default=1)

    def cost(self, chain: Chain, burst: int, ways: int = 1, neighbours: bool = False) -> float:
        """The base once, what each function adds to it, and the same again for the interference."""
        parts = self._parts(chain)
        cost = _chained([part.cost.at(burst, chain.size) for part in parts])
        cost += _crowding(parts, burst, chain.size, ways)
        return cost + (_chained([part.neighbour.at(burst, chain.size) for part in parts]) if neighbours else 0)

    def memory_bytes(self, chain: Chain) -> float | None:
        """What it needs beyond a dataplane that only forwards."""
        if chain.memory is not None:
            return chain.memory
        parts = self._parts(chain)
        known = [part.memory_bytes for part in parts if part.memory_bytes is not None]
        return _chained(known) - known[0] if len(known) == len(parts) else None

    def behaviour(self, chain: Chain, burst: int) -> list[Point]:
        """A chain is taken to lose as much as its worst function, and to be as slow as all of them in a row."""
        parts = self._parts(chain)[1:]
        curves = [part.points.get(burst, []) for part in parts]
        points = []
        for load in sorted(set.intersection(*({point.load for point in curve} for curve in curves))):
            here = [[point for point in curve if point.load == load] for curve in curves]
            machine = self.machine.get(load, Disturbance())
            loss = max(point.loss for each in here for point in each) + machine.loss
            p99 = sum(part.p99_s(each, burst, chain.size) for part, each in zip(parts, here, strict=True))
            points.append(Point(load * self.usable, loss, p99, machine.backlog))
        return points


def _starts(run: Run) -> list[tuple[tuple[Level, ...], float]]:
    """The case and the Mpps of each start that has a capacity, in the order in which they ran."""
    order = {(case_key(row["factors"]), row.get("repeat", 0)): number for number, row in enumerate(run.trial_rows)}
    found = [
        (order.get((case_key(each.factors), repeat), 0), tuple(each.factors[name] for name in _FACTORS), mpps)
        for each in run.estimates
        if each.metric == "mpps" and "load" not in each.factors
        for repeat, mpps in each.repeats.items()
        if mpps
    ]
    return [(case, mpps) for _, case, mpps in sorted(found, key=lambda start: start[0])]


def _chained(amounts: Sequence[float]) -> float:
    """The base's, and what the functions add to it."""
    base, *functions = amounts
    return base + sum(max(amount - base, 0) for amount in functions)


def _degrees(parts: Sequence[Profile]) -> list[int]:
    return sorted(set.intersection(*(set(part.shared) for part in parts)))


def _crowding(parts: Sequence[Profile], burst: int, size: int, ways: int) -> float:
    """What a chain costs more for the other chains on its core, and for its own functions' company in the cache.

    To a function, each other chain counts as a copy of itself. So does as much state of its own chain as it has itself.
    """
    if not (degrees := _degrees(parts)):
        return 0
    base, *extras = (np.array([part.shared[degree].at(burst, size) for degree in degrees]) for part in parts)
    # Reading several queues costs as much for two as for more.
    cost = base[: np.searchsorted(degrees, ways) + 1].max() if ways > 1 else 0
    states = [max((part.memory_bytes or 0) - (parts[0].memory_bytes or 0), 0) for part in parts[1:]]
    for extra, state in zip(extras, states, strict=True):
        copies = ways + (sum(states) - state) / max(state, 1)
        cost += np.interp(copies, [1, *degrees], np.maximum.accumulate([0, *(extra - base)]))
    return float(cost)
