"""From a problem to an allocation, or to the constraint that rules one out."""

import math
from collections import defaultdict
from collections.abc import Sequence

from weir.fingerprint.allocation import bounds
from weir.fingerprint.allocation.costs import Costs, Group
from weir.fingerprint.allocation.exact import Placed
from weir.fingerprint.allocation.problem import Allocation, Problem, Slot
from weir.fingerprint.allocation.profiles import Profiles
from weir.fingerprint.allocation.search import Search
from weir.model.errors import WeirError

_NAMED = 5


class NothingFits(WeirError):
    exit_code = 1


def allocate(problem: Problem, profiles: Profiles, earlier: Allocation | None = None, seconds: float = 5) -> Allocation:
    """With an `earlier` allocation, the fewest moves come before the fewest cores."""
    costs = Costs(problem, profiles)
    if causes := [cause for chain in range(len(costs.chains)) if (cause := _misfit(costs, chain))] or _shortage(costs):
        raise NothingFits("\n".join(["nothing fits:", *(f"  {cause}" for cause in causes[: 2 * _NAMED])]))
    hosts = {name: number for number, name in enumerate(costs.host_names)}
    before = {name: slot for slot in (earlier.slots if earlier else []) for name in slot.chains}

    def home(slot: Slot) -> tuple[int, int]:
        """On no host, if its core is no longer offered."""
        offered = slot.host in hosts and 0 <= slot.cores[0] < problem.hosts[slot.host].cores
        return hosts[slot.host] if offered else -1, slot.cores[0]

    homes = {chain: home(before[name]) for chain, name in enumerate(costs.chain_names) if name in before}
    search = Search(costs, homes)
    search.run(seconds)
    if search.unplaced():
        raise NothingFits(_explain(costs, search, seconds / 5))
    _, moves, cores = search.score()
    bound = cores if search.proven and not homes else search.fewest_cores
    found = Allocation(cores=cores, bound=bound, slots=_numbered(costs, search.slots))
    if earlier:
        stayed = {
            c for slot in search.slots for c in slot.group.members if homes.get(c) == (slot.group.host, slot.core)
        }
        found.moved = [costs.chain_names[chain] for chain in homes if chain not in stayed]
        found.moves_bound = moves if search.proven else search.fewest_moves
    return found


def _numbered(costs: Costs, placed: Sequence[Placed]) -> list[Slot]:
    """A slot that stays keeps its first core, and the others take the lowest that are free."""
    free = {host: list(range(room.cores)) for host, room in enumerate(costs.rooms)}
    given: defaultdict[Placed, list[int]] = defaultdict(list)
    for slot in placed:
        if slot.core in free[slot.group.host]:
            free[slot.group.host].remove(slot.core)
            given[slot].append(slot.core)
    slots = []
    for slot in sorted(placed, key=lambda slot: (slot.core is None, slot.group)):
        (host, members), fit = slot.group, costs.placed(slot.group)
        given[slot] += [free[host].pop(0) for _ in range(fit.cores - len(given[slot]))]
        rate = sum(costs.chains[chain].rate for chain in members)
        known = all(costs.profiles.memory_bytes(costs.chains[chain]) is not None for chain in members)
        slots.append(
            Slot(
                host=costs.host_names[host],
                cores=given[slot],
                chains=[costs.chain_names[chain] for chain in members],
                burst=fit.burst,
                load=round(fit.load, 4),
                capacity_mpps=round(rate / fit.load / 1e6, 4),
                memory_bytes=round(costs.takes(slot.group).memory) if known else None,
            )
        )
    return sorted(slots, key=lambda slot: (costs.host_names.index(slot.host), slot.cores))


def _misfit(costs: Costs, chain: int) -> str | None:
    """Why a chain has no place even on empty hosts."""
    name, sla, hosts = costs.chain_names[chain], costs.chains[chain], sorted(costs.allowed[chain])
    if any(costs.admits(Group(host, (chain,)), costs.rooms[host]) for host in hosts):
        return None
    fits = {host: fit for host in hosts if (fit := costs.fit((chain,), costs.kinds[host]))}
    if not fits:
        points = [(point, burst) for burst in costs.bursts[chain] for point in costs.profiles.behaviour(sla, burst)]
        if not points:
            return f"{name}: profiles: they have no latency and loss for all of its functions"
        if not (keeping := [(point, burst) for point, burst in points if point.loss <= sla.loss]):
            return f"{name}: loss: it allows {sla.loss:.4%}, and the least is {min(p.loss for p, _ in points):.4%}"
        least = min(
            point.p99_s / min(speed, 1) + point.backlog * costs.profiles.cost(sla, burst, 1, neighbours) / speed
            for point, burst in keeping
            for speed, neighbours in {costs.kinds[host] for host in hosts}
        )
        return f"{name}: p99: it allows {(sla.p99 or 0) * 1e6:.3g} µs, and the least is {least * 1e6:.3g} µs"
    if not (roomy := [host for host, fit in fits.items() if fit.cores <= costs.rooms[host].cores]):
        host = min(fits, key=lambda host: fits[host].cores - costs.rooms[host].cores)
        offered = f"{costs.host_names[host]} has {costs.rooms[host].cores}"
        fit = fits[host]
        capacity = sla.rate / fit.load / fit.cores
        why = f"its SLA holds up to {fit.load / fit.fill:.0%} of a core's {capacity / 1e6:.3g} Mpps"
        return f"{name}: cores: {sla.rate / 1e6:g} Mpps needs {fit.cores} on one host, and {offered}; {why}"
    needs = {host: costs.takes(Group(host, (chain,))).memory for host in roomy}
    if not (roomy := [host for host in needs if needs[host] <= costs.rooms[host].memory]):
        host = min(needs, key=lambda host: needs[host] - costs.rooms[host].memory)
        offered = f"{costs.host_names[host]} has {costs.rooms[host].memory / 1e6:,.0f}"
        return f"{name}: memory: it needs {needs[host] / 1e6:,.0f} MB, and {offered}"
    widest = max(costs.rooms[host].bps for host in roomy)
    return f"{name}: link: it needs {sla.bps / 1e9:.4g} Gb/s, and the fastest that it can use has {widest / 1e9:g}"


def _shortage(costs: Costs) -> list[str]:
    cores, bps, memory = map(sum, zip(*costs.rooms, strict=True))
    causes = []
    if (needed := bounds.fewest_cores(costs)) > cores:
        causes.append(f"cores: the chains need at least {needed}, and the hosts have {cores}")
    if sum(costs.bps) > bps:
        causes.append(f"link: the chains need {sum(costs.bps) / 1e9:.4g} Gb/s, and the hosts have {bps / 1e9:g}")
    if (least := sum(costs.memory) + needed * costs.core_memory) > memory:
        causes.append(f"memory: the chains need at least {least / 1e6:,.0f} MB, and the hosts have {memory / 1e6:,.0f}")
    return causes


def _explain(costs: Costs, search: Search, seconds: float) -> str:
    """Lifts one kind of constraint at a time, to see which one binds."""
    names = [costs.chain_names[chain] for chain in search.unplaced()]
    listed = ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)
    verdict = "nothing fits" if search.proven else "no fit was found in the time given, although one may exist"

    def fits(**lifted: object) -> bool:
        relaxed = Costs(costs.problem, costs.profiles)
        vars(relaxed).update(lifted)
        (attempt := Search(relaxed)).run(seconds)
        return not attempt.unplaced()

    limited = any(room.memory < math.inf for room in costs.rooms)
    if fits(rooms=[room._replace(bps=math.inf) for room in costs.rooms]):
        cause = "link: all would fit with faster links"
    elif limited and fits(rooms=[room._replace(memory=math.inf) for room in costs.rooms]):
        cause = "memory: all would fit with more memory"
    elif fits(allowed=[set(range(len(costs.rooms)))] * len(costs.chains)):
        cause = "hosts: all would fit if any chain could run on any host"
    elif fits(
        rooms=[room._replace(cores=room.cores + search.fewest_cores + len(costs.chains)) for room in costs.rooms]
    ):
        cause = "cores: all would fit with more cores"
    elif limited:
        cause = "cores, link and memory: the hosts need more of at least two"
    else:
        cause = "cores and link: the hosts need more of both"
    return f"{verdict}; left over: {listed}\n  {cause}"
