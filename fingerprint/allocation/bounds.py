"""What no allocation can beat."""

import math
from collections import defaultdict
from itertools import combinations

import numpy as np

from weir.fingerprint.allocation.costs import Costs, Group, Members
from weir.fingerprint.allocation.exact import Homes, Placed

_ROUNDING = 1e-6


def fewest_cores(costs: Costs) -> int:
    """Hosts are pooled, and each chain is given the kind of core that suits it best."""
    shares = np.array([least_share(costs, chain) for chain in range(len(costs.chains))])
    alone = (shares > 1) | (np.array(costs.most) == 1)
    small = shares[~alone]
    # Fekete and Schepers' dual feasible functions: whatever fits on a core still does after such a rescaling.
    totals = [small.sum(), sum(1 / most for most in np.array(costs.most)[~alone])]
    totals += [np.where(small > 1 - e + _ROUNDING, 1, small * (small >= e)).sum() for e in np.linspace(0, 0.5, 101)]
    totals += [(np.floor(small * (k + 1) - _ROUNDING).clip(0) / k).sum() for k in range(1, 11)]
    packed = int(np.ceil(shares[alone] - _ROUNDING).clip(1).sum()) + math.ceil(max(totals) - _ROUNDING)
    return max(packed, _by_speed(costs))


def least_share(costs: Costs, chain: int, unit_speed: bool = False) -> float:
    kinds = {costs.kinds[host] for host in costs.allowed[chain]}
    return min(costs.share(chain, kind) * (kind.speed if unit_speed else 1) for kind in kinds)


def _by_speed(costs: Costs) -> int:
    """How many cores do all the work, taking the fastest first."""
    work = sum(least_share(costs, chain, unit_speed=True) for chain in range(len(costs.chains)))
    speeds = np.repeat([kind.speed for kind in costs.kinds], [room.cores for room in costs.rooms])
    return int(np.searchsorted(np.sort(speeds)[::-1].cumsum(), work - _ROUNDING)) + 1


def stayers(costs: Costs, homes: Homes) -> list[Placed]:
    """Of each earlier slot, the most chains that still fit together. All others must move."""
    slots: defaultdict[tuple[int, int], Members] = defaultdict(tuple)
    for chain, home in sorted(homes.items()):
        slots[home] += (chain,)
    kept = []
    for (host, core), members in slots.items():
        for size in range(min(len(members), max(costs.most)) if host >= 0 else 0, 0, -1):
            groups = [Group(host, each) for each in combinations(members, size)]
            if fitting := [group for group in groups if costs.admits(group, costs.rooms[host])]:
                kept.append(Placed(max(fitting, key=lambda group: costs.placed(group).fill), core))
                break
    return kept
