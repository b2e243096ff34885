"""Finds a host's hardware, and what a process has been given of it."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree import ElementTree

from weir.agent import Host
from weir.fingerprint.model import Deployment, Resource
from weir.model.inventory import cpu_list

_CGROUPS = PurePosixPath("/sys/fs/cgroup")
_DEVICE_KINDS = {"0": "disk", "2": "nic"}
"""By hwloc's `osdev_type`."""
_ETHERNET_CLASS = "0200"


def hardware(host: Host) -> list[Resource]:
    """Without hwloc, only the CPUs are known."""
    if program := host.which("lstopo-no-graphics"):
        listed = host.run([program, "--of", "xml", "-"], check=False)
        if listed.code == 0:
            return from_hwloc(listed.stdout)
    return [Resource(kind="core", name=f"CPU {cpu}", cpus=[cpu]) for cpu in host.cpus]


def from_hwloc(xml: str) -> list[Resource]:
    return list(_walk(ElementTree.fromstring(xml), [], None))


def _walk(parent: ElementTree.Element, near: list[int], pci: str | None) -> Iterator[Resource]:
    for node in parent.findall("object"):
        kind, cpus = node.get("type", ""), near
        if mask := node.get("cpuset"):
            bits = int("".join(word.removeprefix("0x").zfill(8) for word in mask.split(",")), 16)
            cpus = [cpu for cpu in range(bits.bit_length()) if bits >> cpu & 1]
        if kind == "Core":
            yield Resource(kind="core", name=f"CPU {','.join(map(str, cpus))}", cpus=cpus)
        elif kind in ("L2Cache", "L3Cache") and cpus:
            size = int(node.get("cache_size", 0)) or None
            yield Resource(
                kind="cache", name=f"{kind[:2]} cache {node.get('os_index', cpus[0])}", cpus=cpus, size_bytes=size
            )
        elif kind == "NUMANode":
            size = int(node.get("local_memory", 0)) or None
            yield Resource(kind="numa", name=f"NUMA node {node.get('os_index')}", cpus=cpus, size_bytes=size)
        elif kind == "OSDev" and node.get("osdev_type") in _DEVICE_KINDS:
            yield Resource(kind=_DEVICE_KINDS[node.attrib["osdev_type"]], name=node.attrib["name"], cpus=cpus, pci=pci)
        elif node.get("pci_type", "").startswith(_ETHERNET_CLASS) and node.find("object") is None:
            # A NIC that is bound to DPDK has no interface.
            yield Resource(kind="nic", name=node.attrib["pci_busid"], cpus=cpus, pci=node.attrib["pci_busid"])
        yield from _walk(node, cpus, node.get("pci_busid", pci))


def deployment(host: Host, pid: int) -> Deployment:
    """It lacks the ports, which only the caller knows."""
    own = f"/proc/{pid}"
    files = host.gather([f"{own}/comm", f"{own}/cgroup", f"{own}/task/*/status"])
    allowed = re.findall(r"^Cpus_allowed_list:\s*(\S+)", "\n".join(files.values()), re.MULTILINE)
    found = Deployment(host=host.name, program=files.get(f"{own}/comm", ""))
    found.cpus = sorted({cpu for cpus in allowed for cpu in cpu_list(cpus)})
    _add_limits(found, host, files.get(f"{own}/cgroup", ""))
    # One command, since each costs the trial loop a process.
    script = 'echo $(readlink "$0/ns/net" /proc/self/ns/net); df -Pk "$0/cwd/" | tail -n 1'
    namespaces, _, space = host.run(["sh", "-c", script, own], check=False).stdout.partition("\n")
    if len(set(namespaces.split())) == 2:
        found.namespace = namespaces.split()[0]
    if match := re.match(r"(\S+)\s+(\d+)", space):
        found.disk, found.storage_bytes = PurePosixPath(match[1]).name, 1024 * int(match[2])
    return found


def _add_limits(found: Deployment, host: Host, memberships: str) -> None:
    """A cgroup is held to the tightest limit among itself and those above it."""
    folders = set()
    for _, controllers, path in (line.split(":", 2) for line in memberships.splitlines()):
        if {"", "cpu", "memory"} & set(controllers.split(",")):
            group = PurePosixPath(path.lstrip("/"))
            folders |= {_CGROUPS / controllers / each for each in (group, *group.parents)}
            if path != "/" and controllers != "memory":
                found.cgroup = found.cgroup or group.name
    names = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us", "memory.max", "memory.limit_in_bytes")
    files = host.gather([str(folder / name) for folder in folders for name in names])
    quotas, memory = [], [1024 * int(size) for size in host.facts.get("memory", "").split()[:1]]
    for folder in folders:
        newer, quota, period, *limits = (files.get(str(folder / name), "") for name in names)
        if match := re.fullmatch(r"(\d+) (\d+)", newer or f"{quota} {period}"):
            quotas.append(int(match[1]) / int(match[2]))
        memory += [int(limit) for limit in limits if limit.isdigit()]
    found.quota_cores, found.memory_bytes = min(quotas, default=None), min(memory, default=None)
