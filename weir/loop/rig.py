"""The running roles and generator of one case, and one trial on them."""

import contextlib
import math
import re
import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from weir.agent import facts
from weir.devices import Counters, Device
from weir.generators import Counts, Generator, Load
from weir.loop import readings
from weir.loop.observers import Observer
from weir.loop.script import Script
from weir.model.errors import TestbedError
from weir.model.measure import Observe, Sampled
from weir.model.run import Trial, handled
from weir.model.scenario import Setup

WATCH_S = 1.0
VISITS_PER_FLOW = 3
LONGEST_WARMUP_S = 30.0


@dataclass(frozen=True)
class Snapshot:
    counters: dict[str, Counters]
    metrics: dict[str, float]
    ticks: list[tuple[int, int]]
    """Stolen and all, for each CPU that a role has."""


class Rig:
    def __init__(self, setup: Setup, generator: Generator | None, devices: Mapping[str, Device]) -> None:
        self.setup = setup
        self.generator = generator
        self.devices = dict(devices)
        self.absent = {name for name, device in devices.items() if not device.role.autostart}
        """Roles that are meant not to answer."""
        self.observers: Sequence[Observer] = ()
        self.restarted: set[str] = set()
        self._sites = {name: device.site for name, device in devices.items()}
        if generator and not generator.inside_device:
            self._sites["generator"] = generator.site

    def warm_up(self) -> None:
        if self.generator and self.setup.warmup:
            sent = self.generator.run(Load(self.setup.warmup)).offered
            traffic = self.setup.traffic
            visits = max(VISITS_PER_FLOW, math.ceil(self.setup.warmup_bytes / fmean(traffic.sizes)))
            if (missing := visits * traffic.flows - sent) > 0:
                self.generator.run(Load(LONGEST_WARMUP_S, packets=missing))

    def trial(self, load: Load, sampled: Sampled | None = None, rest: float = 0) -> Trial:
        """Counters are read only while no frame is on its way. A failure gives an invalid trial, marked `fatal`."""
        time.sleep(rest)
        started_at, clock = time.time(), time.monotonic()
        observing: Sequence[Observer] = ()
        try:
            before = self._snapshot()
            observing = self.observers
            for observer in observing:
                observer.trial_begins(load)
            started_at, clock = time.time(), time.monotonic()
            script = Script(self, sampled) if sampled else None
            counts = self._drive(load, script, before)
            self.check_alive()
            trial = self._assemble(load, counts, before, self._snapshot())
            trial.timeline = script.timeline(counts.timeline) if script else None
        except TestbedError as error:
            trial = Trial(measure="", intended_pps=load.pps, offered=0, received=0, duration_s=time.monotonic() - clock)
            trial.valid, trial.reason, trial.details = False, str(self.root_cause(error)), {"fatal": True}
        trial.started_at = started_at
        for observer in observing:
            observer.trial_ended(trial)
        return trial

    def check_alive(self) -> None:
        for name, device in self.devices.items():
            code = device.process.poll() if device.process and name not in self.absent else None
            awaited = any(isinstance(each, Observe) and each.until == name for each in self.setup.measures.values())
            if device.process and code is not None and (code != 0 or not (device.role.may_exit or awaited)):
                raise device.process.failure()

    def root_cause(self, error: TestbedError) -> TestbedError:
        """A role's death explains whatever else went wrong."""
        try:
            self.check_alive()
        except TestbedError as death:
            return death
        return error

    def read_metrics(self) -> dict[str, float]:
        values: dict[str, float] = {}
        for name, reading in self.setup.metrics.items():
            role = reading.role or self.setup.first_role
            if role in self.absent and reading.handler:
                continue
            try:
                value = readings.read(name, reading, self.devices[role])
            except TestbedError:
                if role not in self.absent:
                    raise
            else:
                values |= {} if value is None else {name: value}
        return values

    def _drive(self, load: Load, script: Script | None, before: Snapshot) -> Counts:
        start = time.monotonic()
        if self.generator:
            self.generator.begin(load)
        if script:
            script.play(before.metrics)
        elif load.packets is None and any(device.process for device in self.devices.values()):
            while time.monotonic() + 2 * WATCH_S < start + load.duration_s:
                time.sleep(WATCH_S)
                self.check_alive()
        return self.generator.finish() if self.generator else Counts(0, 0, time.monotonic() - start, 0)

    def _snapshot(self) -> Snapshot:
        ticks = []
        for host in dict.fromkeys(site.host for site in self._sites.values() if site.cpus):
            used = {cpu for site in self._sites.values() if site.host is host for cpu in site.cpus}
            ticks += [pair for cpu, pair in facts.cpu_ticks(host.read("/proc/stat").decode()).items() if cpu in used]
        counters = {name: device.counters() for name, device in self.devices.items() if self._answers(name)}
        return Snapshot(counters, self.read_metrics(), ticks)

    def _answers(self, name: str) -> bool:
        device = self.devices[name]
        return name not in self.absent and not (device.process and device.process.poll() == 0)

    def _assemble(self, load: Load, counts: Counts, before: Snapshot, after: Snapshot) -> Trial:
        trial = Trial(
            measure="",
            intended_pps=load.pps,
            offered=counts.offered,
            received=counts.received,
            duration_s=counts.duration_s,
            frame_bytes=counts.frame_bytes or None,
            valid=counts.invalid is None,
            reason=counts.invalid,
            latency=counts.latency,
            counters=dict(counts.counters),
            metrics=readings.derive(
                self.setup.metrics, before.metrics, after.metrics, counts.duration_s, counts.offered
            ),
            details=counts.details | self._placement(),
        )
        for name, now in after.counters.items():
            then = None if name in self.restarted else before.counters.get(name)
            self._add_role(trial, name, then or Counters(0, 0, busy_cycles=0), now)
        self.restarted.clear()
        if trial.busy_cycles is None and load.pps is None and self.generator and self.generator.inside_device:
            # A flood from memory leaves no poll empty.
            cycles = counts.details.get("tsc_hz", 0) * counts.duration_s * len(self.generator.site.cpus)
            trial.busy_cycles = cycles or None
        stolen, passed = (sum(b[i] - a[i] for a, b in zip(before.ticks, after.ticks, strict=True)) for i in (0, 1))
        if passed:
            trial.details["steal_percent"] = round(100 * stolen / passed, 2)
        return trial

    def _add_role(self, trial: Trial, name: str, then: Counters, now: Counters) -> None:
        several = len(self.devices) > 1
        for counter in ("received", "sent"):
            if (total := getattr(now, counter)) is not None:
                trial.counters[f"{name}.{counter}"] = total - (getattr(then, counter) or 0)
        for counter, total in now.others.items():
            if change := total - then.others.get(counter, 0):
                trial.counters[f"{name}.{counter}"] = change
        for element, cycles in now.element_cycles.items():
            spent = cycles - then.element_cycles.get(element, 0)
            trial.element_cycles[f"{name}.{element}" if several else element] = spent
        if now.busy_cycles is not None:
            busy = now.busy_cycles - (then.busy_cycles or 0)
            trial.busy_cycles = (trial.busy_cycles or 0) + busy
            if several and trial.offered:
                trial.metrics[f"{name}_cycles"] = busy / handled(trial.offered, trial.counters)
            threads = self.devices[name].role.threads or len(self.devices[name].site.cpus) or 1
            if available := now.details.get("tsc_hz", 0) * trial.duration_s * threads:
                trial.metrics[f"{name}_busy_percent" if several else "busy_percent"] = min(100 * busy / available, 100)
        trial.details |= {f"{name}.{key}" if several else key: value for key, value in now.details.items()}

    def _placement(self) -> dict[str, Any]:
        cores = [(site.host.machine, cpu) for site in self._sites.values() for cpu in site.cpus]
        return {
            "placement": {name: {"host": site.host.name, "cpus": site.cpus} for name, site in self._sites.items()},
            "shared_core": len(set(cores)) < len(cores),
        }

    def commands(self) -> dict[str, str]:
        return {name: shlex.join(each.process.argv) for name, each in self.devices.items() if each.process}

    def memory_bytes(self) -> float | None:
        """What the roles hold in memory."""
        total = 0
        for process in filter(None, (device.process for device in self.devices.values())):
            with contextlib.suppress(TestbedError):
                status = process.host.read(f"/proc/{process.pid}/status").decode(errors="replace")
                total += 1024 * sum(map(int, re.findall(r"^(?:VmRSS|HugetlbPages):\s*(\d+)", status, re.MULTILINE)))
        return total or None
