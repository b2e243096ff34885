"""Which chains fit on a core together, and with what configuration."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from weir.fingerprint.allocation.problem import Problem
from weir.fingerprint.allocation.profiles import BASE, Profiles

Members = tuple[int, ...]
"""Chains by number, in ascending order."""
SLACK = 1e-9


class Kind(NamedTuple):
    """All that tells one host's cores from another's."""

    speed: float
    neighbours: bool


class Fit(NamedTuple):
    cores: int
    fill: float
    """The load as a share of the highest that the SLAs allow."""
    load: float
    burst: int


class Group(NamedTuple):
    host: int
    members: Members


class Room(NamedTuple):
    cores: int
    bps: float = math.inf
    memory: float = math.inf

    def holds(self, used: Room) -> bool:
        return used.cores <= self.cores and used.bps <= self.bps + 1 and used.memory <= self.memory + 1

    def less(self, used: Room) -> Room:
        return Room(self.cores - used.cores, self.bps - used.bps, self.memory - used.memory)


class Costs:
    """Chains and hosts go by their position in the problem."""

    def __init__(self, problem: Problem, profiles: Profiles) -> None:
        self.problem, self.profiles = problem, profiles
        self.chains, self.chain_names = list(problem.chains.values()), list(problem.chains)
        self.host_names = list(problem.hosts)
        hosts = problem.hosts.values()
        self.kinds = [
            Kind(host.speed, host.cores > 1 if host.neighbours is None else host.neighbours) for host in hosts
        ]
        self.rooms = [Room(h.cores, h.link or math.inf, math.inf if h.memory is None else h.memory) for h in hosts]
        self.memory = [profiles.memory_bytes(chain) or 0 for chain in self.chains]
        self.core_memory = profiles.functions[BASE].memory_bytes or 0
        self.bps = [chain.bps for chain in self.chains]
        numbers = {name: number for number, name in enumerate(self.host_names)}
        self.allowed = [{numbers[name] for name in chain.hosts or numbers} for chain in self.chains]
        self.bursts = [profiles.bursts(chain) for chain in self.chains]
        self.most = [profiles.most_sharing(chain) if chain.share else 1 for chain in self.chains]
        self.demand, self.limit, self.fit = cache(self._demand), cache(self._limit), lru_cache(1 << 18)(self._fit)
        self.margins = cache(self._margins)
        profiled = {p.load for f in profiles.functions.values() for c in f.points.values() for p in c}
        self.loads = sorted(load * profiles.usable for load in profiled)
        self.sizes = [
            min(self._share(chain, kind) for kind in {self.kinds[host] for host in hosts})
            for chain, hosts in enumerate(self.allowed)
        ]
        """The least of a core that each chain can take up. Those on one core add up to at most 1."""

    def worth(self, members: Sequence[int]) -> float:
        return sum(self.sizes[chain] for chain in members)

    def _demand(self, chain: int, burst: int, ways: int, neighbours: bool) -> float:
        """In cores of speed 1."""
        return self.chains[chain].rate * self.profiles.cost(self.chains[chain], burst, ways, neighbours)

    def _margins(self, chain: int, burst: int, speed: float) -> list[tuple[float, float, float]]:
        """The loads at which it loses little enough, from the highest: each with the time to spare, and the backlog."""
        sla = self.chains[chain]
        points = self.profiles.behaviour(sla, burst) if burst in self.bursts[chain] else []
        allowed = sla.p99 or math.inf
        return [(p.load, allowed - p.p99_s / min(speed, 1), p.backlog) for p in points[::-1] if p.loss <= sla.loss]

    def _limit_among(self, chain: int, burst: int, speed: float, pace: float, wait: float) -> float:
        """The highest load at which the chain keeps its SLA, or 0. A packet ahead of its own takes `pace` seconds."""
        for load, spare, backlog in self.margins(chain, burst, speed):
            if wait + backlog * pace <= spare:
                return load
        return 0

    def _limit(self, chain: int, burst: int, speed: float) -> float:
        """The same at best, which is alone."""
        if burst not in self.bursts[chain]:
            return 0
        pace = self.demand(chain, burst, 1, False) / speed / self.chains[chain].rate
        return self._limit_among(chain, burst, speed, pace, 0)

    def _fit(self, members: Members, kind: Kind) -> Fit | None:
        ways = len(members)
        if ways > min(self.most[chain] for chain in members):
            return None
        fits = []
        for burst in self.bursts[members[0]]:
            if not (limit := min(self.limit(chain, burst, kind.speed) for chain in members)):
                continue
            demands = [self.demand(chain, burst, ways, kind.neighbours) / kind.speed for chain in members]
            load = sum(demands)
            if ways > 1 and load > limit + SLACK:
                continue
            # A packet may also wait for one burst of each other chain, and for a backlog of the slowest one's.
            paces = [each / self.chains[chain].rate for chain, each in zip(members, demands, strict=True)]
            slowest, turn = max(paces), sum(paces)
            limit = min(
                self._limit_among(chain, burst, kind.speed, slowest, burst * (turn - own))
                for chain, own in zip(members, paces, strict=True)
            )
            if limit and (ways == 1 or load <= limit + SLACK):
                cores = max(math.ceil(load / limit - SLACK), 1)
                fits.append(Fit(cores, load / limit / cores, load / cores, burst))
        return min(fits, default=None)

    def placed(self, group: Group) -> Fit:
        fit = self.fit(group.members, self.kinds[group.host])
        assert fit
        return fit

    def takes(self, group: Group) -> Room:
        cores, carried = self.placed(group).cores, self.carried(group.members)
        return Room(cores, carried.bps, carried.memory + cores * self.core_memory)

    def carried(self, chains: Sequence[int]) -> Room:
        """What chains take with them, whatever core they are on."""
        return Room(0, sum(self.bps[chain] for chain in chains), sum(self.memory[chain] for chain in chains))

    def left(self, groups: Sequence[Group]) -> list[Room]:
        rooms = list(self.rooms)
        for group in groups:
            rooms[group.host] = rooms[group.host].less(self.takes(group))
        return rooms

    def admits(self, group: Group, room: Room) -> bool:
        if any(group.host not in self.allowed[chain] for chain in group.members):
            return False
        fit = self.fit(group.members, self.kinds[group.host])
        return bool(fit and room.holds(self.takes(group)))

    def subsets(self, chains: Sequence[int], kind: Kind, start: Members = ()) -> Iterator[Members]:
        """All that fit together. No chain makes another cheaper, so what does not fit is not extended."""
        for index, chain in enumerate(chains):
            if (fit := self.fit(members := (*start, chain), kind)) is not None:
                yield members
                if fit.cores == 1:
                    yield from self.subsets(chains[index + 1 :], kind, members)

    def _share(self, chain: int, kind: Kind) -> float:
        limits = {burst: self.limit(chain, burst, kind.speed) for burst in self.bursts[chain]}
        shares = [self.demand(chain, burst, 1, kind.neighbours) / limit for burst, limit in limits.items() if limit]
        return min(shares, default=math.inf) / kind.speed
