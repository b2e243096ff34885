"""The integer program: choose groups of chains, each on a host, so that every chain is in one. HiGHS solves it."""

import math
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array

from weir.fingerprint.allocation.costs import Costs, Group, Room

Homes = Mapping[int, tuple[int, int]]
"""Where each chain was before: its host, and its first core there."""

MOST_VARIABLES = 20_000


class Placed(NamedTuple):
    group: Group
    core: int | None = None
    """The first core of an earlier slot that it takes over."""

    def stayers(self, homes: Homes) -> int:
        return sum(homes.get(chain) == (self.group.host, self.core) for chain in self.group.members)


class Solution(NamedTuple):
    slots: list[Placed]
    proven: bool


def solve(
    costs: Costs, chains: Sequence[int], rooms: Mapping[int, Room], homes: Homes, seconds: float, compact: bool = False
) -> Solution | None:
    """Places as many of the chains as can be, then with the fewest moves, then on the fewest cores.

    `compact` also prefers full cores and nearly empty ones to even ones. None if the program is too large.
    """
    if (options := _options(costs, sorted(chains), rooms, homes)) is None:
        return None
    if not options:
        return Solution([], True)
    move = min(
        sum(room.cores for room in rooms.values()), len(chains) * max(costs.placed(o.group).cores for o in options)
    )
    move += 1
    place = move * (len(chains) + 1 if homes else 1)
    limits: dict[object, float] = {}
    rows: dict[object, int] = {}
    entries, objective = [], []
    for column, option in enumerate(options):
        (host, members), fit = option.group, costs.placed(option.group)
        uses: list[tuple[object, float, float]] = [(chain, 1, 1) for chain in members]
        uses.append((("cores", host), fit.cores, rooms[host].cores))
        if rooms[host].bps < math.inf:
            uses.append((("link", host), costs.takes(option.group).bps / 1e6, rooms[host].bps / 1e6))
        if option.core is not None:
            uses.append((("slot", host, option.core), 1, 1))
        for name, amount, limit in uses:
            limits[name] = limit
            entries.append((amount, rows.setdefault(name, len(rows)), column))
        tidiness = fit.fill**2 / (len(chains) + 1) if compact else 0
        objective.append(fit.cores - tidiness - move * option.stayers(homes) - place * len(members))
    amounts, *positions = zip(*entries, strict=True)
    constraint = LinearConstraint(coo_array((amounts, positions)), ub=[limits[name] for name in rows])
    settings = {"time_limit": max(seconds, 0.01), "mip_rel_gap": 0}
    result = milp(objective, constraints=constraint, integrality=1, bounds=Bounds(0, 1), options=settings)
    if result.x is None:
        return None
    return Solution(
        [option for option, taken in zip(options, result.x, strict=True) if taken > 0.5], result.status == 0
    )


def _options(costs: Costs, chains: Sequence[int], rooms: Mapping[int, Room], homes: Homes) -> list[Placed] | None:
    subsets = {
        kind: list(islice(costs.subsets(chains, kind), MOST_VARIABLES // len(rooms) + 1))
        for kind in {costs.kinds[host] for host in rooms}
    }
    if any(len(found) > MOST_VARIABLES // len(rooms) for found in subsets.values()):
        return None
    options = []
    for host, room in rooms.items():
        for group in (Group(host, members) for members in subsets[costs.kinds[host]]):
            if costs.admits(group, room):
                earlier = {homes[chain][1] for chain in group.members if chain in homes and homes[chain][0] == host}
                options += [Placed(group, core) for core in (None, *sorted(earlier))]
    return options
