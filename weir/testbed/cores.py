"""Shares out a host's cores."""

from collections.abc import Mapping, Sequence

from weir.agent import Host
from weir.model.inventory import cpu_list, read_host
from weir.model.role import Placed

_SIBLINGS = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
_NEAR = "/sys/bus/pci/devices/{}/local_cpulist"


class Skipped(Exception):
    """The testbed lacks something that a case needs. The other cases still run."""


def usable_cpus(host: Host, nics: Sequence[str] = ()) -> list[int]:
    """In the order in which roles get them. Unless the inventory gives one, whole cores come first, among them those on
    the NUMA node of the `nics`, and CPU 0, the busiest, last."""
    if declared := read_host(host.name, host.vars).cpus:
        return declared
    siblings = host.gather([_SIBLINGS.format("*")])
    rank = {cpu: cpu_list(siblings.get(_SIBLINGS.format(cpu), cpu)).index(cpu) for cpu in host.cpus}
    near = [cpu_list(cpus) for cpus in host.gather([_NEAR.format(pci) for pci in nics]).values() if cpus]
    return sorted(host.cpus, key=lambda cpu: (rank[cpu], sum(cpu not in cpus for cpus in near), -cpu))


def node_cpus(host: Host, node: int) -> list[int]:
    if (cpus := host.facts.get("numa", {}).get(f"node{node}")) is None:
        raise Skipped(f"it needs NUMA node {node}, which {host.name} does not have")
    return cpu_list(cpus) if cpus else []


def allocate(
    roles: Mapping[str, Placed], pool: list[int], host: str, near: Mapping[str, list[int]] | None = None
) -> dict[str, list[int]]:
    """For the roles of one host. `near` has the CPUs of their NUMA node, for those that name one."""
    fixed = {cpu for role in roles.values() if not role.share for cpu in role.cpus}
    if absent := sorted(fixed - set(pool)):
        raise Skipped(f"it needs CPU {absent[0]}, which {host} does not offer")
    free = [cpu for cpu in pool if cpu not in fixed]
    needed = len(fixed) + sum(role.cores for role in roles.values() if not (role.share or role.cpus))
    if needed > len(pool):
        raise Skipped(f"it needs {needed} cores on {host}, which has {len(pool)}")
    chosen = {}
    for name, role in roles.items():
        if near and name in near and not (role.share or role.cpus):
            chosen[name] = sorted([cpu for cpu in free if cpu in near[name]][: role.cores])
            if len(chosen[name]) < role.cores:
                raise Skipped(f"{name} needs {role.cores} free cores on NUMA node {role.node} of {host}")
            free = [cpu for cpu in free if cpu not in chosen[name]]
    cpus = {
        name: list(role.cpus) or chosen.get(name) or sorted(free.pop(0) for _ in range(role.cores))
        for name, role in roles.items()
        if not role.share
    }
    # A role whose partner is on another host, or is the generator inside a replay, takes what is left.
    return cpus | {name: cpus.get(role.share, free[:1]) for name, role in roles.items() if role.share}
