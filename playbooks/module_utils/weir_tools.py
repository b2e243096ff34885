"""Finds the outside tools and tells their versions. None is started, since a DPDK program seizes NICs as it starts."""

from __future__ import annotations

import os
import re
from pathlib import Path

from .weir_machine import Machine

TESTED = {"moongen": "7746ff2", "pktgen": "23.06.1", "fastclick": "93ca5a6", "vpp": "26.06"}
_IN_BINARY = {"pktgen": rb"Pktgen (\d\d\.\d\d\.\d+)", "iozone": rb"Version \$Revision: ([\d.]+)"}


def program(tool: str, path: str) -> Path:
    return Path(path, "bin/vpp") if tool == "vpp" else Path(path)


def problem(machine: Machine, tool: str, path: str) -> str | None:
    file = program(tool, path)
    if not file.is_file() or not os.access(file, os.X_OK):
        return f"there is no program {file}"
    if absent := re.findall(r"(\S+) => not found", machine.run("ldd", str(file), check=False)):
        return f"{file} lacks {', '.join(absent)}"
    if tool == "pktgen" and b"Pktgen_Version" not in file.read_bytes():
        return f"{file} was built without Lua"
    return None


def version(machine: Machine, tool: str, path: str) -> str | None:
    file = program(tool, path)
    if tool in _IN_BINARY:
        found = re.search(_IN_BINARY[tool], file.read_bytes())
        return found[1].decode() if found else None
    if tool in ("vpp", "testpmd"):
        library = {"vpp": r"libvppinfra\.so\.(\S+)", "testpmd": r"librte_eal\.so\.(\d+)"}[tool]
        match = re.search(library, machine.run("ldd", str(file), check=False))
        return match[1] if match and tool == "vpp" else match and f"for DPDK ABI {match[1]}"
    # MoonGen and FastClick have no releases, and run from their checkouts.
    commit = machine.run("git", "-C", str(file.resolve().parent), "rev-parse", "HEAD", check=False)
    return commit[:7] or None
