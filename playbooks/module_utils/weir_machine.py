"""What a host's kernel says about its CPUs and network ports. Runs on the hosts, with the standard library alone."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

VFIO = "vfio-pci"
SHARED_DRIVERS = ("mlx4_core", "mlx5_core", "mana")
"""DPDK works beside these kernel drivers, so their devices stay bound to them."""
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Refusal(Exception):
    """The host cannot be changed as asked, or must not be."""


def parse_cpus(text: str | None) -> list[int]:
    """The kernel's notation, as in `0-3,8`."""
    spans = [part.split("-") for part in (text or "").split(",") if part[:1].isdigit()]
    return [cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)]


class Machine:
    """All paths start at `root`, so that a recorded tree can stand in for the real /sys and /proc."""

    def __init__(self, root: str | Path = "/") -> None:
        self.root = Path(root)

    def read(self, path: str | Path) -> str | None:
        try:
            return (self.root / path).read_text().strip()
        except OSError:
            return None

    def write(self, path: str | Path, text: str) -> None:
        with os.fdopen(os.open(self.root / path, os.O_WRONLY | os.O_TRUNC), "w") as file:
            file.write(text + "\n")

    def glob(self, pattern: str) -> list[Path]:
        return sorted(path.relative_to(self.root) for path in self.root.glob(pattern))

    def run(self, *command: str, check: bool = True, timeout: float = 60) -> str:
        environment = os.environ | {"PATH": PATH, "LC_ALL": "C", "DEBIAN_FRONTEND": "noninteractive"}
        try:
            return subprocess.run(
                command, input="", capture_output=True, text=True, env=environment, timeout=timeout, check=check
            ).stdout
        except subprocess.CalledProcessError as error:
            raise Refusal(f"`{' '.join(command)}` failed: {error.stderr.strip()}") from None
        except (OSError, subprocess.TimeoutExpired) as error:
            if check:
                raise Refusal(f"`{' '.join(command)}` failed: {error}") from None
            return ""

    @property
    def cpus(self) -> list[int]:
        return parse_cpus(self.read("sys/devices/system/cpu/online"))

    def driver(self, pci: str) -> str | None:
        link = self.root / "sys/bus/pci/devices" / pci / "driver"
        return link.resolve().name if link.is_symlink() else None

    def interfaces(self, pci: str) -> list[str]:
        """The kernel interfaces that go away with a device's driver: its own, and its virtual functions'."""
        patterns = ("net/*", "virtio*/net/*", "virtfn*/net/*")
        return [path.name for pattern in patterns for path in self.glob(f"sys/bus/pci/devices/{pci}/{pattern}")]

    def objection(self, port: dict[str, Any]) -> str | None:
        """Why Weir must leave a port of the inventory alone."""
        pci = port.get("pci")
        if not (self.root / (f"sys/bus/pci/devices/{pci}" if pci else f"sys/class/net/{port['interface']}")).exists():
            return f"there is no {'PCI device' if pci else 'interface'} {pci or port['interface']}"
        if pci and not (self.read(f"sys/bus/pci/devices/{pci}/class") or "").startswith("0x02"):
            return f"{pci} is not a network device"
        for name in self.interfaces(pci) if pci else [port["interface"]]:
            if name in self._vital:
                return f"{f'{pci} is {name}, which' if pci else name} carries {self._vital[name]}"
        return None

    def addressed(self) -> dict[str, str]:
        """Interfaces that carry an address, however idle they are just now."""
        return self._with_lower((name, address) for address, name, scope in self._addresses if scope == "global")

    @cached_property
    def _addresses(self) -> list[tuple[str, str, str]]:
        return [
            (address["local"], link["ifname"], address["scope"])
            for link in json.loads(self.run("ip", "-json", "address"))
            for address in link.get("addr_info", [])
        ]

    @cached_property
    def _vital(self) -> dict[str, str]:
        uses = []
        for family in ("-4", "-6"):
            for route in json.loads(self.run("ip", family, "-json", "route", "show", "table", "all") or "[]"):
                if route["dst"] == "default":
                    uses += [
                        (hop["dev"], "the default route") for hop in route.get("nexthops", [route]) if "dev" in hop
                    ]
        # sudo hides SSH_CONNECTION, and sshd may listen on any port, so every open connection counts.
        owners = {address: name for address, name, _ in self._addresses}
        lines = self.run("ss", "-Htn", "state", "established").splitlines()
        for local, peer in sorted({(_address(line.split()[2]), _address(line.split()[3])) for line in lines}):
            name = owners.get(local, "lo")
            if name == "lo" and not local.startswith("127.") and local != "::1":
                # A routed host keeps its address on the loopback interface, and the route tells the real way out.
                name = json.loads(self.run("ip", "-json", "route", "get", peer))[0]["dev"]
            uses.append((name, f"SSH or another connection, to {peer}"))
        return self._with_lower(uses)

    def _with_lower(self, uses: Iterable[tuple[str, str]]) -> dict[str, str]:
        """Adds the interfaces beneath each bond, bridge and VLAN."""
        found: dict[str, str] = {}
        waiting = list(uses)
        for name, use in waiting:
            if name not in found:
                found[name] = use
                waiting += [(path.name[len("lower_") :], use) for path in self.glob(f"sys/class/net/{name}/lower_*")]
        return found

    def unready(self, port: dict[str, Any]) -> str | None:
        """Why DPDK cannot use a port yet."""
        if pci := port.get("pci"):
            usable = self.driver(pci) in (VFIO, "igb_uio", "uio_pci_generic", *SHARED_DRIVERS)
            return None if usable else f"{pci} is not bound to {VFIO}"
        name = port["interface"]
        if self.read(f"sys/class/net/{name}/carrier") != "1":
            return f"{name} has no link"
        if (actual := self.read(f"sys/class/net/{name}/address")) != (port.get("mac") or actual):
            return f"{name} has the MAC address {actual}, not {port['mac']}"
        return None


def _address(endpoint: str) -> str:
    """The address in `[::ffff:10.0.0.1]:22` or `[fe80::1]%eth0:22`."""
    return endpoint.rpartition(":")[0].partition("%")[0].strip("[]").removeprefix("::ffff:")
