"""Runs a collector on every host, and stores what it reads during each trial."""

import contextlib
import json
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from weir.agent import Control, Host, Process, Site
from weir.devices import Device
from weir.devices.weir import Weir
from weir.fingerprint import collector, metrics, resources, store
from weir.fingerprint.model import Attachment, Deployment
from weir.generators import Generator, Load
from weir.generators.builtin import Builtin
from weir.model.errors import TestbedError
from weir.model.role import GENERATOR
from weir.model.run import Level, Trial
from weir.model.run_folder import RunFolder
from weir.model.scenario import Telemetry

FLUSH_S = 60.0
"""A crash of the controller loses at most this much telemetry."""


class Collector:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.socket = f"{host.dir}/collector.sock"
        script = host.put(Path(collector.__file__))
        self.process = host.start("collector", [host.python, "-I", "-S", script, self.socket])
        host.started.remove(self.process)
        if not host.call("connect", self.socket, self.process.pid, host.patience, takes=host.patience):
            raise self.process.failure("did not start")

    def ask(self, request: object) -> Any:
        line = json.dumps(request).encode() + b"\n"
        return json.loads(self.host.exchange(self.socket, line, r"^(?P<more>\d+)\n").partition(b"\n")[2])


class Recorder:
    """An Observer. If a collector fails, the run goes on without it, and the report says so."""

    def __init__(self, hosts: Mapping[str, Host], folder: RunFolder, settings: Telemetry) -> None:
        self.folder = folder
        self.settings = settings
        self.collectors: dict[str, Collector] = {}
        self.resources = store.Resources(interval_s=settings.interval)
        self.rows: list[dict[str, Any]] = []
        self._parts: dict[str, Device | Generator] = {}
        self._described: set[str] = set()
        self._flushed = time.monotonic()
        for name, host in hosts.items():
            with self._guarded(name):
                self.resources.hardware[name] = resources.hardware(host)
                self.collectors[name] = Collector(host)

    def started(
        self, levels: Mapping[str, Level], repeat: int, devices: Mapping[str, Device], generator: Generator | None
    ) -> None:
        self._parts = {**devices, **({GENERATOR: generator} if generator and not generator.inside_device else {})}
        if repr(levels) not in self._described:
            self._described.add(repr(levels))
            roles = {}
            for name, device in devices.items():
                with contextlib.suppress(TestbedError):
                    if device.process:
                        roles[name] = _deployment(device.site, device.process)
            self.resources.cases.append(store.Deployed(levels=dict(levels), roles=roles))

    def trial_begins(self, load: Load) -> None:
        # Microseconds taken from a polling core are nothing to a flood's rate, but are loss and latency at a set load.
        gently = (load.pps is not None or load.packets is not None) and not self.settings.intrusive
        for name, each in list(self.collectors.items()):
            with self._guarded(name):
                host, sites = each.host, [part.site for part in self._parts.values()]
                taken = {cpu for site in sites if site.host.machine == host.machine for cpu in site.cpus}
                spare = sorted(set(host.cpus) - taken)
                watched = {role: _watched(part) for role, part in self._parts.items() if part.site.host is host}
                request = {
                    "roles": {role: arguments for role, arguments in watched.items() if arguments},
                    "cpus": spare or host.cpus,
                    "interval": self.settings.interval if spare or not gently else None,
                    "gently": gently,
                }
                each.ask(request)

    def trial_ended(self, trial: Trial) -> None:
        for name, each in list(self.collectors.items()):
            with self._guarded(name):
                answer = each.ask(None)
                found = metrics.rows(answer["samples"], self.settings.interval, trial.offered and trial.duration_s)
                self.rows += [{"started_at": trial.started_at, "host": name, **row} for row in found]
                share = 100 * answer["cpu_s"] / (answer["samples"][-1][0] - answer["samples"][0][0])
                trial.details["collector_percent"] = max(round(share, 2), trial.details.get("collector_percent", 0))
        if time.monotonic() > self._flushed + FLUSH_S:
            self._flush()

    def stopping(self) -> None:
        self._parts = {}

    def close(self) -> None:
        self._flush()
        for each in self.collectors.values():
            each.process.stop()

    def _flush(self) -> None:
        if self.rows:
            store.write(self.folder.telemetry, self.rows, self.resources)
            self.rows, self.resources = [], store.Resources(interval_s=self.settings.interval)
        self._flushed = time.monotonic()

    @contextlib.contextmanager
    def _guarded(self, host: str) -> Iterator[None]:
        try:
            yield
        except TestbedError as error:
            self.collectors.pop(host, None)
            self.folder.manifest.notes.append(f"The telemetry of {host} is incomplete: {error}")


def _watched(part: Device | Generator) -> dict[str, Any] | None:
    process: Process | None = getattr(part, "process", None)
    control: Control | None = getattr(part, "control", None)
    if process is None:
        return None
    is_weir_dp = isinstance(part, Weir | Builtin)
    interfaces = [port.interface for port in part.site.ports if port.interface]
    return {"pid": process.pid, "control": control.path if control and is_weir_dp else None, "interfaces": interfaces}


def _deployment(site: Site, process: Process) -> Deployment:
    found = resources.deployment(site.host, process.pid)
    found.cpus, found.queues = site.cpus or found.cpus, site.queues
    found.ports = [
        Attachment(kind=port.kind, name=port.pci or port.interface or f"port {number}", gbps=port.gbps)
        for number, port in enumerate(site.ports)
    ]
    return found
