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
    costs: Costs,
    chains: Sequence[int],
    rooms: Mapping[int, Room],
    homes: Homes,
    seconds: float,
    current: Sequence[Placed] | None = None,
) -> Solution | None:
    """Places as many of the chains as can be, then with the fewest moves, then on the fewest cores.

    With their `current` slots it looks only near those, and prefers full cores and nearly empty ones to even ones.
    None if the program is too large, or time ran out before any answer.
    """
    if (options := _options(costs, sorted(chains), rooms, homes, current or [])) is None:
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
        for name, used, offered in zip(("link", "memory"), costs.takes(option.group)[1:], rooms[host][1:], strict=True):
            if offered < math.inf:
                uses.append(((name, host), used / 1e6, offered / 1e6))
        if option.core is not None:
            uses.append((("slot", host, option.core), 1, 1))
        for row, amount, limit in uses:
            limits[row] = limit
            entries.append((amount, rows.setdefault(row, len(rows)), column))
        tidiness = (costs.worth(members) / fit.cores) ** 2 / (len(chains) + 1) if current else 0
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


def _options(
    costs: Costs, chains: Sequence[int], rooms: Mapping[int, Room], homes: Homes, current: Sequence[Placed]
) -> list[Placed] | None:
    most = MOST_VARIABLES // len(rooms)
    subsets = {kind: list(islice(costs.subsets(chains, kind), most + 1)) for kind in {costs.kinds[h] for h in rooms}}
    if any(len(found) > most for found in subsets.values()):
        return None
    hosts = {chain: slot.group.host for slot in current for chain in slot.group.members}
    spare = rooms.keys() - hosts.values()
    options = []
    for host, room in rooms.items():
        for members in subsets[costs.kinds[host]]:
            earlier = {homes[chain][1] for chain in members if chain in homes and homes[chain][0] == host}
            # Offering every group on every host gives the solver many equal answers to tell apart.
            near = earlier or host in spare or hosts.get(members[0], host) == host
            if near and costs.admits(group := Group(host, members), room):
                options += [Placed(group, core) for core in (None, *sorted(earlier))]
    return options
