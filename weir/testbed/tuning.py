"""A role's NUMA placement and CPU quota."""

import re
from contextlib import ExitStack
from dataclasses import replace

from weir.agent import Host, Site
from weir.model.role import Role
from weir.testbed.cores import Skipped, node_cpus

SHORTEST_QUOTA_S = 0.001
_CGROUPS = "/sys/fs/cgroup"
_JOIN = 'echo $$ >"$0/cgroup.procs" && exec "$@"'
# A cgroup can be removed only once it is empty, and a killed process takes a moment to leave.
_REMOVE = 'for try in $(seq 50); do rmdir "$0" && break; kill -9 $(cat "$0/cgroup.procs"); sleep 0.1; done'


def wrapper(host: Host, role: Role) -> list[str]:
    """The start of a command that binds the role's memory. Raises Skipped if the host cannot give what it asks."""
    if role.cpu_quota:
        if role.cpu_quota * role.cpu_period < SHORTEST_QUOTA_S:
            raise Skipped("the kernel grants no quota under 1 ms a period; raise `cpu_period`")
        _parent_cgroup(host)
    if (memory := role.node if role.memory_node is None else role.memory_node) is None:
        return []
    node_cpus(host, memory)
    unpinned = role.node is not None and not (role.cores or role.cpus or role.share)
    return ["numactl", f"--membind={memory}", *([f"--cpunodebind={role.node}"] if unpinned else [])]


def limit_cpu(site: Site, role: Role, stack: ExitStack) -> None:
    """Puts the role in a cgroup of its own, which lasts as long as `stack`."""
    if not role.cpu_quota:
        return
    parent, unified = _parent_cgroup(site.host)
    group = f"{parent}/{site.cgroup_name}"
    stack.enter_context(replace(site).afterwards(["sh", "-c", _REMOVE, group]))
    period, quota = round(role.cpu_period * 1e6), round(role.cpu_quota * role.cpu_period * 1e6)
    files = {"cpu.max": f"{quota} {period}"} if unified else {"cpu.cfs_period_us": period, "cpu.cfs_quota_us": quota}
    for name, value in files.items():
        site.host.write(f"{group}/{name}", str(value), 0o644)
    site.wrapper = ["sh", "-c", _JOIN, group, *site.wrapper]


def _parent_cgroup(host: Host) -> tuple[str, bool]:
    """Where a cgroup with a CPU limit can be made, and whether that is in version 2."""
    own, delegated = f"/proc/{host.agent_pid}/cgroup", f"{_CGROUPS}/cgroup.subtree_control"
    files = host.gather([own, delegated])
    if host.is_root and "cpu" in files.get(delegated, "").split():
        return _CGROUPS, True  # in version 2, a cgroup that has processes cannot have limited children
    older = re.search(r"^\d+:(?:.*,)?cpu(?:,.*)?:(.*)", files.get(own, ""), re.MULTILINE)
    if host.is_root and older and host.exists(f"{_CGROUPS}/cpu{older[1]}/cpu.cfs_quota_us"):
        return f"{_CGROUPS}/cpu{older[1]}".rstrip("/"), False
    raise Skipped(f"a CPU quota needs root, and cgroups with the cpu controller, on {host.name}")
