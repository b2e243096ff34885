"""What no allocation can beat."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations, product
from typing import Any

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import coo_array

from weir.fingerprint.allocation.costs import SLACK, Costs, Group, Kind, Members
from weir.fingerprint.allocation.exact import Homes, Placed

_ROUNDING = 1e-6
_MOST_KINDS = 12
_INFEASIBLE = 2
_Mode = tuple[Kind, int, int, float]
"""A shared core: its kind, its burst, how many chains it has, and the load that their SLAs allow."""


def fewest_cores(costs: Costs) -> int:
    """Hosts are pooled, and links are left aside."""
    shares = np.array(costs.sizes)
    alone = (shares > 1) | (np.array(costs.most) == 1)
    small = shares[~alone]
    # Fekete and Schepers' dual feasible functions: whatever fits on a core still does after such a rescaling.
    totals = [small.sum(), sum(1 / most for most in np.array(costs.most)[~alone])]
    totals += [np.where(small > 1 - e + _ROUNDING, 1, small * (small >= e)).sum() for e in np.linspace(0, 0.5, 101)]
    totals += [(np.floor(small * (k + 1) - _ROUNDING).clip(0) / k).sum() for k in range(1, 11)]
    packed = int(np.ceil(shares[alone] - _ROUNDING).clip(1).sum()) + math.ceil(max(totals) - _ROUNDING)
    return max(packed, math.ceil(_fluid(costs) - _ROUNDING))


def _fluid(costs: Costs) -> float:
    """A linear program in which a chain may be cut up among cores, each of some kind, burst, company and load."""
    supply: Counter[Kind] = Counter()
    for kind, room in zip(costs.kinds, costs.rooms, strict=True):
        supply[kind] += room.cores
    if len(supply) > _MOST_KINDS:
        return 0
    modes: dict[_Mode, None] = {}
    entries: list[tuple[float, object, object]] = []
    for chain in range(len(costs.chains)):
        for kind in {costs.kinds[host] for host in costs.allowed[chain]}:
            if alone := costs.fit((chain,), kind):
                part = "cores", chain, kind
                entries += [(-1 / alone.cores, chain, part), (1, kind, part)]
            for mode, demand in _modes(costs, chain, kind):
                entries += [(-1, chain, (chain, mode)), (demand, (mode, "load"), (chain, mode))]
                entries.append((1, (mode, "company"), (chain, mode)))
                modes[mode] = None
    for mode in modes:
        kind, _, ways, limit = mode
        cores = "cores", mode
        entries += [(-limit, (mode, "load"), cores), (-ways, (mode, "company"), cores), (1, kind, cores)]
    rows: dict[object, int] = {}
    columns: dict[Any, int] = {}
    cells = [(a, rows.setdefault(r, len(rows)), columns.setdefault(c, len(columns))) for a, r, c in entries]
    amounts, *positions = zip(*cells, strict=True)
    limits = [-1 if isinstance(row, int) else supply[row] if isinstance(row, Kind) else 0 for row in rows]
    result = linprog([column[0] == "cores" for column in columns], coo_array((amounts, positions)), limits)
    return float(result.fun) if result.success else sum(supply.values()) + 1 if result.status == _INFEASIBLE else 0


def _modes(costs: Costs, chain: int, kind: Kind) -> Iterator[tuple[_Mode, float]]:
    """The shared cores that the chain could be on, with its load there."""
    for burst, ways in product(costs.bursts[chain], range(2, costs.most[chain] + 1)):
        demand = costs.demand(chain, burst, ways, kind.neighbours) / kind.speed
        for limit in costs.loads:
            if demand <= limit + SLACK and limit <= costs.limit(chain, burst, kind.speed):
                yield (kind, burst, ways, limit), demand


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
