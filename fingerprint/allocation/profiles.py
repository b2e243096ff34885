"""What a run of the `profiles` scenario says of each function, and what follows for a chain."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from weir.analysis.run import Run
from weir.fingerprint.allocation.problem import Chain
from weir.model.errors import BadInput, suggestion

BASE = "forward"
"""The function that does nothing, and so measures what a chain pays once: receiving, checking and sending."""
_FACTORS = ("function", "burst", "size", "company")


class Point(NamedTuple):
    """How a function behaved at a share of its capacity."""

    load: float
    loss: float
    p99_s: float


@dataclass
class Profile:
    """Of one function. Costs are seconds of a core for each packet."""

    cost: dict[int, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    """By burst and frame size."""
    points: dict[int, list[Point]] = field(default_factory=lambda: defaultdict(list))
    """By burst."""
    shared: dict[int, float] = field(default_factory=dict)
    """What it costs more when so many of it take turns on a core."""
    neighbour: float | None = None
    """What it costs more when another core fills the cache and the memory bus."""

    def at(self, burst: int, size: int) -> float:
        sizes = sorted(self.cost[burst])
        return float(np.interp(size, sizes, [self.cost[burst][each] for each in sizes]))


@dataclass
class Profiles:
    functions: dict[str, Profile]
    scenario: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, run: Run) -> Self:
        declared = run.manifest.scenario.get("factors", {})
        if missing := [name for name in _FACTORS if name not in declared]:
            raise BadInput(f"{run.path} is not a run of `weir run profiles`: it has no factor {missing[0]!r}")
        found: dict[tuple[Any, ...], dict[str, float]] = defaultdict(dict)
        for each in run.estimates:
            found[*(each.factors[name] for name in _FACTORS), each.factors.get("load")][each.metric] = each.value
        functions: dict[str, Profile] = defaultdict(Profile)
        for (name, burst, size, company, load), metrics in found.items():
            if not (alone := found.get((name, burst, size, "alone", None), {}).get("mpps")) or not metrics.get("mpps"):
                continue
            profile, extra = functions[str(name).lower()], 1e-6 / metrics["mpps"] - 1e-6 / alone
            if load is not None:
                if "latency_p99_us" in metrics and load.endswith("%"):
                    point = Point(
                        float(load[:-1]) / 100, metrics["loss_percent"] / 100, metrics["latency_p99_us"] / 1e6
                    )
                    profile.points[burst].append(point)
            elif company == "alone":
                profile.cost[burst][size] = 1e-6 / alone
            elif (ways := declared["company"][company].get("ways", 1)) > 1:
                profile.shared[ways] = max(extra, profile.shared.get(ways, 0))
            else:
                profile.neighbour = max(extra, profile.neighbour or 0)
        if BASE not in functions:
            raise BadInput(f"{run.path} has no valid capacity for the function `{BASE}`, which every chain needs")
        return cls(dict(functions), run.manifest.scenario)

    def lacking(self, chain: Chain) -> tuple[str, str] | None:
        """The key of a chain that these profiles do not cover, and why."""
        for name in chain.functions:
            if name not in self.functions:
                return "functions", f"there is no profile of {name!r}{suggestion(name, self.functions)}"
        if not self.bursts(chain):
            return "size", f"its functions have no profile at {chain.size} bytes or more; add that size to `profiles`"
        return None

    def bursts(self, chain: Chain) -> list[int]:
        """Those that were measured for all its functions, at its frame size or beyond."""
        parts = [self.functions[name] for name in (BASE, *chain.functions)]
        return [
            burst for burst in sorted(parts[0].cost) if all(chain.size <= max(p.cost.get(burst, [0])) for p in parts)
        ]

    def most_sharing(self, chain: Chain) -> int:
        """Sharing is never planned beyond what was measured."""
        return max(
            set.intersection(*(set(self.functions[name].shared) for name in (BASE, *chain.functions))), default=1
        )

    def cost(self, chain: Chain, burst: int, ways: int = 1, neighbours: bool = False) -> float:
        """The base once, what each function adds to it, and the same again for the interference."""
        parts = [self.functions[name] for name in (BASE, *chain.functions)]
        cost = _chained([part.at(burst, chain.size) for part in parts])
        if ways > 1:
            cost += _sharing(parts, ways)
        return cost + (_chained([part.neighbour or 0 for part in parts]) if neighbours else 0)

    def behaviour(self, chain: Chain, burst: int) -> list[Point]:
        """A chain is taken to lose as much as its worst function, and to be as slow as all of them in a row."""
        curves = [self.functions[name].points.get(burst, []) for name in chain.functions]
        points = []
        for load in sorted(set.intersection(*({point.load for point in curve} for curve in curves))):
            here = [[point for point in curve if point.load == load] for curve in curves]
            loss = max(point.loss for each in here for point in each)
            points.append(Point(load, loss, sum(max(point.p99_s for point in each) for each in here)))
        return points


def _chained(costs: Sequence[float]) -> float:
    base, *functions = costs
    return base + sum(max(cost - base, 0) for cost in functions)


def _sharing(parts: Sequence[Profile], ways: int) -> float:
    """That of the next measured degree, and never less than a lower one's."""
    degrees = set.intersection(*(set(part.shared) for part in parts))
    next_degree = min(degree for degree in degrees if degree >= ways)
    return max(_chained([part.shared[degree] for part in parts]) for degree in degrees if degree <= next_degree)
