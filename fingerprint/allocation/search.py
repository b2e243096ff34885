"""Solves a problem whole if it is small. Otherwise it packs greedily, swaps chains, and solves part after part anew."""

import random
import time
from dataclasses import dataclass, field

from weir.fingerprint.allocation import bounds, exact
from weir.fingerprint.allocation.costs import Costs, Group, Room
from weir.fingerprint.allocation.exact import Homes, Placed
from weir.fingerprint.allocation.swaps import swap

PART_CHAINS = 9
PART_HOSTS = 8
PART_S = 0.5
WHOLE_CHAINS = 40
SWAPPING = 0.7
"""The share of the time that goes to swaps. They know nothing of moves, so replanning does without."""


@dataclass
class Search:
    costs: Costs
    homes: Homes = field(default_factory=dict)
    slots: list[Placed] = field(default_factory=list)
    proven: bool = False
    """No allocation places more chains, or as many with fewer moves, or with as many moves on fewer cores."""

    def __post_init__(self) -> None:
        self.everyone = range(len(self.costs.chains))
        self.fewest_cores = bounds.fewest_cores(self.costs)
        self._kept = bounds.stayers(self.costs, self.homes)
        self.fewest_moves = len(self.homes) - sum(len(slot.group.members) for slot in self._kept)

    def run(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self._pack()
        if len(self.everyone) <= WHOLE_CHAINS and not self._at_bound():
            whole = exact.solve(self.costs, self.everyone, dict(enumerate(self.costs.rooms)), self.homes, seconds / 2)
            if whole and self._consider(whole.slots):
                self.proven = whole.proven
        draw, swapping = random.Random(1), 0 if self.homes else SWAPPING * (deadline - time.monotonic())
        cold = time.monotonic() + swapping
        while not (self.proven or self._at_bound()) and (left := cold - time.monotonic()) > 0:
            self.slots = [*map(Placed, swap(self.costs, [slot.group for slot in self.slots], draw, left / swapping))]
        while not (self.proven or self._at_bound()) and (left := deadline - time.monotonic()) > 0:
            self._improve(draw, min(left, PART_S))
        self.proven = self.proven or self._at_bound()

    def score(self, slots: list[Placed] | None = None) -> tuple[int, int, int]:
        """Chains without a place, moves, and cores."""
        slots = self.slots if slots is None else slots
        moves = len(self.homes) - sum(slot.stayers(self.homes) for slot in slots)
        return len(self.unplaced(slots)), moves, sum(self.costs.placed(slot.group).cores for slot in slots)

    def unplaced(self, slots: list[Placed] | None = None) -> list[int]:
        placed = {chain for slot in (self.slots if slots is None else slots) for chain in slot.group.members}
        return [chain for chain in self.everyone if chain not in placed]

    def _at_bound(self) -> bool:
        # If no chain moves and none is new, nothing is left to choose.
        unplaced, moves, cores = self.score()
        settled = not moves and len(self.homes) == len(self.everyone)
        return not unplaced and moves == self.fewest_moves and (cores <= self.fewest_cores or settled)

    def _consider(self, slots: list[Placed]) -> bool:
        if better := self.score(slots) <= self.score():
            self.slots = slots
        return better

    def _pack(self) -> None:
        """Best fit: the chains with the fewest hosts first, and of those the largest."""
        costs, rooms = self.costs, list(self.costs.rooms)

        def take(host: int, used: Room) -> None:
            rooms[host] = rooms[host].less(used)

        for slot in self._kept:
            if costs.admits(slot.group, rooms[slot.group.host]):
                self.slots.append(slot)
                take(slot.group.host, costs.takes(slot.group))
        for chain in sorted(self.unplaced(), key=lambda chain: (len(costs.allowed[chain]), -costs.sizes[chain])):
            joined, carried = [], costs.carried([chain])
            for index, ((host, members), _) in enumerate(self.slots):
                room = host in costs.allowed[chain] and rooms[host].holds(carried)
                if room and costs.worth((*members, chain)) <= 1:
                    group = Group(host, tuple(sorted((*members, chain))))
                    if costs.fit(group.members, costs.kinds[host]):
                        joined.append((costs.worth(members), index, group))
            if joined:
                _, index, group = max(joined)
                self.slots[index] = self.slots[index]._replace(group=group)
                take(group.host, carried)
                continue
            groups = [Group(host, (chain,)) for host in sorted(costs.allowed[chain])]
            if fitting := [group for group in groups if costs.admits(group, rooms[group.host])]:
                group = min(fitting, key=lambda g: (*costs.placed(g)[:2], -rooms[g.host].bps, -rooms[g.host].cores))
                self.slots.append(Placed(group))
                take(group.host, costs.takes(group))

    def _improve(self, draw: random.Random, seconds: float) -> None:
        """Frees a few slots, the emptier the likelier, and places their chains again."""
        costs, waiting = self.costs, self.unplaced()
        chains = draw.sample(waiting, min(len(waiting), PART_CHAINS // 4))

        def urgency(slot: Placed) -> float:
            fit = costs.placed(slot.group)
            weight = 1.0 if waiting else (1.05 - costs.worth(slot.group.members) / fit.cores) ** 2 / fit.cores**2
            return draw.expovariate(weight * (1 + 9 * (slot.stayers(self.homes) < len(slot.group.members))))

        kept, freed, hosts = [], [], set[int]()
        for slot in sorted(self.slots, key=urgency):
            if len(chains) < PART_CHAINS and len(hosts) < PART_HOSTS:
                chains += slot.group.members
                freed.append(slot)
                hosts.add(slot.group.host)
            else:
                kept.append(slot)
        rooms = costs.left([slot.group for slot in kept])
        spare = [host for host, room in enumerate(rooms) if room.cores > 0 and host not in hosts]
        hosts |= set(draw.sample(spare, min(len(spare), 1 if hosts else PART_HOSTS)))
        held = {(slot.group.host, slot.core) for slot in kept}
        homes = {chain: self.homes[chain] for chain in chains if chain in self.homes and self.homes[chain] not in held}
        if hosts and (part := exact.solve(costs, chains, {h: rooms[h] for h in sorted(hosts)}, homes, seconds, freed)):
            self._consider(kept + part.slots)
