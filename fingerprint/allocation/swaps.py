"""Annealing by swaps between two cores. Thousands of them take as long as one call of the solver."""

import random
from collections.abc import Sequence

from weir.fingerprint.allocation.costs import Costs, Group, Room

TRIES = 5000
HOTTEST = 0.01
_ONE_CORE = Room(1)
_NOTHING = Room(0, 0, 0)


def swap(costs: Costs, groups: Sequence[Group], draw: random.Random, heat: float) -> list[Group]:
    """Raises the sum of the cores' squared worth, so that some fill and others empty. `heat` falls from 1 to 0."""
    free = costs.left(groups)
    single = [group for group in groups if costs.placed(group).cores == 1]
    worth = [costs.worth(group.members) for group in single]
    for _ in range(TRIES if len(single) > 1 else 0):
        one, other = int(draw.random() * len(single)), int(draw.random() * len(single))
        first, second = single[one], single[other]
        given = draw.choice(first.members)
        taken = [chain for chain in second.members if draw.random() * len(second.members) < 0.8]
        change = costs.sizes[given] - costs.worth(taken)
        gain = change * (worth[other] - worth[one] + change)
        if one == other or worth[other] + change > 1 or gain < -HOTTEST * heat * draw.expovariate(1):
            continue
        there = _NOTHING if first.host == second.host else costs.carried([given]).less(costs.carried(taken))
        back = _NOTHING.less(there)
        if not (free[second.host].holds(there) and free[first.host].holds(back)):
            continue
        giver = Group(first.host, tuple(sorted({*first.members, *taken} - {given})))
        taker = Group(second.host, tuple(sorted({*second.members, given} - {*taken})))
        if all(costs.admits(group, _ONE_CORE) for group in (taker, giver) if group.members):
            free[first.host] = free[first.host].less(back)
            free[second.host] = free[second.host].less(there)
            single[one], single[other] = giver, taker
            worth[one], worth[other] = worth[one] - change, worth[other] + change
            if not giver.members:
                del single[one], worth[one]
    return [*single, *(group for group in groups if costs.placed(group).cores > 1)]
