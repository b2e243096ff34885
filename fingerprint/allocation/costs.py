"""Which chains fit on a core together, and with what configuration."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from weir.fingerprint.allocation.problem import Problem
from weir.fingerprint.allocation.profiles import Profiles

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
    bps: float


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
        self.rooms = [Room(host.cores, host.link or math.inf) for host in hosts]
        self.bps = [chain.bps for chain in self.chains]
        numbers = {name: number for number, name in enumerate(self.host_names)}
        self.allowed = [{numbers[name] for name in chain.hosts or numbers} for chain in self.chains]
        self.bursts = [profiles.bursts(chain) for chain in self.chains]
        self.most = [profiles.most_sharing(chain) if chain.share else 1 for chain in self.chains]
        self.demand, self.limit, self.fit = cache(self._demand), cache(self._limit), lru_cache(1 << 18)(self._fit)
        self.loads = sorted({p.load for f in profiles.functions.values() for c in f.points.values() for p in c})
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

    def _limit(self, chain: int, burst: int, speed: float, wait: float = 0) -> float:
        """The highest measured load up to which the chain keeps its SLA, or 0."""
        sla, limit = self.chains[chain], 0.0
        for point in self.profiles.behaviour(sla, burst) if burst in self.bursts[chain] else ():
            if point.loss <= sla.loss and point.p99_s / min(speed, 1) + wait <= (sla.p99 or math.inf):
                limit = point.load
        return limit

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
            if ways > 1 and load <= limit + SLACK:
                # A packet may also wait for one burst of each other chain. Whole microseconds keep the cache small.
                turns = [burst * each / self.chains[chain].rate for chain, each in zip(members, demands, strict=True)]
                waits = [math.ceil((sum(turns) - own) * 1e6) / 1e6 for own in turns]
                limit = min(self.limit(c, burst, kind.speed, wait) for c, wait in zip(members, waits, strict=True))
            if limit and (ways == 1 or load <= limit + SLACK):
                cores = max(math.ceil(load / limit - SLACK), 1)
                fits.append(Fit(cores, load / limit / cores, load / cores, burst))
        return min(fits, default=None)

    def placed(self, group: Group) -> Fit:
        fit = self.fit(group.members, self.kinds[group.host])
        assert fit
        return fit

    def takes(self, group: Group) -> Room:
        return Room(self.placed(group).cores, sum(self.bps[chain] for chain in group.members))

    def left(self, groups: Sequence[Group]) -> list[Room]:
        rooms = list(self.rooms)
        for group in groups:
            (cores, bps), room = self.takes(group), rooms[group.host]
            rooms[group.host] = Room(room.cores - cores, room.bps - bps)
        return rooms

    def admits(self, group: Group, room: Room) -> bool:
        if any(group.host not in self.allowed[chain] for chain in group.members):
            return False
        fit = self.fit(group.members, self.kinds[group.host])
        return bool(fit and fit.cores <= room.cores and self.takes(group).bps <= room.bps + 1)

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
