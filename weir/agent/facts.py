"""Describes a host from its /proc and /sys, as RFC 8204 section 3.3 asks. What a host does not tell is left out."""

import re
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import PurePath
from typing import Any

_CPU = "/sys/devices/system/cpu"
_PLAIN = {
    "kernel": "/proc/sys/kernel/osrelease",
    "boot_line": "/proc/cmdline",
    "online_cpus": f"{_CPU}/online",
    "isolated_cpus": f"{_CPU}/isolated",
    "smt": f"{_CPU}/smt/control",
    "governor": f"{_CPU}/cpu0/cpufreq/scaling_governor",
    "clock_source": "/sys/devices/system/clocksource/clocksource0/current_clocksource",
    "platform": "/sys/class/dmi/id/product_name",
    "bios": "/sys/class/dmi/id/bios_version",
}
_FOUND = {
    "cpu": ("/proc/cpuinfo", r"^model name\s*: (.*)"),
    "microcode": ("/proc/cpuinfo", r"^microcode\s*: (.*)"),
    "os": ("/etc/os-release", r'^PRETTY_NAME="?([^"\n]*)'),
    "dpdk": ("/usr/lib/x86_64-linux-gnu/pkgconfig/libdpdk.pc", r"^Version: (.*)"),
    "memory": ("/proc/meminfo", r"^MemTotal:\s*(.*)"),
    "transparent_hugepages": ("/sys/kernel/mm/transparent_hugepage/enabled", r"\[(\w+)\]"),
}
_BY_FOLDER = {
    "hugepages": "/sys/kernel/mm/hugepages/*/nr_hugepages",
    "numa": "/sys/devices/system/node/node*/cpulist",
}
FILES = [*_PLAIN.values(), *{path for path, _ in _FOUND.values()}, *_BY_FOLDER.values()]


def describe(files: Mapping[str, str]) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    for name, (path, pattern) in _FOUND.items():
        if match := re.search(pattern, files.get(path, ""), re.MULTILINE):
            facts[name] = match[1]
    facts["virtual_machine"] = " hypervisor" in files.get("/proc/cpuinfo", "")
    facts |= {name: files[path] for name, path in _PLAIN.items() if files.get(path)}
    for name, pattern in _BY_FOLDER.items():
        if found := {PurePath(path).parent.name: text for path, text in files.items() if fnmatch(path, pattern)}:
            facts[name] = found
    return facts


def cpu_ticks(stat: str) -> dict[int, tuple[int, int]]:
    """From /proc/stat: for each CPU, the ticks that a hypervisor stole, and all ticks."""
    rows = re.findall(r"^cpu(\d+)((?: \d+){8})", stat, re.MULTILINE)
    return {int(cpu): (int(ticks.split()[7]), sum(map(int, ticks.split()))) for cpu, ticks in rows}
