"""The settings that provisioning changes, one class each. What was there before is noted on the host, for undoing."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from .weir_machine import SHARED_DRIVERS, VFIO, Machine, Refusal, parse_cpus


class Notes:
    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> dict[str, str]:
        return dict(json.loads(self.path.read_text())) if self.path.exists() else {}

    def add(self, values: dict[str, str]) -> None:
        """The first value of a name stays, since it is the one from before any provisioning."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_suffix(".new")
        draft.write_text(json.dumps(values | self.read()))
        draft.replace(self.path)


class Setting(ABC):
    """A set of named values. Subclasses say how one is read and written, and which they want."""

    folder = "run/weir-undo"
    """A reboot undoes the setting, and must clear its notes too."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.notes = Notes(machine.root / self.folder / f"{type(self).__name__.lower()}.json")

    @abstractmethod
    def wanted(self, options: dict[str, Any]) -> dict[str, str]:
        """Raises Refusal before anything has changed."""

    def get(self, name: str) -> str | None:
        return self.machine.read(name)

    def set(self, values: dict[str, str]) -> None:
        for name, value in values.items():
            self.machine.write(name, value)

    def pending(self, wanted: dict[str, str]) -> dict[str, str]:
        return {name: value for name, value in wanted.items() if self.get(name) not in (value, None)}

    def apply(self, options: dict[str, Any], check: bool = False) -> list[str]:
        changes = self.pending(self.wanted(options))
        report = self._describe(changes)
        if changes and not check:
            # Noted first, so that a change that is cut short can still be undone.
            self.notes.add({name: self.get(name) or "" for name in changes})
            self.set(changes)
        return report

    def undo(self, check: bool = False) -> list[str]:
        changes = self.pending(self.notes.read())
        report = self._describe(changes)
        if not check:
            if changes:
                self.set(changes)
            self.notes.path.unlink(missing_ok=True)
        return report

    def _describe(self, changes: dict[str, str]) -> list[str]:
        return [f"{name}: {self.get(name) or 'none'} -> {value or 'none'}" for name, value in changes.items()]


class Packages(Setting):
    folder = "var/lib/weir-undo"
    _installed: frozenset[str] | None = None

    def wanted(self, options: dict[str, Any]) -> dict[str, str]:
        return dict.fromkeys(options["names"], "installed")

    def installed(self) -> frozenset[str]:
        if self._installed is None:
            lines = self.machine.run("dpkg-query", "-W", "-f", "${db:Status-Status} ${Package}\n").splitlines()
            self._installed = frozenset(line.split()[1] for line in lines if line.startswith("installed "))
        return self._installed

    def get(self, name: str) -> str:
        return "installed" if name in self.installed() else ""

    def set(self, values: dict[str, str]) -> None:
        before, self._installed = self.installed(), None
        if not any(values.values()):
            # Unlike apt-get, dpkg refuses to take along what was installed later and needs one of these.
            self.machine.run("dpkg", "--remove", *values, timeout=900)
            return
        self.machine.run("apt-get", "update", "-qq", timeout=600)
        try:
            self.machine.run(
                "apt-get", "install", "-qy", "--no-install-recommends", "--no-remove", *values, timeout=1800
            )
        finally:
            self.notes.add(dict.fromkeys(self.installed() - before, ""))


class Hugepages(Setting):
    def wanted(self, options: dict[str, Any]) -> dict[str, str]:
        page_kb = {"2M": 2048, "1G": 1048576}.get(str(options["size"]).upper().removesuffix("B"))
        if not page_kb:
            raise Refusal(f"weir_hugepage_size must be 2M or 1G, not {options['size']}")
        if not str(options["megabytes"]).isdecimal():
            raise Refusal(f"weir_hugepages_mb must be a whole number, not {options['megabytes']}")
        pages = -(-int(options["megabytes"]) * 1024 // page_kb)
        wanted = {}
        for node in parse_cpus(self.machine.read("sys/devices/system/node/has_memory")) if pages else []:
            path = f"sys/devices/system/node/node{node}/hugepages/hugepages-{page_kb}kB/nr_hugepages"
            if (now := self.get(path)) is None:
                raise Refusal(f"this kernel or CPU has no hugepages of {options['size']}")
            # Another program may depend on pages that are reserved already.
            wanted[path] = str(max(pages, int(now)))
        return wanted

    def set(self, values: dict[str, str]) -> None:
        before = {path: self.get(path) or "0" for path in values}
        super().set(values)
        for path, pages in values.items():
            if int(granted := self.get(path) or "0") < int(pages):
                super().set(before)
                raise Refusal(f"the kernel found {granted} of {pages} pages for /{path}; ask for less, or reboot first")


class Vfio(Setting):
    """Names are PCI addresses, and values are drivers."""

    def wanted(self, options: dict[str, Any]) -> dict[str, str]:
        devices = [port["pci"] for port in options["ports"].values() if port.get("pci")]
        for pci in devices:
            if reason := self.objection(pci, devices):
                raise Refusal(f"nothing was bound: {reason}")
        return {pci: VFIO for pci in devices if self.get(pci) not in SHARED_DRIVERS}

    def objection(self, pci: str, together: list[str]) -> str | None:
        machine = self.machine
        if reason := machine.objection({"pci": pci}):
            return reason
        if self.get(pci) in (VFIO, *SHARED_DRIVERS):
            return None
        addressed = machine.addressed()
        for name in machine.interfaces(pci):
            if name in addressed:
                return f"{pci} is {name}, which carries the address {addressed[name]}; remove that if it is unused"
        if machine.glob(f"sys/bus/pci/devices/{pci}/virtfn*"):
            return f"{pci} has virtual functions, which would go away with its driver"
        group = [path.name for path in machine.glob(f"sys/bus/pci/devices/{pci}/iommu_group/devices/*")]
        if not group and machine.read("sys/module/vfio/parameters/enable_unsafe_noiommu_mode") != "Y":
            return (
                f"{pci} is behind no IOMMU; enable it in the firmware, and on Intel boot with intel_iommu=on iommu=pt"
            )
        for other in group:
            if other not in together and self.get(other) not in ("", VFIO, "pcieport", "pci-stub"):
                return f"{pci} shares its IOMMU group with {other}, which {self.get(other)} drives"
        return None

    def get(self, name: str) -> str:
        return self.machine.driver(name) or ""

    def set(self, values: dict[str, str]) -> None:
        for pci, driver in values.items():
            # A device that someone gave back to the kernel by hand may be in use again.
            if self.machine.interfaces(pci) and (reason := self.machine.objection({"pci": pci})):
                raise Refusal(reason)
            if driver and not self.machine.glob(f"sys/bus/pci/drivers/{driver}/bind"):
                self.machine.run("modprobe", driver)
            before = self.get(pci)
            if not self._bind(pci, driver):
                self._bind(pci, before)
                raise Refusal(f"{driver} did not take {pci}; `dmesg` tells why")

    def _bind(self, pci: str, driver: str) -> bool:
        device = Path("sys/bus/pci/devices", pci)
        if self.get(pci):
            self.machine.write(device / "driver/unbind", pci)
        # The override names one device. vfio-pci's new_id would take every card of the model, the SSH one included.
        self.machine.write(device / "driver_override", driver)
        if driver:
            self.machine.write("sys/bus/pci/drivers_probe", pci)
        if driver != VFIO:
            self.machine.write(device / "driver_override", "")
        return self.get(pci) == driver


class Governor(Setting):
    def wanted(self, options: dict[str, Any]) -> dict[str, str]:
        governor, wanted = options["governor"], {}
        for cpu in options["cpus"] or self.machine.cpus:
            folder = f"sys/devices/system/cpu/cpu{cpu}/cpufreq"
            # A virtual machine has none.
            if offered := self.machine.read(f"{folder}/scaling_available_governors"):
                if governor not in offered.split():
                    raise Refusal(f"CPU {cpu} has no governor {governor!r}; choose from {offered}")
                wanted[f"{folder}/scaling_governor"] = governor
        return wanted


class Interrupts(Setting):
    """Keeps interrupts off the CPUs that poll."""

    BALANCER = "irqbalance"

    def wanted(self, options: dict[str, Any]) -> dict[str, str]:
        busy = frozenset(options["cpus"] or ())
        if not busy:
            return {}
        others = [cpu for cpu in self.machine.cpus if cpu not in busy]
        if not others:
            raise Refusal("weir_cpus leaves no CPU for interrupts")
        # It would move them back.
        wanted = {self.BALANCER: "stopped"}
        for path in self.machine.glob("proc/irq/*/smp_affinity_list"):
            now = parse_cpus(self.machine.read(path))
            if busy.intersection(now) and self._movable(path):
                wanted[str(path)] = ",".join(map(str, [cpu for cpu in now if cpu not in busy] or others))
        return wanted

    @property
    def _refused(self) -> Notes:
        """Older kernels show every interrupt as movable, and only a failed write tells otherwise."""
        return Notes(self.notes.path.with_name("pinned-interrupts.json"))

    def _movable(self, path: Path) -> bool:
        """The kernel alone places the timer and the per-CPU queues of disks, and makes their files read-only."""
        writable = (self.machine.root / path).stat().st_mode & 0o200
        return bool(writable) and str(path) not in self._refused.read()

    def get(self, name: str) -> str | None:
        if name == self.BALANCER:
            running = any(self.machine.read(path) == name for path in self.machine.glob("proc/[0-9]*/comm"))
            return "running" if running else "stopped"
        text = self.machine.read(name)
        return text and ",".join(map(str, parse_cpus(text)))

    def set(self, values: dict[str, str]) -> None:
        if values.get(self.BALANCER) == "stopped":
            self.machine.run("systemctl", "stop", self.BALANCER)
        for path, cpus in values.items():
            if path != self.BALANCER:
                try:
                    self.machine.write(path, cpus)
                except OSError:
                    self._refused.add({path: cpus})
        if values.get(self.BALANCER) == "running":
            self.machine.run("systemctl", "start", self.BALANCER)


SETTINGS: dict[str, type[Setting]] = {
    "packages": Packages,
    "hugepages": Hugepages,
    "vfio": Vfio,
    "governor": Governor,
    "interrupts": Interrupts,
}
