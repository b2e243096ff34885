"""Samples a host and its workloads. This file is sent to a host's Python (3.8 or later), and imports nothing of ours.

A reading has the name of its metric. It is a total, scaled so that its growth in a second is the metric's value, or
for a name that ends in `_bytes` the value itself. What a host cannot tell is left out.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import re
import resource
import select
import socket
import struct
import sys
import time
from pathlib import Path
from typing import Any, Dict, Iterable  # noqa: UP035

Readings = Dict[str, float]  # noqa: UP006

HOST = ""
"""Stands for the whole host among the names of roles."""
PERCENT_PER_TICK = 100 / os.sysconf("SC_CLK_TCK")
ROUNDED_TICKS = 2
"""/proc rounds user and system time down, each to a tick."""
PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
SECTOR_BYTES = 512
ANSWER_S = 3.0
PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}.get(os.uname().machine)
EVENTS = {"cycles_per_s": (0, 0), "instructions_per_s": (0, 1), "cache_misses_per_s": (0, 3)}
"""The type and number of each, as in perf_event_open(2)."""


class Files:
    """Keeps files open, since opening one in /proc costs more than reading it."""

    def __init__(self, root: str = "") -> None:
        self.root = root
        self._open: dict[str, int] = {}

    def read(self, path: str) -> bytes:
        """Empty if it cannot be read."""
        try:
            if path not in self._open:
                self._open[path] = -1
                self._open[path] = os.open(self.root + path, os.O_RDONLY)
            text = more = os.pread(self._open[path], 1 << 16, 0)
            while len(more) > 2048:  # lists in /proc come a page at a time
                more = os.pread(self._open[path], 1 << 16, len(text))
                text += more
            return text
        except OSError:
            return b""

    def close(self) -> None:
        for descriptor in self._open.values():
            if descriptor >= 0:
                os.close(descriptor)
        self._open.clear()


class Counters:
    """The hardware counters of some threads, with what they start later, or of some CPUs."""

    def __init__(self, targets: Iterable[tuple[int, int]]) -> None:
        """Each target is a thread and a CPU, with -1 for any."""
        self._open: list[tuple[str, int]] = []
        syscall, targets = ctypes.CDLL(None).syscall, list(targets)
        for name, (kind, number) in EVENTS.items() if PERF_EVENT_OPEN else ():
            with_times, inherit = 3, 2
            attributes = struct.pack("IIQQQQQ16x", kind, 64, number, 0, 0, with_times, inherit)
            for thread, cpu in targets:
                descriptor = syscall(PERF_EVENT_OPEN, attributes, thread, cpu, -1, ctypes.c_ulong(0))
                if descriptor < 0:
                    break
                self._open.append((name, descriptor))

    def read(self) -> Readings:
        totals: Readings = {}
        for name, descriptor in self._open:
            count, enabled, running = struct.unpack("QQQ", os.read(descriptor, 24))
            totals[name] = totals.get(name, 0) + (count * enabled / running if running else 0)
        return totals

    def close(self) -> None:
        while self._open:
            os.close(self._open.pop()[1])


def network(table: bytes, wanted: list[str] | None = None) -> Readings:
    """From /proc/net/dev."""
    named = (line.rpartition(b":") for line in table.splitlines()[2:])
    rows = [row.split() for name, _, row in named if not wanted or name.strip().decode() in wanted]
    totals = [sum(int(row[column]) for row in rows) for column in (0, 1, 3, 8, 9, 11)]
    readings = {"rx_bps": 8.0 * totals[0], "rx_pps": totals[1], "tx_bps": 8 * totals[3], "tx_pps": totals[4]}
    return {**readings, "drops_per_s": totals[2] + totals[5]} if rows else {}


class Machine:
    def __init__(self, root: str = "") -> None:
        self.files = Files(root)
        # Partitions, RAID and the device mapper repeat what the disks under them count.
        self.disks = [f"/sys/block/{path.parent.name}/stat" for path in Path(root + "/sys/block").glob("*/device")]
        zones = Path(root + "/sys/class/powercap").glob("intel-rapl:?/name")
        self.packages = {path.parent.name: [0, 0] for path in zones if path.read_text().startswith("package")}
        self.counters = Counters((-1, cpu) for cpu in range(os.cpu_count() or 1))

    def read(self, gently: bool) -> Readings:
        read = self.files.read
        readings = network(read("/proc/net/dev"))
        stat = read("/proc/stat")
        if stat:
            user, nice, system, _, _, irq, soft, steal = map(int, stat.split(None, 9)[1:9])
            readings["cpu_percent"] = (user + nice + system + irq + soft) * PERCENT_PER_TICK
            readings["system_percent"] = (system + irq + soft) * PERCENT_PER_TICK
            readings["steal_percent"] = steal * PERCENT_PER_TICK
        for switches in re.findall(rb"\nctxt (\d+)", stat):
            readings["switches_per_s"] = int(switches)
        memory = read("/proc/meminfo").split(None, 9)
        if memory[6:7] == [b"MemAvailable:"]:
            readings["memory_bytes"] = 1024 * (int(memory[1]) - int(memory[7]))
        disks = [row for row in (read(path).split() for path in self.disks) if row]
        for name, column, scale in _DISK_COLUMNS if disks else ():
            readings[name] = scale * sum(int(row[column]) for row in disks)
        for kind in ("cpu", "memory", "io"):
            some = read("/proc/pressure/" + kind).partition(b"\n")[0]
            if some:
                readings[f"{kind}_pressure_percent"] = int(some.rpartition(b"=")[2]) / 1e4
        for zone, state in self.packages.items():
            energy = read(f"/sys/class/powercap/{zone}/energy_uj")
            if energy:
                if int(energy) < state[0]:
                    state[1] += int(read(f"/sys/class/powercap/{zone}/max_energy_range_uj"))
                state[0] = int(energy)
                readings["power_w"] = readings.get("power_w", 0) + sum(state) / 1e6
        return readings if gently else {**readings, **self.counters.read()}


_DISK_COLUMNS = (
    ("read_iops", 0, 1),
    ("read_bytes_per_s", 2, SECTOR_BYTES),
    ("write_iops", 4, 1),
    ("write_bytes_per_s", 6, SECTOR_BYTES),
    ("disk_busy_percent", 9, 0.1),
)


class Process:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.files = Files(f"/proc/{pid}/")
        self.totals: Readings = {}
        """With the children that it has waited for."""
        self.inherited = (0, 0)
        """Those children's page faults and clock ticks."""
        self.threads: dict[str, list[bytes]] = {}
        self._listed: list[str] = []

    def read(self) -> bool:
        """False once it is gone."""
        stat = self.files.read("stat").rpartition(b")")[2].split()
        try:
            self.inherited = int(stat[8]) + int(stat[10]), int(stat[13]) + int(stat[14])
            # What clock_getcpuclockid(3) would give. It is finer than the ticks of /proc.
            own = time.clock_gettime(~self.pid << 3 | 2)
            if int(stat[17]) != len(self._listed):
                self._listed = os.listdir(self.files.root + "task")  # noqa: PTH208
                self.files.close()
        except (IndexError, OSError):
            return False
        totals = self.totals
        totals["cpu_percent"] = 100 * own + self.inherited[1] * PERCENT_PER_TICK
        totals["system_percent"] = (int(stat[12]) + int(stat[14])) * PERCENT_PER_TICK
        totals["faults_per_s"] = sum(map(int, stat[7:11]))
        totals["virtual_bytes"], totals["memory_bytes"] = int(stat[20]), int(stat[21]) * PAGE_BYTES
        io = self.files.read("io").split()
        if io:
            totals["read_calls_per_s"], totals["write_calls_per_s"] = int(io[5]), int(io[7])
            totals["read_bytes_per_s"], totals["write_bytes_per_s"] = int(io[9]), int(io[11])
        for thread in self._listed:
            if row := self.files.read(f"task/{thread}/schedstat").split():
                self.threads[thread] = row
            elif self.threads.setdefault(thread, []):  # it has ended, and another may have taken its place
                self._listed = []
        return True


class Dataplane:
    """Reads weir-dp's `stats` handler."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(ANSWER_S)
        self.socket.connect_ex(path)
        self.stream = self.socket.makefile("rb")

    def read(self) -> Readings:
        try:
            self.socket.sendall(b"READ stats\r\n")
            line = self.stream.readline()
            while line.startswith((b"Click::", b"2")):
                line = self.stream.readline()
            stats = json.loads(self.stream.read(int(line[len("DATA ") :])))
        except (OSError, ValueError):
            self.close()  # a late answer must not pass for the next one
            return {}
        ledger = stats["ledger"]
        return {
            **({"state_bytes": stats["flow_bytes"]} if "flow_bytes" in stats else {}),
            "load_percent": 100 * sum(thread["busy_cycles"] for thread in stats["threads"]) / stats["tsc_hz"],
            "rx_pps": ledger["received"],
            "tx_pps": ledger["sent"],
            "drops_per_s": ledger["dropped"] + sum(port["rx_missed"] for port in stats["ports"]),
        }

    def close(self) -> None:
        self.stream.close()
        self.socket.close()


class Workload:
    """A process and its descendants."""

    def __init__(self, pid: int, control: str | None = None, interfaces: list[str] | None = None) -> None:
        self.pid = pid
        self.interfaces = interfaces
        self.members = {pid: Process(pid)}
        """Parents come first, so that a child which ends between two reads is never counted twice."""
        self.departed: Readings = {}
        self.files = Files()
        self.dataplane = Dataplane(control) if control else None
        self.counters: Counters | None = None
        self._own_network = bool(interfaces)
        self._host_network = _network_namespace("self")

    def read(self, gently: bool) -> Readings:
        self._read_members()
        if not self.members:
            return {}
        readings = dict(self.departed)
        for process in self.members.values():
            _add(readings, process.totals)
            _add(readings, _scheduling(process))
        # A wrapper such as unshare enters its namespace only after it has started.
        self._own_network = self._own_network or _network_namespace(self.pid) not in (None, self._host_network)
        if self._own_network:
            readings.update(network(self.files.read(f"/proc/{self.pid}/net/dev"), self.interfaces))
        if self.dataplane:
            for name in ("rx_pps", "tx_pps", "drops_per_s"):
                readings.pop(name, None)
        if not gently:
            threads = (int(thread) for process in self.members.values() for thread in process.threads)
            self.counters = self.counters or Counters((thread, -1) for thread in threads)
            readings.update(self.counters.read())
            readings.update(self.dataplane.read() if self.dataplane else {})
        return readings

    def _read_members(self) -> None:
        """What an ended process used passes to whoever waits for it. If that is no member, it is kept here."""
        before, ended = {pid: process.inherited for pid, process in self.members.items()}, []
        # Again after each loss, since the heir may have been read just before it.
        while gone := [pid for pid, process in self.members.items() if not process.read()]:
            ended += [self.members.pop(pid) for pid in gone]
        faults = ticks = 0.0
        for pid, process in self.members.items() if ended else ():
            faults += process.inherited[0] - before[pid][0]
            ticks += process.inherited[1] - before[pid][1]
        for process in ended:
            process.files.close()
            _add(self.departed, _scheduling(process))
            own_faults = process.totals.get("faults_per_s", 0)
            own_ticks = max(process.totals.get("cpu_percent", 0) / PERCENT_PER_TICK - ROUNDED_TICKS, 0)
            if own_faults <= faults and own_ticks <= ticks:
                faults, ticks = faults - own_faults, ticks - own_ticks
            else:
                _add(self.departed, {**process.totals, "memory_bytes": 0, "virtual_bytes": 0})

    def reconnect(self) -> None:
        if self.dataplane and self.dataplane.stream.closed:
            self.dataplane = Dataplane(self.dataplane.path)

    def close(self) -> None:
        for part in (self.files, self.dataplane, self.counters, *(each.files for each in self.members.values())):
            if part:
                part.close()


def _network_namespace(pid: int | str) -> str | None:
    try:
        return os.readlink(f"/proc/{pid}/ns/net")  # noqa: PTH115
    except OSError:
        return None


def _scheduling(process: Process) -> Readings:
    rows = [row for row in process.threads.values() if row]
    waited, switches = sum(int(row[1]) for row in rows), sum(int(row[2]) for row in rows)
    return {"wait_percent": waited / 1e7, "switches_per_s": switches} if switches else {}


def _add(totals: Readings, more: Readings) -> None:
    for name, value in more.items():
        totals[name] = totals.get(name, 0) + value


class Sampler:
    def __init__(self, root: str = "") -> None:
        self.machine = Machine(root)
        self.workloads: dict[str, Workload] = {}
        self._watched: dict[str, Any] = {}
        self._seen: set[str] = set()
        self._newest = b""
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    def watch(self, roles: dict[str, Any]) -> None:
        """Takes the arguments of each Workload, by name."""
        if roles != self._watched:
            for workload in self.workloads.values():
                workload.close()
            self.workloads = {name: Workload(**arguments) for name, arguments in roles.items()}
            self._watched, self._seen, self._newest = roles, set(), b""
        for workload in self.workloads.values():
            workload.reconnect()

    def sample(self, gently: bool = False) -> tuple[float, dict[str, Readings]]:
        """`gently` leaves out the readings that interrupt another core."""
        self._adopt()
        now = time.monotonic()
        readings = {name: workload.read(gently) for name, workload in self.workloads.items()}
        return now, {**readings, HOST: self.machine.read(gently)}

    def _adopt(self) -> None:
        """Looks only at processes that are new, and only if the kernel has made one."""
        newest = self.machine.files.read("/proc/loadavg").rpartition(b" ")[2]
        if newest == self._newest:
            return
        present, parents = set(os.listdir("/proc")), {}  # noqa: PTH208
        for name in filter(str.isdigit, present - self._seen):
            with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb", 0) as file:  # noqa: PTH123
                stat = file.read(1024).rpartition(b")")[2].split()
                parents[int(name)] = int(stat[19]), int(stat[1]), int(stat[3])
        self._newest, self._seen = newest, present
        for pid in sorted(parents, key=lambda pid: (parents[pid][0], pid)):
            _, parent, session = parents[pid]
            for workload in self.workloads.values():
                if (parent in workload.members or session == workload.pid) and pid not in workload.members:
                    workload.members[pid] = Process(pid)


def serve(path: str) -> None:
    """A line of JSON begins a trial, and the next line ends it. Each answer is its length, a newline and JSON."""
    sampler = Sampler()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()
        peer = listener.accept()[0]

    def answer(value: object) -> None:
        data = json.dumps(value, separators=(",", ":")).encode()
        peer.sendall(b"%d\n%s" % (len(data), data))

    requests = peer.makefile("rb")
    for line in requests:
        request = json.loads(line)
        with contextlib.suppress(OSError):
            os.sched_setaffinity(0, request["cpus"])
        sampler.watch(request["roles"])
        samples, interval, spent = [sampler.sample()], request["interval"], time.process_time()
        answer(None)
        start = samples[0][0]
        while not select.select([peer], [], [], interval and interval - (time.monotonic() - start) % interval)[0]:
            samples.append(sampler.sample(request["gently"]))
        requests.readline()
        samples.append(sampler.sample())
        answer({"samples": samples, "cpu_s": time.process_time() - spent})


if __name__ == "__main__":
    serve(sys.argv[1])
