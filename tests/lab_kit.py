"""Shared by the tests in lab/: sysfs trees, a kernel that acts on them, namespace hosts, and the outside tools."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from weir.model import install
from weir.playbooks.module_utils.weir_machine import Machine, Refusal

HERE = Path(__file__).with_name("lab")
PATIENT = {"drain": 0.5, "limits": {"rate_error": "99%", "duration_error": "99%"}}
"""For a scenario whose counts are checked. By default a stall of 10 ms spoils a short trial, and that fails the run."""
needs_hosts = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("sshd", path="/usr/sbin") or not shutil.which("sudo"),
    reason="namespace hosts need root, sshd and sudo",
)


def unpack(name, root):
    for line in (HERE / "trees" / f"{name}.tree").read_text().splitlines():
        if not line.startswith("#"):
            path, sign, *value = line.split(" ", 2)
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            if sign == "->":
                (root / path).symlink_to(*value)
            else:
                (root / path).write_text("".join(value) + "\n")
    return root


def contents(root):
    files = (path for path in root.rglob("*") if path.relative_to(root).parts[0] in ("sys", "proc"))
    return {
        path: path.resolve() if path.is_symlink() else path.read_text().strip()
        for path in files
        if path.is_symlink() or path.is_file()
    }


class Kernel(Machine):
    """Answers writes to a tree as Documentation/ABI/testing/sysfs-bus-pci says, and commands from its attributes."""

    def __init__(self, root, routes=(), addresses=(), connections=()):
        super().__init__(root)
        self.routes, self.addresses, self.connections = list(routes), dict(addresses), list(connections)
        self.commands, self.writes, self.unwilling = [], [], set()
        self.native = {path.name: self.driver(path.name) for path in self.glob("sys/bus/pci/devices/*")}

    def run(self, *command, **_):
        line = " ".join(command)
        if line == "ip -json address":
            return json.dumps(
                [
                    {"ifname": name, "addr_info": [{"local": at, "scope": "link" if "fe80" in at else "global"}]}
                    for name, at in self.addresses.items()
                ]
            )
        if "route show" in line:
            return json.dumps(self.routes)
        if "route get" in line:
            return json.dumps([{"dev": "eno2"}])
        if command[0] == "ss":
            return "".join(f"0 0 {local} {peer}\n" for local, peer in self.connections)
        self.commands.append(line)
        if command[0] == "modprobe":
            (folder := self.root / "sys/bus/pci/drivers" / command[1]).mkdir()
            (folder / "bind").touch()
            (folder / "unbind").touch()
        elif line == "systemctl stop irqbalance":
            (self.root / "proc/99/comm").unlink()
        elif line == "systemctl start irqbalance":
            (self.root / "proc/99/comm").write_text("irqbalance\n")
        else:
            raise Refusal(f"the test's kernel has no `{line}`")
        return ""

    def write(self, path, text):
        self.writes.append((str(path), text))
        device = self.root / "sys/bus/pci/devices" / text
        if Path(path).name == "unbind":
            (device / "driver").unlink()
        elif Path(path).name == "drivers_probe":
            override = (device / "driver_override").read_text().strip()
            if (driver := self.native[text] if override == "(null)" else override) not in self.unwilling:
                (device / "driver").symlink_to(self.root / "sys/bus/pci/drivers" / driver)
        elif str(path) in self.unwilling:
            raise OSError(5, "Input/output error")
        else:
            super().write(path, text or "(null)")


def program(name, *arguments, check=True):
    done = subprocess.run(
        [install.PROGRAMS / name, *map(str, arguments)], capture_output=True, text=True, input="", check=False
    )
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


def tools(*names):
    """The weir_tools of localhost in the inventory that WEIR_TEST_INVENTORY names. Skips without those in `names`."""
    inventory = os.environ.get("WEIR_TEST_INVENTORY")
    known = yaml.safe_load(Path(inventory).read_text())["all"]["hosts"]["localhost"]["weir_tools"] if inventory else {}
    if absent := [name for name in names if name not in known]:
        pytest.skip(f"WEIR_TEST_INVENTORY has no {absent[0]}")
    return known
