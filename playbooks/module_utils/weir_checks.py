"""What `weir doctor` looks at on a host. A check changes nothing, and yields findings."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import weir_tools
from .weir_machine import PATH, Machine, Refusal, parse_cpus
from .weir_settings import Governor, Interrupts, Packages, Vfio

CPU = "sys/devices/system/cpu"
LEAST_HUGEPAGES_MB = 1024
LEAST_DISK_MB = 500
LEAST_GCC = 16


class Finding(NamedTuple):
    level: str
    """`missing` stops a run, and `noisy` makes its numbers less steady."""
    text: str
    mend: str = ""
    role: str = ""
    """The role of provision.yml that mends it."""


@dataclass
class Subject:
    machine: Machine
    ports: dict[str, dict[str, Any]]
    cpus: list[int]
    tools: dict[str, str]
    packages: list[str]

    @property
    def nics(self) -> list[str]:
        return [port["pci"] for port in self.ports.values() if port.get("pci")]


def software(host: Subject) -> Iterator[Finding]:
    if not shutil.which("dpkg-query", path=PATH):
        yield Finding("noisy", "this is not Debian or Ubuntu, so its packages were not checked")
    elif absent := Packages(host.machine).pending(dict.fromkeys(host.packages, "installed")):
        yield Finding("missing", f"packages: {', '.join(absent)}", f"sudo apt-get install {' '.join(absent)}")
    else:
        yield Finding("ok", f"DPDK {host.machine.run('pkg-config', '--modversion', 'libdpdk').strip()}")
    if host.ports and os.geteuid():
        yield Finding("missing", "the ports need root", "set ansible_become: true in the inventory")
    if (free := shutil.disk_usage("/tmp").free >> 20) < LEAST_DISK_MB:
        yield Finding("missing", f"/tmp has only {free} MB free", "du -xsh /tmp/* | sort -h")


def compiler(host: Subject) -> Iterator[Finding]:
    major = host.machine.run("cc", "-dumpversion", check=False).partition(".")[0].strip()
    if not major.isdigit() or int(major) < LEAST_GCC:
        found = f"version {major}" if major else "absent"
        mend = f"install GCC {LEAST_GCC} or later, and link it as /usr/local/bin/cc"
        yield Finding("missing", f"`cc` is {found}, so weir-dp can be neither built nor fused", mend)


def tools(host: Subject) -> Iterator[Finding]:
    for tool, path in host.tools.items():
        if problem := weir_tools.problem(host.machine, tool, path):
            yield Finding("missing", f"{tool}: {problem}", f"build it there, or correct weir_tools.{tool}")
            continue
        version, tested = weir_tools.version(host.machine, tool, path), weir_tools.TESTED.get(tool)
        if tested in (None, version):
            yield Finding("ok", f"{tool} {version or path}")
        else:
            yield Finding("noisy", f"{tool} is {version or 'of an unknown version'}; Weir was tested with {tested}")
    if "moongen" in host.tools and host.nics and " hugetlbfs " not in (host.machine.read("proc/mounts") or ""):
        mend = "sudo mount --mkdir -t hugetlbfs none /dev/hugepages"
        yield Finding("missing", "MoonGen needs a mounted hugetlbfs", mend)


def ports(host: Subject) -> Iterator[Finding]:
    machine = host.machine
    for name, port in host.ports.items():
        pci, interface = port.get("pci"), port.get("interface") or ""
        if reason := (Vfio(machine).objection(pci, host.nics) if pci else machine.objection(port)):
            yield Finding("missing", f"port {name}: {reason}", f"correct weir_ports.{name}, or the cause")
        elif reason := machine.unready(port):
            cable = f"sudo ip link set dev {interface} up, at both ends; then check the cable"
            mend = cable if reason.endswith("no link") else f"correct weir_ports.{name}"
            yield Finding("missing", f"port {name}: {reason}", mend, role="vfio" if pci else "")
        else:
            yield Finding("ok", f"port {name}: {pci or interface}")


def memory(host: Subject) -> Iterator[Finding]:
    machine = host.machine
    # The kernel writes -1 on a machine with one node.
    for node in sorted({max(0, int(machine.read(f"sys/bus/pci/devices/{pci}/numa_node") or 0)) for pci in host.nics}):
        folder = f"sys/devices/system/node/node{node}"
        pools = machine.glob(f"{folder}/hugepages/hugepages-*kB/free_hugepages")
        free = sum(int(machine.read(pool) or 0) * int(pool.parent.name[len("hugepages-") : -2]) for pool in pools) >> 10
        if free < LEAST_HUGEPAGES_MB:
            yield Finding("missing", f"NUMA node {node} has {free} MB of free hugepages", role="hugepages")
        near = machine.read(f"{folder}/cpulist")
        if far := [cpu for cpu in host.cpus if cpu not in parse_cpus(near)]:
            yield Finding(
                "noisy", f"CPUs {_list(far)} are far from the NIC on node {node}", f"take weir_cpus from {near}"
            )


def processors(host: Subject) -> Iterator[Finding]:
    machine, cpus = host.machine, host.cpus
    if absent := [cpu for cpu in cpus if cpu not in machine.cpus]:
        yield Finding(
            "missing", f"there are no CPUs {_list(absent)}", f"take weir_cpus from {machine.read(f'{CPU}/online')}"
        )
        return
    for cpu in cpus:
        siblings = parse_cpus(machine.read(f"{CPU}/cpu{cpu}/topology/thread_siblings_list"))
        if len(both := [other for other in siblings if other in cpus]) > 1 and cpu == both[0]:
            yield Finding("noisy", f"CPUs {_list(both)} are threads of one core", "keep one of them in weir_cpus")
    if slow := Governor(machine).pending(Governor(machine).wanted({"cpus": cpus, "governor": "performance"})):
        yield Finding("noisy", f"{len(slow)} CPUs change their frequency with the load", role="governor")
    for path, on, off in [(f"{CPU}/intel_pstate/no_turbo", "0", "1"), (f"{CPU}/cpufreq/boost", "1", "0")]:
        if machine.read(path) == on:
            yield Finding("noisy", "turbo makes the clock depend on heat", f"echo {off} | sudo tee /{path}")
    if " hypervisor" in (machine.read("proc/cpuinfo") or ""):
        yield Finding("noisy", "this is a virtual machine, whose CPUs can be taken away; trials record the steal time")
    if (load := float((machine.read("proc/loadavg") or "0").split()[0])) > 1:
        yield Finding("noisy", f"other work is running: the load average is {load:g}", "top -bn1 | head -15")


def isolation(host: Subject) -> Iterator[Finding]:
    machine = host.machine
    if not host.nics:
        return
    if not host.cpus:
        yield Finding("noisy", "no CPUs are set aside", "set weir_cpus in the inventory")
        return
    interrupts = Interrupts(machine)
    if moves := interrupts.pending(interrupts.wanted({"cpus": host.cpus})):
        yield Finding("noisy", f"{len(moves)} sources of interrupts can reach weir_cpus", role="irq_affinity")
    if not set(host.cpus) <= set(parse_cpus(machine.read(f"{CPU}/isolated"))):
        options = " ".join(f"{option}={_list(host.cpus)}" for option in ("isolcpus", "nohz_full", "rcu_nocbs"))
        mend = f"add {options} to GRUB_CMDLINE_LINUX in /etc/default/grub; sudo update-grub; sudo reboot"
        yield Finding("noisy", "the scheduler can put other work on weir_cpus", mend)


CHECKS: list[Callable[[Subject], Iterator[Finding]]] = [software, compiler, tools, ports, memory, processors, isolation]


def examine(host: Subject) -> list[Finding]:
    findings: list[Finding] = []
    for check in CHECKS:
        try:
            findings.extend(check(host))
        except (Refusal, OSError) as error:
            findings.append(Finding("missing", f"{check.__name__}: {error}"))
    return findings


def _list(cpus: list[int]) -> str:
    return ",".join(map(str, cpus))
